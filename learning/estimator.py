"""CFS-EM, CGP and EM as one scikit-learn estimator."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from learning.training import Learner, fit, pose, sample_rows
from learning.types import UNLABELLED, Floats

_BATCH = 64


class CFSEM(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A semi-supervised classifier and feature synthesizer.

    A label of -1 means unlabelled, unless the labels are just -1 and 1. `method` is a method's
    name, such as "cgp" or "em", or its settings. `blocks` are the widths of the kinds of columns,
    as in `FeatureSet.blocks.values()`. After `fit`, `rounds_` holds each stage's held-out accuracy.
    """

    def __init__(
        self, method: Learner = "cfs-em", random_state: int = 0, blocks: Sequence[int] | None = None
    ) -> None:
        self.method = method
        self.random_state = random_state
        self.blocks = blocks

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """X is (n, D) and y is (n,)."""
        rows, labels = validate_data(self, X, y, dtype=np.float32, ensure_min_samples=2)
        blocks = list(self.blocks or [rows.shape[1]])
        if sum(blocks) != rows.shape[1]:
            raise ValueError(f"The blocks have {sum(blocks)} features, and X has {rows.shape[1]}.")
        known = (labels != UNLABELLED) | (set(labels.tolist()) == {-1, 1})
        check_classification_targets(labels[known])
        classes = np.full(len(labels), UNLABELLED)
        self.classes_, classes[known] = np.unique(labels[known], return_inverse=True)
        used = sample_rows(classes, self.random_state)
        with threadpool_limits(1):
            order, problem = pose(rows[used], classes[used], self.method, self.random_state)
            fitted = fit(rows[used[order]], blocks, problem, self.method, self.random_state)
        self.classifier_, self.rounds_ = fitted.classifier, fitted.rounds
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The synthesized features, (n, d)."""
        rows = self._rows(X)
        return _in_batches(self.classifier_.synthesize, rows)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n, C), given that each row is of a known class."""
        known = self.membership(X) + 1e-300
        return np.asarray(known / known.sum(axis=1, keepdims=True))

    def membership(self, X: ArrayLike) -> Floats:
        """(n, C): each class's probability, where a row may also be of none."""
        rows = self._rows(X)
        return _in_batches(self.classifier_.posteriors, rows)[:, : len(self.classes_)]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float32, reset=False))


def _in_batches(function: Callable[[Floats], Floats], rows: Floats) -> Floats:
    """Of one size, since BLAS rounds a row differently in matrices of other shapes."""
    padded = np.pad(rows, ((0, -len(rows) % _BATCH), (0, 0)))
    parts = [function(part) for part in np.split(padded, len(padded) // _BATCH)]
    return np.concatenate(parts, dtype=np.float64)[: len(rows)]
