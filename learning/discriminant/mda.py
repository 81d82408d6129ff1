"""Multiple discriminant analysis (Rao, 1948) and its kernel form, as self-tuning classifiers."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from learning.core.calibration import brier_scores, calibrate_logits
from learning.core.folds import stratified_folds
from learning.core.gaussians import Gaussians, fit_gaussians, one_hot, softmax
from learning.core.kernels import Kernel, mean_squared_distance, squared_distances
from learning.core.scatter import scatters, solve
from learning.discriminant.projection import Basis, Projection, coordinates
from learning.types import UNLABELLED, Floats, Integers, Mask

FOLDS = 5
WIDTHS = (4.0, 1.0, 0.5, 0.25, 0.1)  # times the mean squared distance
MAX_TUNING_ROWS = 1500

_SHRINKAGES = (0.99, 0.9, 0.6, 0.3, 0.1, 0.01)
_MAX_CANDIDATE_VECTORS = 1000
_PATIENCE = 5  # fruitless draws of kernel vectors


class Trial(NamedTuple):
    """A setting, and how it did on held-out labels."""

    loss: float
    inverse_temperature: float
    correct: Mask
    shrinkage: float
    basis: Basis | None


def score_trial(distances: Floats, truth: Integers, shrinkage: float, basis: Basis | None) -> Trial:
    """Calibrate held-out squared distances (n, C) from the class means, and score the result."""
    log_priors = np.log(np.bincount(truth, minlength=distances.shape[1]) / len(truth) + 1e-12)
    factor = calibrate_logits(distances / -2, truth, log_priors)
    posteriors = softmax(log_priors - factor * distances / 2)
    loss = float(brier_scores(posteriors, truth).mean())
    return Trial(loss, factor, posteriors.argmax(axis=1) == truth, shrinkage, basis)


def fit_mda(rows: Floats, memberships: Floats, shrinkage: float) -> tuple[Projection, Gaussians]:
    """The C - 1 directions that best part soft (n, C) memberships, and a Gaussian for each class.

    The Gaussians share the shrunk within-class scatter, which the projection makes the identity:
    the scatter that rows show along directions fitted to those very rows is far too small.
    """
    mean, between_root, within = scatters(rows, memberships)
    directions = solve(between_root, within, shrinkage)[0][:, : memberships.shape[1] - 1]
    gaussians = fit_gaussians((rows - mean) @ directions, memberships, pooling=1)
    sphere = np.eye(directions.shape[1])[None]
    return Projection(mean, directions), replace(gaussians, whiteners=sphere)


class MDA(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Multiple discriminant analysis, with one Gaussian a class in the projected space.

    Rows labelled -1 are unlabelled. A `shrinkage` of None is chosen from the labelled rows.
    After `fit`: `classes_`, `shrinkage_`, `projection_`, `gaussians_`, and `memberships_` (n, C).
    """

    def __init__(self, shrinkage: float | None = None, random_state: int = 0) -> None:
        self.shrinkage = shrinkage
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        known, classes = labels != UNLABELLED, np.full(len(rows), UNLABELLED)
        self.classes_, classes[known] = np.unique(labels[known], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("more than one class must be labelled (-1 means unlabelled)")
        rng = np.random.default_rng(self.random_state)
        sample = rng.permutation(np.flatnonzero(known))[:MAX_TUNING_ROWS]
        # One dealing of few rows is too noisy to choose by, and more of them cost little.
        keys = rng.random((np.clip(1000 // len(sample), 1, 4), len(sample)))
        folds = np.array([stratified_folds(classes[sample], FOLDS, each) for each in keys])
        best = self._tune(rows, classes, sample, folds, rng)
        features = coordinates(rows, best.basis)
        self.memberships_, best = self._memberships(features, classes, best, rng)
        projection, gaussians = fit_mda(features, self.memberships_, best.shrinkage)
        self.shrinkage_, self.projection_ = best.shrinkage, projection.through(best.basis)
        whiteners = gaussians.whiteners * np.sqrt(best.inverse_temperature)
        self.gaussians_ = replace(gaussians, whiteners=whiteners)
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

    def _memberships(
        self, features: Floats, classes: Integers, best: Trial, rng: Generator
    ) -> tuple[Floats, Trial]:
        """The memberships to fit to, and the trial whose calibration suits them."""
        return one_hot(classes, len(self.classes_)), best

    def _tune(
        self, rows: Floats, classes: Integers, sample: Integers, folds: Integers, rng: Generator
    ) -> Trial:
        return self._validate(rows[sample], classes[sample], folds, None)

    def _validate(
        self, rows: Floats, classes: Integers, folds: Integers, basis: Basis | None
    ) -> Trial:
        """The best shrinkage for this basis, over (repeats, n) dealings into folds."""
        features, memberships = coordinates(rows, basis), one_hot(classes, len(self.classes_))
        # With fewer rows than columns, a slight ridge can only win by luck.
        tried = [each for each in _SHRINKAGES if each >= 0.1 or len(rows) >= features.shape[1]]
        shrinkages = tried if self.shrinkage is None else [self.shrinkage]
        distances = {each: np.empty((len(folds), *memberships.shape)) for each in shrinkages}
        for repeat, fold in product(range(len(folds)), np.unique(folds)):
            held = folds[repeat] == fold
            mean, between_root, within = scatters(features[~held], memberships[~held])
            centres = between_root / np.sqrt(memberships[~held].mean(axis=0) + 1e-12)[:, None]
            for shrinkage, found in distances.items():
                directions, _ = solve(between_root, within, shrinkage)
                points = (features[held] - mean) @ directions
                found[repeat, held] = squared_distances(points, centres @ directions)
        truth = np.tile(classes, len(folds))
        trials = (score_trial(np.vstack([*d]), truth, each, basis) for each, d in distances.items())
        return min(trials, key=lambda trial: trial.loss)


class KMDA(MDA):
    """MDA on the kernel values against at most `n_vectors` training rows.

    `degree` 0 is the RBF kernel and any other a polynomial one. A `width` of None is chosen from
    the labelled rows. `selection` "iterative" redraws the kernel vectors from the correctly
    classified rows for as long as the loss falls; for "pca", see `select_by_pca`.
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

    def _tune(
        self, rows: Floats, classes: Integers, sample: Integers, folds: Integers, rng: Generator
    ) -> Trial:
        if self.selection not in ("pca", "iterative"):
            raise ValueError(f"selection must be 'pca' or 'iterative', not {self.selection!r}")
        count, tuning = self.n_vectors, rows[sample]
        validate = partial(self._validate, tuning, classes[sample], folds)
        labelled_first = np.lexsort((rng.random(len(rows)), classes == UNLABELLED))
        # Unlabelled rows only fill the places that labelled ones leave.
        labelled = min(len(sample), _MAX_CANDIDATE_VECTORS) if self.selection == "pca" else 0
        pool = rows[labelled_first[: max(labelled, count)]]
        kernels = candidate_kernels(rows, self.width, self.degree)
        trials = [(validate(Basis(k, pool[select_by_pca(pool, k, count)])), k) for k in kernels]
        best, kernel = min(trials, key=lambda pair: pair[0].loss)
        if self.selection == "iterative" and len(tuning) > count:
            best, failures = validate(Basis(kernel, tuning[:count])), 0
            while failures < _PATIENCE and (right := best.correct[: len(tuning)]).sum() >= count:
                trial = validate(Basis(kernel, rng.choice(tuning[right], count, replace=False)))
                best, failures = (
                    (trial, failures) if trial.loss < best.loss else (best, failures + 1)
                )
        return best


def candidate_kernels(rows: Floats, width: float | None, degree: int = 0) -> list[Kernel]:
    """The kernel of the given width, or with None a range that suits the rows' spread."""
    if width is not None and width <= 0:
        raise ValueError(f"width must be positive, not {width}")
    unit = mean_squared_distance(rows)
    widths = [unit * factor for factor in WIDTHS] if width is None else [width]
    return [Kernel(each, degree) for each in widths]


def select_by_pca(rows: Floats, kernel: Kernel, count: int) -> Integers:
    """For each leading component of the kernel matrix, the unused row that loads on it most."""
    if count >= len(rows):
        return np.arange(len(rows))
    loadings = np.abs(np.linalg.eigh(kernel(rows, rows))[1][:, ::-1])
    chosen = np.empty(count, np.intp)
    for component in range(count):
        chosen[component] = loadings[:, component].argmax()
        loadings[chosen[component]] = -1
    return chosen
