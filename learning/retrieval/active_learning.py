"""Labelling help: the images most worth labelling next, and the labels most likely wrong.

Both learn from the labels afresh, so they are right however old the trained model is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from learning.core.gaussians import softmax
from learning.core.kernels import Kernel, mean_squared_distance
from learning.discriminant.likeness import likeness, neighbours, spaced
from learning.discriminant.validation import calibrate
from learning.retrieval.ranking import Points
from learning.types import Floats, Integers

_VECTORS = 400  # labelled images that the others are compared with
_SAMPLE = 400  # images that the kernel is fitted to
_SHORTLIST = 600
_RIDGE = 0.02
_DOUBTING_RIDGE = 1.0  # stiffer, or each wrong label would cast doubt on its neighbours
_LABEL_NOISE = 0.2
_WITHIN_WEIGHT = 3  # of a gap within a class, against one between neighbours
_VOTE_SHARE = 0.7
_DOUBT = 3.0  # an image with the median margin is exp(-_DOUBT) as urgent as a toss-up


class Suspect(NamedTuple):
    row: int
    likely_label: str
    probability: float


class _Likeness:
    """The kernel of `likeness`, fitted once. `classes` are those of the last rows, if trusted."""

    def __init__(self, rows: Floats, classes: Integers) -> None:
        self.rows, self.sample = rows, spaced(len(rows), _SAMPLE)
        self.gaps = rows[self.sample] - rows[neighbours(rows, 3, of=self.sample)].mean(axis=0)
        if len(classes):
            taught, members = rows[-len(classes) :], np.eye(classes.max() + 1, dtype="f4")[classes]
            means, some = (members / members.sum(axis=0)).T @ taught, spaced(len(taught), _SAMPLE)
            within = taught[some] - means[classes[some]]
            self.gaps = np.concatenate([self.gaps, *[within] * _WITHIN_WEIGHT])

    def __call__(self, these: Integers, vectors: Integers) -> Floats:
        used, places = np.unique(np.concatenate([these, vectors, self.sample]), return_inverse=True)
        these, vectors, typical = np.split(places, np.cumsum([len(these), len(vectors)]))
        return likeness(self.rows[used], vectors, self.gaps, typical)[these]


def suggest(labelled: Points, labels: Sequence[str], pool: Points, count: int) -> Integers:
    """The rows of `pool` to label next, best first; with no labels, representatives of clusters."""
    size = len(pool.descriptors)
    if size < 2:
        return np.arange(min(size, count))
    rows = np.concatenate(
        [pool.descriptors, labelled.descriptors] if labels else [pool.descriptors]
    )
    classes = np.unique(labels, return_inverse=True)[1]
    kernel, vectors = _Likeness(rows, classes), size + _vectors(classes)
    votes: Floats = np.zeros((len(rows), 1))
    urgency: Floats = np.ones(size)
    if labels:
        votes = _votes(kernel(np.arange(len(rows)), vectors), vectors, classes, _RIDGE)
        urgency = _urgency(votes[:size])
        votes[size:] = np.eye(votes.shape[1])[classes]
    # Drawn in proportion to urgency: the most urgent alone may all lie on one border.
    draws = np.random.default_rng(0).random(size)
    shortlist = np.argsort(draws / urgency, kind="stable")[: max(_SHORTLIST, count)]
    weights = np.maximum(urgency, (urgency / draws)[shortlist[-1]])[shortlist]
    kept = np.concatenate([vectors, shortlist])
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
    vectors = _vectors(classes)
    values = _Likeness(labelled.descriptors, classes[:0])(np.arange(len(classes)), vectors)
    votes, given = _votes(values, vectors, classes, _DOUBTING_RIDGE)[judged], classes[judged]
    some = spaced(len(judged), _SAMPLE)
    temperature = calibrate(-2 * votes[some], np.zeros(len(names)), given[some]).temperature
    probabilities = softmax(votes / temperature)
    lead = votes.max(axis=1) - votes[np.arange(len(given)), given]
    worst = np.argsort(-lead, kind="stable")[: min(count, np.count_nonzero(lead))]
    return [
        Suspect(int(judged[row]), str(names[votes[row].argmax()]), float(probabilities[row].max()))
        for row in worst
    ]


def _vectors(classes: Integers) -> Integers:
    """Labelled rows, taken from each class in turn, so that a rare class keeps all of its own."""
    order = np.argsort(classes, kind="stable")
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return order[np.argsort(turn, kind="stable")[:_VECTORS]]


def _votes(values: Floats, vectors: Integers, classes: Integers, ridge: float) -> Floats:
    """Kernel ridge regression of class membership, (n, C), on kernel `values` against `vectors`.

    The last rows are the labelled ones, and each gets the vote that it would without its own label.
    """
    known, truth = slice(-len(classes), None), np.eye(classes.max() + 1)[classes]
    taught = values[known].astype(np.float64)
    gram = taught.T @ taught + ridge * values[vectors] + 1e-6 * np.eye(len(vectors))
    basis = solve_triangular(cholesky(gram, lower=True), values.T, lower=True).T
    votes: Floats = basis @ (basis[known].T @ truth)
    leverage = np.square(basis[known]).sum(axis=1, keepdims=True)
    votes[known] = (votes[known] - leverage * truth) / (1 - leverage)
    return votes


def _urgency(votes: Floats) -> Floats:
    """High where the two likeliest classes are close, or where no class claims the image."""
    second, first = np.sort(np.pad(votes, ((0, 0), (0, 1))), axis=1)[:, -2:].T
    margins = (first - second) / (np.median(first - second) + 1e-9)
    return np.asarray(np.exp(-_DOUBT * margins) + 1e-6)


def _most_informative(covariance: Floats, weights: Floats, count: int) -> Integers:
    """Greedily, the rows whose labels would most cut a Gaussian process's weighted variance.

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
