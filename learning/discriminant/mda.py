"""MDA and kernel MDA as scikit-learn classifiers that tune themselves by cross-validation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.core.gaussians import Gaussians, fit_gaussians
from learning.core.kernels import Kernel, mean_squared_distance, squared_distances
from learning.core.scatter import scatters, solve
from learning.discriminant.projection import Basis, Projection, coordinates, fit_mda
from learning.discriminant.validation import Calibration, calibrate, deal_folds
from learning.discriminant.vectors import by_iteration, by_pca
from learning.types import UNLABELLED, Floats, Integers

FOLDS = 5
WIDTHS = (4.0, 1.0, 0.5, 0.25, 0.1)  # times the mean squared distance

_SHRINKAGES = (0.99, 0.9, 0.6, 0.3, 0.1, 0.01)
_MAX_TUNING_ROWS = 1500
_MAX_CANDIDATE_VECTORS = 1000


class Setting(NamedTuple):
    calibration: Calibration
    shrinkage: float
    basis: Basis | None


Validate = Callable[[Basis | None], Setting]


def fit_classifier(
    features: Floats, memberships: Floats, shrinkage: float, temperature: float
) -> tuple[Projection, Gaussians]:
    """The D-step and the M-step.

    The Gaussians share the shrunk within-class scatter, times `temperature`: the scatter that the
    training rows show along directions fitted to those very rows is far too small.
    """
    projection = fit_mda(features, memberships, shrinkage)
    gaussians = fit_gaussians(projection.transform(features), memberships, pooling=1)
    sphere = np.eye(projection.directions.shape[1])[None] / np.sqrt(temperature)
    return projection, replace(gaussians, whiteners=sphere)


class MDA(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Multiple discriminant analysis, with one Gaussian a class in the projected space.

    Integers labelled -1 are unlabelled. A `shrinkage` of None is chosen from the labelled rows.
    After `fit`: `classes_`, `shrinkage_`, `projection_`, `gaussians_`, and `memberships_` (n, C).
    """

    def __init__(self, shrinkage: float | None = None, random_state: int = 0) -> None:
        self.shrinkage = shrinkage
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        known = labels != UNLABELLED
        classes = np.full(len(rows), UNLABELLED)
        self.classes_, classes[known] = np.unique(labels[known], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("more than one class must be labelled (-1 means unlabelled)")
        rng = np.random.default_rng(self.random_state)
        setting = self._tune(rows, classes, rng)
        features = coordinates(rows, setting.basis)
        self.memberships_, temperature = self._memberships(features, classes, setting, rng)
        self.shrinkage_ = setting.shrinkage
        projection, self.gaussians_ = fit_classifier(
            features, self.memberships_, self.shrinkage_, temperature
        )
        self.projection_ = projection.through(setting.basis)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.projection_.transform(validate_data(self, X, reset=False)))

    def predict_proba(self, X: ArrayLike) -> Floats:
        points = self.transform(X)
        return np.asarray(self.gaussians_.posteriors(points))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _one_hot(self, classes: Integers) -> Floats:
        return np.asarray(classes[:, None] == np.arange(len(self.classes_)), np.float64)

    def _memberships(
        self, features: Floats, classes: Integers, setting: Setting, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """The memberships to fit to, and the temperature that suits them."""
        return self._one_hot(classes), setting.calibration.temperature

    def _bases(
        self, rows: Floats, classes: Integers, rng: np.random.Generator
    ) -> Iterator[Basis | None]:
        yield None

    def _tune(self, rows: Floats, classes: Integers, rng: np.random.Generator) -> Setting:
        sample = tuning_rows(classes, rng)
        # One dealing of few rows is too noisy to choose by, and more of them cost little.
        repeats = int(np.clip(1000 // len(sample), 1, 4))
        folds = np.array([deal_folds(classes[sample], FOLDS, rng) for _ in range(repeats)])
        validate = partial(self._validate, rows[sample], classes[sample], folds)
        best = min(map(validate, self._bases(rows, classes, rng)), key=_loss)
        return self._refine(best, rows[sample], validate, rng)

    def _refine(
        self, setting: Setting, rows: Floats, validate: Validate, rng: np.random.Generator
    ) -> Setting:
        return setting

    def _validate(
        self, rows: Floats, classes: Integers, folds: Integers, basis: Basis | None
    ) -> Setting:
        """The best shrinkage for this basis, over (repeats, n) dealings into folds."""
        features, memberships = coordinates(rows, basis), self._one_hot(classes)
        # With fewer rows than columns, a slight ridge can only win by luck.
        tried = [each for each in _SHRINKAGES if each >= 0.1 or len(rows) >= features.shape[1]]
        shrinkages = tried if self.shrinkage is None else [self.shrinkage]
        distances = np.empty((len(shrinkages), len(folds), *memberships.shape))
        for repeat, fold in product(range(len(folds)), np.unique(folds)):
            held = folds[repeat] == fold
            mean, between_root, within = scatters(features[~held], memberships[~held])
            centres = between_root / np.sqrt(memberships[~held].mean(axis=0) + 1e-12)[:, None]
            for trial, shrinkage in zip(distances, shrinkages, strict=True):
                directions, _ = solve(between_root, within, shrinkage)
                points = (features[held] - mean) @ directions
                trial[repeat, held] = squared_distances(points, centres @ directions)
        log_priors, truth = np.log(memberships.mean(axis=0) + 1e-12), np.tile(classes, len(folds))
        settings = (
            Setting(calibrate(np.concatenate(trial), log_priors, truth), shrinkage, basis)
            for trial, shrinkage in zip(distances, shrinkages, strict=True)
        )
        return min(settings, key=_loss)


def _loss(setting: Setting) -> float:
    return setting.calibration.loss


def tuning_rows(classes: Integers, rng: np.random.Generator) -> Integers:
    """The labelled rows, or a sample of them large enough to choose a setting by."""
    return rng.permutation(np.flatnonzero(classes != UNLABELLED))[:_MAX_TUNING_ROWS]


class KMDA(MDA):
    """MDA on the kernel values against at most `n_vectors` training rows.

    `degree` 0 is the RBF kernel and any other a polynomial one. A `width` of None is chosen from
    the labelled rows. `selection` is how the kernel vectors are chosen: see `vectors`.
    """

    def __init__(
        self,
        n_vectors: int = 400,
        selection: Literal["pca", "iterative"] = "pca",
        width: float | None = None,
        degree: int = 0,
        shrinkage: float | None = None,
        random_state: int = 0,
    ) -> None:
        super().__init__(shrinkage, random_state)
        self.n_vectors = n_vectors
        self.selection = selection
        self.width = width
        self.degree = degree

    def _bases(self, rows: Floats, classes: Integers, rng: np.random.Generator) -> Iterator[Basis]:
        if self.selection not in ("pca", "iterative"):
            raise ValueError(f"selection must be 'pca' or 'iterative', not {self.selection!r}")
        labelled_first = np.lexsort((rng.random(len(rows)), classes == UNLABELLED))
        # Unlabelled rows only fill the places that labelled ones leave.
        enough = min(np.count_nonzero(classes != UNLABELLED), _MAX_CANDIDATE_VECTORS)
        candidates = rows[labelled_first[: max(enough, self.n_vectors)]]
        for kernel in candidate_kernels(rows, self.width, self.degree):
            if self.selection == "pca":
                yield Basis(kernel, candidates[by_pca(candidates, kernel, self.n_vectors)])
            else:
                yield Basis(kernel, candidates[: self.n_vectors])

    def _refine(
        self, setting: Setting, rows: Floats, validate: Validate, rng: np.random.Generator
    ) -> Setting:
        if self.selection == "pca" or setting.basis is None or len(rows) <= self.n_vectors:
            return setting
        kernel = setting.basis.kernel

        def judge(vectors: Integers) -> tuple[float, Integers]:
            calibration = validate(Basis(kernel, rows[vectors])).calibration
            return calibration.loss, np.flatnonzero(calibration.correct[: len(rows)])

        return validate(Basis(kernel, rows[by_iteration(np.arange(self.n_vectors), judge, rng)]))


def candidate_kernels(rows: Floats, width: float | None, degree: int = 0) -> list[Kernel]:
    """The kernel of the given width, or with None a range that suits the rows' spread."""
    if width is not None and width <= 0:
        raise ValueError(f"width must be positive, not {width}")
    unit = mean_squared_distance(rows)
    widths = [unit * factor for factor in WIDTHS] if width is None else [width]
    return [Kernel(each, degree) for each in widths]
