"""Active learning: the images most worth labelling next, and the labels most likely wrong.

Both learn from the labels afresh, so they are right however old the trained model is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from learning.core.calibration import calibrate_logits
from learning.core.folds import class_ranks
from learning.core.gaussians import one_hot, softmax
from learning.core.kernels import Kernel, mean_squared_distance, nearest_neighbours
from learning.core.ridge import Ridge, nystroem
from learning.retrieval.adaptive_kernel import adaptive_kernel, spaced
from learning.retrieval.ranking import Points
from learning.types import UNLABELLED, Floats, Integers

_MAX_LANDMARKS = 400  # labelled images that the others are compared with
_SAMPLE = 400  # images that the kernel is fitted to
_SHORTLIST = 600
_RIDGE = 0.02
_SUSPECTS_RIDGE = 1.0  # stiffer, or each wrong label would cast doubt on its neighbours
_LABEL_NOISE = 0.2
_WITHIN_WEIGHT = 3  # of a gap within a class, against one between neighbours
_VOTE_SHARE = 0.7
_DOUBT = 3.0  # an image with the median margin is exp(-_DOUBT) as uncertain as a toss-up


class Suspect(NamedTuple):
    row: int
    likely_label: str
    probability: float


class _FittedKernel:
    """`adaptive_kernel`, fitted once. `classes` are those of the last rows, if trusted."""

    def __init__(self, rows: Floats, classes: Integers) -> None:
        self.rows, self.sample = rows, spaced(len(rows), _SAMPLE)
        near = nearest_neighbours(rows, 3, of=self.sample)
        self.noise = rows[self.sample] - rows[near].mean(axis=0)
        if len(classes):
            labelled, members = rows[-len(classes) :], one_hot(classes).astype(np.float32)
            means, some = (members / members.sum(0)).T @ labelled, spaced(len(classes), _SAMPLE)
            within = labelled[some] - means[classes[some]]
            self.noise = np.concatenate([self.noise, *[within] * _WITHIN_WEIGHT])

    def __call__(self, these: Integers, landmarks: Integers) -> Floats:
        wanted = np.concatenate([these, landmarks, self.sample])
        used, places = np.unique(wanted, return_inverse=True)
        these, landmarks, typical = np.split(places, np.cumsum([len(these), len(landmarks)]))
        return adaptive_kernel(self.rows[used], landmarks, self.noise, typical)[these]


def suggest(labelled: Points, labels: Sequence[str], pool: Points, count: int) -> Integers:
    """The rows of `pool` to label next, best first; with no labels, representatives of clusters."""
    size = len(pool.descriptors)
    if size < 2:
        return np.arange(min(size, count))
    rows = np.vstack([pool.descriptors, labelled.descriptors]) if labels else pool.descriptors
    classes = np.unique(labels, return_inverse=True)[1]
    kernel, landmarks = _FittedKernel(rows, classes), size + _landmarks(classes)
    votes: Floats = np.zeros((len(rows), 1))
    uncertainty: Floats = np.ones(size)
    if labels:
        votes = _votes(kernel(np.arange(len(rows)), landmarks), landmarks, classes, _RIDGE)
        uncertainty = _uncertainty(votes[:size])
        votes[size:] = one_hot(classes)
    # Drawn in proportion to uncertainty: the most uncertain alone may all lie on one border.
    draws = np.random.default_rng(0).random(size)
    shortlist = np.argsort(draws / uncertainty, kind="stable")[: max(_SHORTLIST, count)]
    weights = np.maximum(uncertainty, (uncertainty / draws)[shortlist[-1]])[shortlist]
    kept = np.concatenate([landmarks, shortlist])
    # A label tells most about the images that look alike and raise the same doubt.
    votes = votes[kept].astype(np.float32)
    same_doubt = Kernel(mean_squared_distance(votes) / 2)(votes, votes)
    covariance = kernel(kept, kept) * (1 - _VOTE_SHARE + _VOTE_SHARE * same_doubt)
    return shortlist[_most_informative(covariance, weights, count)]


def suspects(labelled: Points, labels: Sequence[str], count: int) -> list[Suspect]:
    """The labels that all the others contradict, the most firmly contradicted first."""
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # The only image of a class has nothing to vouch for it, which is no sign of a mistake.
    judged = np.flatnonzero(sizes[classes] > 1)
    if len(names) < 2 or not len(judged):
        return []
    landmarks = _landmarks(classes)
    values = _FittedKernel(labelled.descriptors, classes[:0])(np.arange(len(classes)), landmarks)
    votes, given = _votes(values, landmarks, classes, _SUSPECTS_RIDGE)[judged], classes[judged]
    some = spaced(len(judged), _SAMPLE)
    probabilities = softmax(votes * calibrate_logits(votes[some], given[some]))
    lead = votes.max(axis=1) - votes[np.arange(len(given)), given]
    worst = np.argsort(-lead, kind="stable")[: min(count, np.count_nonzero(lead))]
    return [
        Suspect(int(judged[row]), str(names[votes[row].argmax()]), float(probabilities[row].max()))
        for row in worst
    ]


def _landmarks(classes: Integers) -> Integers:
    """Labelled rows, taken from each class in turn, so that a rare class keeps all of its own."""
    return np.lexsort((classes, class_ranks(classes, np.arange(len(classes)))[0]))[:_MAX_LANDMARKS]


def _votes(values: Floats, landmarks: Integers, classes: Integers, ridge: float) -> Floats:
    """Kernel ridge regression of class membership, (n, C), on kernel `values` against `landmarks`.

    The last rows are the labelled ones, and each gets the vote that it would without its own label.
    """
    targets = one_hot(np.append(np.full(len(values) - len(classes), UNLABELLED), classes))
    regression = Ridge(nystroem(values, landmarks)[0], targets.sum(axis=1) / ridge)
    return regression.leave_one_out(targets.astype(np.float32))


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
