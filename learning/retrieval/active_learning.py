"""Active learning: the images most worth labelling next, and the labels most likely wrong.

Both learn from the labels afresh, so they are right however old the trained model is.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from learning.core.calibration import calibrate_logits
from learning.core.folds import class_ranks
from learning.core.gaussians import one_hot, softmax
from learning.core.kernels import Kernel, mean_squared_distance, nearest_neighbours
from learning.core.ridge import Ridge, nystroem
from learning.labels import Labels
from learning.retrieval.adaptive_kernel import adaptive_kernel, spaced
from learning.types import Floats, Integers

_MAX_LANDMARKS = 400  # answered images that the others are compared with
_POOL_LANDMARKS = 100
_SAMPLE = 400  # images that the kernel is fitted to
_SHORTLIST = 600
_ANSWER_WEIGHT = 50  # against a ridge of 1
_SEEKING_WEIGHTS = (6.0, 0.15)  # of an answer, and of an image of the pool as a faint negative
_SUSPECTS_WEIGHT = 1.0  # lighter, or each wrong label would cast doubt on its neighbours
_SUSPECTS_POOL = 0.04
_SUSPECTS_SMOOTHING = 0.6  # the neighbours' weight in a vote
_LABEL_NOISE = 0.2
_WITHIN_WEIGHT = 3  # of a gap within a class, against one between neighbours
_VOTE_SHARE = 0.7
_DOUBT = 3.0  # an image with the median margin is exp(-_DOUBT) as uncertain as a toss-up
_MOST_SEEKING = 0.65  # of a page; the rest explores
_PLAUSIBLE = 0.5  # of the best votes for a class
_WORTH_ASKING = 0.25
_BREADTH = 20  # candidates for each question: the surest alone would teach little
_SUSPECTS_LANDMARKS = 200


class Suspect(NamedTuple):
    row: int
    likely: int  # a class id
    probability: float


class _FittedKernel:
    """`adaptive_kernel`, fitted once. `classes` are those of the last rows, if trusted."""

    def __init__(self, rows: Floats, classes: Integers) -> None:
        self.rows, self.sample = rows, spaced(len(rows), _SAMPLE)
        near = nearest_neighbours(rows, 3, of=self.sample)
        self.noise = rows[self.sample] - rows[near].mean(axis=0)
        if len(own := np.flatnonzero(classes >= 0)):
            labelled, members = rows[own - len(classes)], one_hot(classes[own]).astype(np.float32)
            means = (members / np.maximum(members.sum(axis=0), 1)).T @ labelled
            some = spaced(len(own), _SAMPLE)
            within = labelled[some] - means[classes[own][some]]
            self.noise = np.concatenate([self.noise, *[within] * _WITHIN_WEIGHT])

    def __call__(self, these: Integers, landmarks: Integers) -> Floats:
        wanted = np.concatenate([these, landmarks, self.sample])
        used, places = np.unique(wanted, return_inverse=True)
        these, landmarks, typical = np.split(places, np.cumsum([len(these), len(landmarks)]))
        return adaptive_kernel(self.rows[used], landmarks, self.noise, typical)[these]


def suggest(
    answered: Floats, labels: Labels, pool: Floats, count: int, seek: int | None = None
) -> Integers:
    """The rows of `pool` to ask about next, best first; with no labels, the centres of clusters.

    The more of the pool fits no class, the more of the page looks for the classes' other members.
    All of it looks for the class with the id `seek`.
    """
    if (size := len(pool)) < 2:
        return np.arange(min(size, count))
    rows = np.vstack([pool, answered]) if len(answered) else pool
    kernel, landmarks = _FittedKernel(rows, labels.rarest), size + _landmarks(labels.rarest)
    votes: Floats = np.zeros((len(rows), 1), np.float32)
    uncertainty: Floats = np.ones(size)
    plausible: Floats = np.zeros((size, 0))
    if labels.class_ids:
        wider = np.concatenate([landmarks, spaced(size, _POOL_LANDMARKS)])
        features = nystroem(kernel(np.arange(len(rows)), wider), wider)[0]
        votes = _votes(features[:, : len(landmarks)], labels, _ANSWER_WEIGHT, 0)
        uncertainty = _uncertainty(votes[:size])
        votes[size:] = labels.positive
        plausible = _plausibility(_votes(features, labels, *_SEEKING_WEIGHTS)[:size])
    seeking = round(count * _MOST_SEEKING * _background(plausible))
    if seek in labels.class_ids:
        seeking, plausible = count, plausible[:, [labels.class_ids.index(seek)]]

    def choose(shortlist: Integers, weights: Floats, wanted: int, known: Integers) -> Integers:
        kept = np.concatenate([known, shortlist])
        # A label tells most about the images that look alike and raise the same doubt.
        same_doubt = Kernel(mean_squared_distance(votes[kept]) / 2)(votes[kept], votes[kept])
        covariance = kernel(kept, kept) * (1 - _VOTE_SHARE + _VOTE_SHARE * same_doubt)
        return shortlist[_most_informative(covariance, weights, wanted)]

    found = np.empty(0, np.intp)
    if seeking:
        ranks = (-plausible).argsort(axis=0).argsort(axis=0).min(axis=1)
        likely = (plausible.max(axis=1) > _WORTH_ASKING) | (ranks < seeking / plausible.shape[1])
        shortlist = np.argsort(np.where(likely, ranks, size), kind="stable")[
            : min(likely.sum(), _BREADTH * seeking)
        ]
        found = choose(shortlist, plausible.max(axis=1)[shortlist] + 1e-6, seeking, landmarks)
    if len(found) == min(count, size):
        return found
    # Drawn in proportion to uncertainty: the most uncertain alone may all lie on one border.
    draws = np.random.default_rng(0).random(size)
    shortlist = np.argsort(draws / uncertainty, kind="stable")
    shortlist = shortlist[~np.isin(shortlist, found)][: max(_SHORTLIST, count)]
    weights = np.maximum(uncertainty, (uncertainty / draws)[shortlist[-1]])[shortlist]
    others = choose(shortlist, weights, count - len(found), np.concatenate([landmarks, found]))
    places = np.concatenate(
        [(np.arange(len(part)) + 0.5) / max(len(part), 1) for part in (found, others)]
    )
    return np.concatenate([found, others])[np.argsort(places, kind="stable")]


def suspects(answered: Floats, labels: Labels, pool: Floats) -> list[Suspect]:
    """The labels that the others firmly contradict, the most firmly first.

    The undecided images of `pool` show which differences are commonplace.
    """
    classes = labels.rarest
    # The only image of a class has nothing to vouch for it, which is no sign of a mistake.
    judged = np.flatnonzero(
        (classes >= 0) & (np.append(labels.positive.sum(axis=0), 0)[classes] > 1)
    )
    if len(labels.class_ids) < 2 or not len(judged):
        return []
    rows, size = np.vstack([pool, answered]), len(pool)
    landmarks = np.concatenate([size + _landmarks(classes), spaced(size, _SUSPECTS_LANDMARKS)])
    features = nystroem(
        _FittedKernel(rows, classes[:0])(np.arange(len(rows)), landmarks), landmarks
    )[0]
    votes = _votes(features, labels, _SUSPECTS_WEIGHT, _SUSPECTS_POOL)
    spreads = votes.std(axis=0)  # a rare class's is floored, or its noise would win
    votes = (votes - votes.mean(axis=0)) / (np.maximum(spreads, 0.6 * spreads.max()) + 1e-6)
    near = nearest_neighbours(
        features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-9), 5, size + judged
    )
    votes = votes[size + judged] + _SUSPECTS_SMOOTHING * votes[near].mean(axis=0)
    given, some = classes[judged], spaced(len(judged), _SAMPLE)
    probabilities = softmax(votes * calibrate_logits(votes[some], given[some]))
    rivals = probabilities * (labels.competing[given] & (labels.stated[judged] == 0))
    odds = rivals.max(axis=1) / (probabilities[np.arange(len(given)), given] + 1e-30)
    # The more classes there are, the likelier one of them is to win by chance.
    least = max(1.25 * len(labels.class_ids) ** 0.8, 6)
    worst = np.argsort(-odds, kind="stable")[: np.count_nonzero(odds > least)]
    return [
        Suspect(int(judged[row]), labels.class_ids[rivals[row].argmax()], float(rivals[row].max()))
        for row in worst
    ]


def _landmarks(classes: Integers) -> Integers:
    """Answered rows, taken from each class in turn, so that a rare class keeps all of its own."""
    return np.lexsort((classes, class_ranks(classes, np.arange(len(classes)))[0]))[:_MAX_LANDMARKS]


def _votes(features: Floats, labels: Labels, answer_weight: float, pool_weight: float) -> Floats:
    """Kernel ridge regression of class membership, (n, C).

    The last rows are the answered ones, and each gets the vote that it would without its answer.
    """
    sizes = len(features) - len(labels.stated), len(labels.stated)
    targets = np.pad(labels.positive, ((sizes[0], 0), (0, 0))).astype(np.float32)
    regression = Ridge(features, np.repeat([pool_weight, answer_weight], sizes))
    return regression.leave_one_out(targets, regression.coefficients(targets))


def _plausibility(votes: Floats) -> Floats:
    """From 0 to 1: how near each vote comes to the class's best few."""
    votes = votes - np.quantile(votes, 0.3, axis=0)
    best = np.sort(votes, axis=0)[-5:].mean(axis=0)
    return np.asarray(expit(10 * (votes / (best + 1e-9) - _PLAUSIBLE)))


