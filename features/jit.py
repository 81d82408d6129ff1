"""How the descriptors' inner loops are compiled, and the arrays they exchange."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from features.compiling import listeners
from features.kernel_loading import load_without_compiler

load_without_compiler()

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Compiling(event.Listener):
    def on_start(self, _: object) -> None:
        for listener in listeners:
            listener()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Compiling())


def kernel(function: _Function) -> _Function:
    """Compile to run without the GIL. Fast maths lets loops vectorise, and pixels are finite."""
    compiled = numba.njit(function, nogil=True, cache=True, fastmath=True, error_model="numpy")
    return cast(_Function, compiled)
