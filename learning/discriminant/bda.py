"""BDA and kernel BDA as scikit-learn classifiers that tune themselves by cross-validation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.core.kernels import Kernel
from learning.discriminant.biased import fit_bda, remoteness
from learning.discriminant.mda import FOLDS, candidate_kernels
from learning.discriminant.projection import Basis, Projection
from learning.discriminant.validation import deal_folds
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
            folds = deal_folds(labels, FOLDS, rng)
            trials = [_held_out(rows, labels, folds, *setting) for setting in settings]
            best = int(np.argmax([roc_auc_score(labels, -trial) for trial in trials]))
            self.radius_ = _radius(trials[best], labels)
        self.classes_ = np.array([0, 1])
        self.projection_ = _fit(rows, labels, *settings[best])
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


def _fit(rows: Floats, labels: Integers, kernel: Kernel | None, shrinkage: float) -> Projection:
    """Scaled so that 1 lies midway between the two kinds, which makes folds comparable."""
    basis = None if kernel is None else Basis(kernel, rows[:_MAX_VECTORS])
    projection = fit_bda(rows[labels == 1], rows[labels == 0], shrinkage, basis)
    distances = remoteness(projection, rows)
    unit = np.mean([distances[labels == kind].mean() for kind in np.unique(labels)]) or 1.0
    return Projection(projection.mean, projection.directions / unit, basis)


def _held_out(
    rows: Floats, labels: Integers, folds: Integers, kernel: Kernel | None, shrinkage: float
) -> Floats:
    distances = np.empty(len(rows))
    for fold in np.unique(folds):
        held = folds == fold
        distances[held] = remoteness(
            _fit(rows[~held], labels[~held], kernel, shrinkage), rows[held]
        )
    return distances


def _radius(distances: Floats, labels: Integers) -> float:
    """Midway through the gap with the least balanced error."""
    false_rate, true_rate, thresholds = roc_curve(labels, -distances, drop_intermediate=False)
    best = 1 + int(np.argmax((true_rate - false_rate)[1:]))
    return float(-thresholds[best : best + 2].mean())
