"""The two ways of choosing kernel vectors among the training rows."""

from collections.abc import Callable

import numpy as np

from learning.core.kernels import Kernel
from learning.types import Floats, Integers

_PATIENCE = 5  # fruitless draws


def by_pca(rows: Floats, kernel: Kernel, count: int) -> Integers:
    """For each leading component of the kernel matrix, the unused row that loads on it most."""
    if count >= len(rows):
        return np.arange(len(rows))
    loadings = np.abs(np.linalg.eigh(kernel(rows, rows))[1][:, ::-1])
    chosen = np.empty(count, np.intp)
    for component in range(count):
        chosen[component] = loadings[:, component].argmax()
        loadings[chosen[component]] = -1
    return chosen


def by_iteration(
    start: Integers, judge: Callable[[Integers], tuple[float, Integers]], rng: np.random.Generator
) -> Integers:
    """Redraw the vectors from the correctly classified rows for as long as the loss falls.

    `judge` gives the loss of a classifier on the given vectors, and the rows that it gets right.
    """
    best, (least, right), failures = start, judge(start), 0
    while failures < _PATIENCE and len(right) >= len(start):
        drawn = rng.choice(right, len(start), replace=False)
        loss, now_right = judge(drawn)
        if loss < least:
            best, least, right = drawn, loss, now_right
        else:
            failures += 1
    return best
