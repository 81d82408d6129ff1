"""Bounded queues for the requests that read whole files, so that they cannot exhaust memory."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TypeVar, TypeVarTuple

from anyio import CapacityLimiter, Lock, Semaphore, to_thread

from app.api.bodies import current_body
from app.errors import Busy
from features.image.memory import on_large

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")
UNIT = 8 << 20  # a smaller file never waits
UNITS = 48
MAX_EXTRA_THREADS = 16


class FileMemory:
    """Room for the files that are read whole, given in order. The largest ones go alone."""

    def __init__(self) -> None:
        self._turn, self._units = Lock(), Semaphore(UNITS)

    async def reserve(self, size: int, until: AsyncExitStack) -> None:
        if size >= UNIT:
            async with self._turn:
                for _ in range(min(size // UNIT, UNITS)):
                    await until.enter_async_context(self._units)


class Lane:
    def __init__(self, at_once: int, max_waiting: int, memory: FileMemory) -> None:
        self._limiter = CapacityLimiter(at_once)
        self._at_once, self._large = at_once, set[object]()
        self._room = at_once + max_waiting
        self._memory = memory
        self._inside = 0

    async def run(
        self, work: Callable[[*Arguments], R], *arguments: *Arguments, reads: int = 0
    ) -> R:
        """`reads` is the size of a stored file that the work reads. Files sent are counted here."""
        if self._inside >= self._room:
            raise Busy(f"{self._inside} requests are being answered or waiting; try again shortly.")
        self._inside += 1
        loop, job = asyncio.get_running_loop(), object()
        hook = on_large.set(lambda: loop.call_soon_threadsafe(self._resize, self._large.add, job))
        try:
            async with AsyncExitStack() as done:
                await self._memory.reserve(reads + current_body.get().largest_file, done)
                return await to_thread.run_sync(work, *arguments, limiter=self._limiter)
        finally:
            self._inside -= 1
            on_large.reset(hook)
            if job in self._large:
                self._resize(self._large.remove, job)

    def _resize(self, change: Callable[[object], None], job: object) -> None:
        """A large decode may wait long for memory, so it gets a thread besides the usual ones."""
        change(job)
        self._limiter.total_tokens = self._at_once + min(len(self._large), MAX_EXTRA_THREADS)
