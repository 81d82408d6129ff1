"""Bounded queues for the requests that decode pictures, so that they cannot exhaust memory."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import CapacityLimiter, to_thread

from app.errors import Busy

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")


class Lane:
    def __init__(self, at_once: int, max_waiting: int) -> None:
        self._limiter = CapacityLimiter(at_once)
        self._room = at_once + max_waiting
        self._inside = 0

    async def run(self, work: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        if self._inside >= self._room:
            raise Busy(f"{self._inside} requests are being answered or waiting; try again shortly.")
        self._inside += 1
        try:
            return await to_thread.run_sync(work, *arguments, limiter=self._limiter)
        finally:
            self._inside -= 1
