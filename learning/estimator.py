"""CFS-EM, CGP and EM as one scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.cfs_em.loop import Config
from learning.evaluation.cross_validation import among_known
from learning.methods import Method
from learning.training import fit, number_classes, sample_rows
from learning.types import UNLABELLED, Floats


class CFSEM(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A semi-supervised classifier and feature synthesizer; a label of -1 means unlabelled.

    `method` is a method's name, such as "cgp" or "em", or a `Config`. After `fit`, `rounds_` holds
    the held-out accuracy of each stage.
    """

    def __init__(self, method: Method | Config = "cfs-em", random_state: int = 0) -> None:
        self.method = method
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """X is (n, D) and y is (n,)."""
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels[labels != UNLABELLED])
        self.classes_, classes = number_classes(labels)
        used = sample_rows(classes, self.random_state)
        fitted = fit(rows[used], classes[used], self.method, self.random_state)
        self.classifier_, self.rounds_ = fitted.classifier, fitted.rounds
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The synthesized features, (n, d)."""
        rows = self._rows(X)
        return self.classifier_.synthesize(rows)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """(n, C), given that each row is of a known class."""
        rows = self._rows(X)
        return among_known(self.classifier_.posteriors(rows)[:, : len(self.classes_)])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float32, reset=False))
