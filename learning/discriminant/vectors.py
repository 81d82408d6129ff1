"""The two ways of choosing kernel vectors among the training rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from learning.discriminant.kernels import Floats, Kernel

Rows = NDArray[np.intp]

_MAX_REDRAWS = 20


def by_pca(rows: Floats, kernel: Kernel, count: int) -> Rows:
    """For each leading component of the kernel matrix, the unused row that loads on it most."""
    if count >= len(rows):
        return np.arange(len(rows))
    loadings = np.abs(np.linalg.eigh(kernel(rows, rows))[1][:, ::-1])
    chosen = np.empty(count, np.intp)
    for component in range(count):
        chosen[component] = loadings[:, component].argmax()
        loadings[chosen[component]] = -1
    return chosen


def by_iteration(start: Rows, correct: Callable[[Rows], Rows], rng: np.random.Generator) -> Rows:
    """Redraw the vectors from the correctly classified rows for as long as the error falls.

    `correct` fits a classifier on the given vectors and returns the rows that it gets right.
    """
    best, right = start, correct(start)
    for _ in range(_MAX_REDRAWS):
        if len(right) < len(start):
            break
        drawn = rng.choice(right, len(start), replace=False)
        now_right = correct(drawn)
        if len(now_right) <= len(right):
            break
        best, right = drawn, now_right
    return best
