"""Timings. With PROMETHEUS_MULTIPROC_DIR set, processes share them."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal

from prometheus_client import CollectorRegistry, Histogram, values

Stage = Literal["decode", "describe", "rank", "extract", "store"]
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class SharedFile:
    """Names this process's file of timings, anew if it is lost: systemd empties /dev/shm at logout.

    When the name changes, prometheus_client opens a new file and counts from zero.
    """

    def __init__(self, folder: str) -> None:
        self._folder, self._name = folder, ""

    def __call__(self) -> str:
        if not os.access(f"{self._folder}/histogram_{self._name}.db", os.F_OK):
            with suppress(OSError):
                os.makedirs(self._folder, 0o700, exist_ok=True)
                self._name = secrets.token_hex(8)
        return self._name


if shared_folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
    values.ValueClass = values.MultiProcessValue(SharedFile(shared_folder))  # type: ignore[no-untyped-call]

registry = CollectorRegistry()
_requests = Histogram(
    "lookalike_request_seconds",
    "Time to answer a request",
    ("method", "route", "status"),
    buckets=BOUNDS,
    registry=registry,
)
_stages = Histogram(
    "lookalike_stage_seconds",
    "Time in one stage of a search or of a batch of new pictures",
    ("stage",),
    buckets=BOUNDS,
    registry=registry,
)
_series = cache(Histogram.labels)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    _observe(_requests, (method, route, status), seconds)


@contextmanager
def timed(stage: Stage) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        _observe(_stages, (stage,), time.perf_counter() - start)


def _observe(histogram: Histogram, labels: tuple[object, ...], seconds: float) -> None:
    # No figure is worth failing the work that it measures. ValueError is a closed file.
    with suppress(OSError, ValueError):
        _series(histogram, *labels).observe(seconds)
