"""Who is told when a kernel is not in the cache. This module does not import numba."""

from collections.abc import Callable

listeners: list[Callable[[], None]] = []
