"""Biased discriminant analysis (Zhou and Huang, 2001): positives are alike, negatives are not."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.core.folds import stratified_folds
from learning.core.kernels import Kernel
from learning.core.scatter import scatters, solve
from learning.discriminant.mda import FOLDS, candidate_kernels
from learning.discriminant.projection import Basis, Projection, expand
from learning.types import UNLABELLED, Floats, Integers

_SHRINKAGES = (0.1, 0.5, 0.01)
_MAX_VECTORS = 400


class BDA(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Labels are 1 (positive), 0 (negative) and -1 (ignored).

    A row is positive within `radius_` of the positives' mean, in units of the positives' and the
    negatives' mean distances from it. The radius, and a `shrinkage` of None, are chosen on held-out
    labels; with fewer than two of either kind the radius is 1 and the shrinkage 0.1.
    """

    def __init__(self, shrinkage: float | None = None, random_state: int = 0) -> None:
        self.shrinkage = shrinkage
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        if not np.isin(labels, (UNLABELLED, 0, 1)).all() or 1 not in labels:
            raise ValueError("labels must be 1, 0 or -1 (unlabelled), with at least one 1")
        rng = np.random.default_rng(self.random_state)
        marked = rng.permutation(np.flatnonzero(labels != UNLABELLED))
        shrinkages = _SHRINKAGES if self.shrinkage is None else (self.shrinkage,)
        settings = [(kernel, each) for kernel in self._kernels(rows) for each in shrinkages]
        rows, labels = rows[marked], labels[marked].astype(np.intp)
        best, self.radius_ = 0, 1.0
        if np.bincount(labels).min() >= 2:
            folds = stratified_folds(labels, FOLDS, rng.random(len(labels)))
            trials = [_held_out(rows, labels, folds, *setting) for setting in settings]
            best = int(np.argmax([roc_auc_score(labels, -trial) for trial in trials]))
            self.radius_ = _radius(trials[best], labels)
        self.classes_ = np.array([0, 1])
        self.projection_ = fit_bda(rows, labels, *settings[best])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.projection_.transform(validate_data(self, X, reset=False))

    def decision_function(self, X: ArrayLike) -> Floats:
        return np.asarray(self.radius_ - np.linalg.norm(self.transform(X), axis=1))

    def predict(self, X: ArrayLike) -> Integers:
        return (self.decision_function(X) > 0).astype(np.intp)

    def _kernels(self, rows: Floats) -> list[Kernel | None]:
        return [None]


class KBDA(BDA):
    """BDA on the kernel values against the marked rows; `width` and `degree` are as in KMDA."""

    def __init__(
        self,
        width: float | None = None,
        degree: int = 0,
        shrinkage: float | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(shrinkage, random_state)
        self.width = width
        self.degree = degree

    def _kernels(self, rows: Floats) -> list[Kernel | None]:
        return [*candidate_kernels(rows, self.width, self.degree)]


def fit_bda(rows: Floats, labels: Integers, kernel: Kernel | None, shrinkage: float) -> Projection:
    """A space whose origin is the positives' mean, and in which the negatives lie far from it."""
    basis = None if kernel is None else Basis(kernel, rows[:_MAX_VECTORS])
    features = expand(rows, basis)
    mean, _, within = scatters(features[labels == 1], np.ones((labels.sum(), 1)))
    away = (features[labels == 0] - mean) / np.sqrt(max(np.sum(labels == 0), 1))
    # Stacking a multiple of the identity under the root shrinks the negatives' scatter too.
    variance = float(np.square(away).sum()) / len(mean) or 1.0
    sphere = np.sqrt(shrinkage * variance) * np.eye(len(mean))
    directions, ratios = solve(
        np.vstack([away * np.sqrt(1 - shrinkage), sphere]), within, shrinkage
    )
    directions *= np.sqrt(ratios)
    # 1 lies midway between the two kinds, which makes folds comparable.
    distances = np.linalg.norm((features - mean) @ directions, axis=1)
    unit = np.mean([distances[labels == kind].mean() for kind in np.unique(labels)]) or 1.0
    return Projection(mean, directions / unit, basis)


def _held_out(
    rows: Floats, labels: Integers, folds: Integers, kernel: Kernel | None, shrinkage: float
) -> Floats:
    distances = np.empty(len(rows))
    for fold in np.unique(folds):
        held = folds == fold
        projection = fit_bda(rows[~held], labels[~held], kernel, shrinkage)
        distances[held] = np.linalg.norm(projection.transform(rows[held]), axis=1)
    return distances


def _radius(distances: Floats, labels: Integers) -> float:
    """Midway through the gap with the least balanced error."""
    false_rate, true_rate, thresholds = roc_curve(labels, -distances, drop_intermediate=False)
    best = 1 + int(np.argmax((true_rate - false_rate)[1:]))
    return float(-thresholds[best : best + 2].mean())
