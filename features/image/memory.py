"""One memory budget for all the decodes of a process: queries, previews, uploads and scans."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from features.image.errors import BUSY, PassingError

BUDGET = 1500 << 20
LARGEST = 1800 << 20  # what one decoder may take, running alone
# Ordinary pictures never queue behind huge ones. The number of threads bounds what they take.
SMALL = 32 << 20
PATIENCE_SECONDS = 120

# Called as a large decode joins the queue, so that its caller can let small ones go past.
on_large: ContextVar[Callable[[], object]] = ContextVar("on_large", default=lambda: None)


class Budget:
    """A semaphore that counts bytes. It is first come, first served, so no large decode starves."""

    def __init__(self, total: int) -> None:
        self._total = self._free = total
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, size: int) -> Iterator[None]:
        """Wait until `size` bytes are free. What needs more than the total runs alone."""
        if size <= SMALL:
            yield
            return
        on_large.get()()
        size = min(size, self._total)
        with self._changed:
            self._queue.append(ticket := object())
            try:
                if not self._changed.wait_for(
                    lambda: self._queue[0] is ticket and size <= self._free, PATIENCE_SECONDS
                ):
                    raise PassingError(BUSY)
                self._free -= size
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()


admit = Budget(BUDGET).admit


def can_allocate(size: int) -> bool:
    """Whether the system grants `size` more bytes. They are never touched, so this costs none."""
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True
