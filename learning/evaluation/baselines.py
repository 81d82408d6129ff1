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

from learning.core.gaussians import softmax
from learning.core.kernels import Kernel, mean_squared_distance
from learning.evaluation.cross_validation import calibrate
from learning.types import UNLABELLED, Floats, Integers

# Given the collection's rows and classes, and some other rows: those rows' class log-odds.
Peer = Callable[[Floats, Integers, Floats], Floats]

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


def _svms(*kernels: Kernel | None) -> list[Peer]:
    return [partial(_svm, kernel, cost) for kernel in kernels for cost in _COSTS]


PEERS: dict[str, list[Peer]] = {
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
    """The class probabilities of `new`, under the peer's best setting and scaling."""
    labelled = np.flatnonzero(classes != UNLABELLED)
    labelled = labelled[np.argsort(classes[labelled], kind="stable")]
    folds = [labelled[start::_FOLDS] for start in range(min(_FOLDS, len(labelled)))]
    truth = classes[np.concatenate(folds)]
    with warnings.catch_warnings():
        # Poor settings of the grid do not converge or divide by zero; they lose the tuning.
        for category in (ConvergenceWarning, RuntimeWarning, UserWarning):
            warnings.simplefilter("ignore", category)
        trials = [
            (np.concatenate([_held_out(peer, old, classes, f) for f in folds]), peer, old, scaled)
            for (old, scaled), peer in itertools.product(_scalings(rows, new), PEERS[name])
        ]
        logits, peer, old, scaled = max(trials, key=lambda trial: _merit(trial[0], truth))
        sharpness = calibrate(lambda sharpness: softmax(3 * sharpness * logits), truth)
        return softmax(3 * sharpness * peer(old, classes, scaled))


def _scalings(rows: Floats, new: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The descriptors with their own weights, and z-scored; either way about 1 apart."""
    centre = rows.mean(axis=0)
    for spread in (np.ones_like(centre), rows.std(axis=0) + 1e-6):
        unit = spread * mean_squared_distance(rows / spread) ** 0.5
        yield (rows - centre) / unit, (new - centre) / unit


def _held_out(peer: Peer, rows: Floats, classes: Integers, fold: Integers) -> Floats:
    return peer(np.delete(rows, fold, axis=0), np.delete(classes, fold), rows[fold])


def _merit(logits: Floats, truth: Integers) -> tuple[float, float]:
    """Accuracy, with ties broken by the probability of the true class."""
    right = float(np.mean(logits.argmax(axis=1) == truth))
    return right, float(softmax(logits)[np.arange(len(truth)), truth].mean())
