"""Stratified folds and samples, for classes of any size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from learning.types import Integers


def stratified_folds(classes: Integers, count: int, keys: NDArray[Any]) -> Integers:
    """A fold for each row. Each class is dealt out in the order of `keys`, as evenly as it can."""
    return np.lexsort((keys, classes)).argsort() % count


def class_ranks(classes: Integers, keys: NDArray[Any]) -> tuple[Integers, Integers]:
    """Each row's place within its class in the order of `keys`, and the size of its class."""
    _, index, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    return np.lexsort((keys, classes)).argsort() - (sizes.cumsum() - sizes)[index], sizes[index]
