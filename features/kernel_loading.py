"""Loading cached kernels without numba's compiler, which takes a fifth of a second to import."""

from typing import Any

from numba.core.caching import Cache
from numba.core.runtime.nrt import rtsys


def load_without_compiler() -> None:
    """Machine code needs only numba's runtime. A kernel that is not cached imports the rest."""
    Cache.load_overload = _load  # type: ignore[method-assign]


def _load(cache: Any, signature: Any, context: Any) -> Any:
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
