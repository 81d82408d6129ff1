"""Cross-validation on few labels, for choosing widths, ridges and the unlabelled weight."""

from typing import NamedTuple

import numpy as np

from learning.core.gaussians import softmax
from learning.types import Floats, Integers, Mask


def deal_folds(classes: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """A fold for each row, so that every class is spread as evenly as its size allows."""
    dealt = np.empty(len(classes), np.intp)
    dealt[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % folds
    return dealt


class Calibration(NamedTuple):
    loss: float
    temperature: float
    correct: Mask  # (n,)


def calibrate(distances: Floats, log_priors: Floats, classes: Integers) -> Calibration:
    """The variance factor that best turns held-out squared distances (n, C) into posteriors.

    The loss is the Brier score: smoother than the error rate, and not ruled by one wrong label.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and most processes never fit

    truth = np.eye(distances.shape[1])[classes]
    excess = distances - distances.min(axis=1, keepdims=True)
    unit = float(excess.mean()) + 1e-12

    def loss(log_temperature: float) -> float:
        posteriors = softmax(log_priors - excess / (2 * unit * np.exp(log_temperature)))
        return float(np.square(posteriors - truth).sum(axis=1).mean())

    best = minimize_scalar(loss, bounds=(-6, 2), method="bounded", options={"xatol": 0.05})
    temperature = unit * float(np.exp(best.x))
    guesses = (log_priors - excess / (2 * temperature)).argmax(axis=1)
    return Calibration(float(best.fun), temperature, guesses == classes)
