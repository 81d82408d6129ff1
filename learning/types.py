"""The array types and conventions that all of `learning` shares."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Floats32 = NDArray[np.float32]
Integers = NDArray[np.intp]  # row indices, or a class for each row
Mask = NDArray[np.bool_]
Map = Callable[..., Iterator[Any]]  # `map`, or that of a thread pool
Progress = Callable[[float, str], None]  # gets the share done and a message; it may raise

UNLABELLED = -1