def _background(plausible: Floats) -> float:
    """From 0 where half of the pool is plausibly of some class, to 1 where a fifth or less is."""
    if not plausible.size:
        return 0.0
    return float(np.clip((0.5 - plausible.max(axis=1).mean()) / 0.3, 0, 1))


def _uncertainty(votes: Floats) -> Floats:
    """Margin sampling (Scheffer et al., 2001); also high where no class claims the image."""
    second, first = np.sort(np.pad(votes, ((0, 0), (0, 1))), axis=1)[:, -2:].T
    margins = (first - second) / (np.median(first - second) + 1e-9)
    return np.asarray(np.exp(-_DOUBT * margins) + 1e-6)


def _most_informative(covariance: Floats, weights: Floats, count: int) -> Integers:
    """Greedily, the rows that most cut a Gaussian process's weighted variance (Cohn, 1996).

    The rows of `covariance` before those that `weights` covers are labelled already.
    """
    known = len(covariance) - len(weights)
    root = np.linalg.cholesky(covariance[:known, :known] + _LABEL_NOISE * np.eye(known))
    explained = solve_triangular(root, covariance[:known, known:], lower=True).astype(np.float32)
    left, weights = covariance[known:, known:] - explained.T @ explained, weights.astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, len(weights))):
        variances = left.diagonal() + _LABEL_NOISE
        gains = np.square(left) @ weights / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        left -= np.outer(left[best], left[best] / variances[best])
    return np.array(chosen, np.intp)
