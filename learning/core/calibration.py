"""Temperature scaling (Guo et al., 2017) against Platt's (1999) soft targets."""

from collections.abc import Callable
from functools import cache

import numpy as np

from learning.core.gaussians import softmax
from learning.types import Floats, Integers

_GRID = np.geomspace(0.003, 10, 48)


def calibrate(posteriors_at: Callable[[float], Floats], truth: Integers) -> float:
    """The inverse temperature at which held-out posteriors (n, C) have the least log-loss."""

    @cache
    def loss(step: int) -> float:
        losses = -np.log(posteriors_at(_GRID[step]) + 1e-3)  # the floor allows for wrong labels
        doubt = 1 / (len(truth) + 2)  # a few right answers are no ground for certainty
        right = losses[np.arange(len(truth)), truth]
        return float(np.sum((1 - doubt) * right + doubt * losses.mean(axis=1)))

    rough = min(range(3, len(_GRID), 4), key=loss)
    step = best = min(range(rough - 3, min(rough + 4, len(_GRID))), key=loss)
    # Where every answer is right the loss is flat, and the softest posteriors are the safest.
    while step and loss(step - 1) <= loss(best) + 0.2:
        step -= 1
    return float(_GRID[step])


def calibrate_logits(logits: Floats, truth: Integers, log_priors: Floats | float = 0.0) -> float:
    """The same for log-likelihoods (n, C) of any scale."""
    unit = 20 / (float(np.mean(logits.max(axis=1, keepdims=True) - logits)) + 1e-12)
    return unit * calibrate(lambda factor: softmax(log_priors + unit * factor * logits), truth)


def brier_scores(posteriors: Floats, truth: Integers) -> Floats:
    """Each row's (Brier, 1950): smoother than the error rate, and not ruled by one wrong label."""
    return np.asarray(np.square(posteriors - np.eye(posteriors.shape[1])[truth]).sum(axis=1))
