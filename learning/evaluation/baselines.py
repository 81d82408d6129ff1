"""The usual classifiers, each tuned and calibrated by cross-validation on the labelled rows."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from learning.core.calibration import calibrate
from learning.core.folds import stratified_folds
from learning.core.gaussians import softmax
from learning.core.kernels import Kernel, mean_squared_distance
from learning.types import UNLABELLED, Floats, Integers

# Given the collection's rows and classes, and some other rows: those rows' class log-odds.
Baseline = Callable[[Floats, Integers, Floats], Floats]

_FOLDS = 5
_COSTS = (1, 10, 100, 1000)  # rows are scaled to lie 1 apart, so 1 is already a soft margin


def _svm(
    kernel: Kernel | None, cost: float, rows: Floats, classes: Integers, new: Floats
) -> Floats:
    labelled = classes != UNLABELLED
    known = rows[labelled]
    values = [part @ known.T if kernel is None else kernel(part, known) for part in (known, new)]
    machine = SVC(C=cost, kernel="precomputed", decision_function_shape="ovo", max_iter=100_000)
    machine.fit(values[0], classes[labelled])
    first, second = (np.eye(classes.max() + 1)[i] for i in np.triu_indices(classes.max() + 1, 1))
    logits = []
    for start in range(0, len(new), 256):  # the duels grow with the square of the classes
        margins = machine.decision_function(values[1][start : start + 256])
        margins = 4 * (-margins[:, None] if margins.ndim == 1 else margins)
        # A class's log-odds are those of winning all its duels, which ranks better than votes do.
        logits.append(-np.logaddexp(0, -margins) @ first - np.logaddexp(0, margins) @ second)
    return np.concatenate(logits)


def _logistic(cost: float, rows: Floats, classes: Integers, new: Floats) -> Floats:
    labelled = classes != UNLABELLED
    fitted = LogisticRegression(C=cost, max_iter=300).fit(rows[labelled], classes[labelled])
    return np.asarray(np.log(fitted.predict_proba(new) + 1e-30))


def _spreading(
    alpha: float, neighbours: int, rows: Floats, classes: Integers, new: Floats
) -> Floats:
    spreading = LabelSpreading("knn", n_neighbors=min(neighbours, len(rows)), alpha=alpha)
    return np.asarray(np.log(np.nan_to_num(spreading.fit(rows, classes).predict_proba(new)) + 1e-3))


def _svms(*kernels: Kernel | None) -> list[Baseline]:
    return [partial(_svm, kernel, cost) for kernel in kernels for cost in _COSTS]


BASELINES: dict[str, list[Baseline]] = {
    "linear-svm": _svms(None),
    "rbf-svm": _svms(Kernel(8), Kernel(2), Kernel(0.7), Kernel(0.3)),
    "poly-svm": _svms(Kernel(1, 2), Kernel(1, 3), Kernel(3, 3)),
    "logistic": [partial(_logistic, cost) for cost in (*_COSTS, 10_000)],
    "label-spreading": [
        partial(_spreading, alpha, neighbours)
        for alpha in (0.2, 0.6, 0.9)
        for neighbours in (4, 8, 16)
    ],
}


def tuned_probabilities(name: str, rows: Floats, classes: Integers, new: Floats) -> Floats:
    """The class probabilities of `new`, under the baseline's best setting and scaling."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    dealt = stratified_folds(classes[labelled], _FOLDS, labelled)
    folds = [labelled[dealt == fold] for fold in np.unique(dealt)]
    truth = classes[np.concatenate(folds)]
    with warnings.catch_warnings():
        # Poor settings of the grid do not converge or divide by zero; they lose the tuning.
        for category in (ConvergenceWarning, RuntimeWarning, UserWarning):
            warnings.simplefilter("ignore", category)
        trials = [
            (np.concatenate([_held_out(fit, old, classes, f) for f in folds]), fit, old, scaled)
            for (old, scaled), fit in itertools.product(_scalings(rows, new), BASELINES[name])
        ]
        logits, fit, old, scaled = max(trials, key=lambda trial: _quality(trial[0], truth))
        inverse_temperature = calibrate(lambda each: softmax(3 * each * logits), truth)
        return softmax(3 * inverse_temperature * fit(old, classes, scaled))


def _scalings(rows: Floats, new: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The descriptors with their own weights, and z-scored; either way about 1 apart."""
    centre = rows.mean(axis=0)
    for spread in (np.ones_like(centre), rows.std(axis=0) + 1e-6):
        unit = spread * mean_squared_distance(rows / spread) ** 0.5
        yield (rows - centre) / unit, (new - centre) / unit


def _held_out(fit: Baseline, rows: Floats, classes: Integers, fold: Integers) -> Floats:
    return fit(np.delete(rows, fold, axis=0), np.delete(classes, fold), rows[fold])


def _quality(logits: Floats, truth: Integers) -> tuple[float, float]:
    """Accuracy, with ties broken by the probability of the true class."""
    right = float(np.mean(logits.argmax(axis=1) == truth))
    return right, float(softmax(logits)[np.arange(len(truth)), truth].mean())
