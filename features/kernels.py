"""How the descriptors' inner loops are compiled, and the arrays they exchange."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile without the GIL. Pixels are finite, so fast maths is safe, and lets loops vectorise."""
    options = {"nogil": True, "cache": True, "fastmath": True, "error_model": "numpy"}
    return cast(_Function, numba.njit(**options)(function))
