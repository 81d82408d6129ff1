"""Logs and timings. With PROMETHEUS_MULTIPROC_DIR set, processes share the timings."""

import logging
from contextlib import AbstractContextManager
from functools import cache
from typing import Literal

from prometheus_client import CollectorRegistry, Histogram

Stage = Literal["decode", "describe", "rank", "extract", "store"]
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)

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
request_seconds = cache(_requests.labels)
_stage_seconds = cache(_stages.labels)


def timed(stage: Stage) -> AbstractContextManager[object]:
    return _stage_seconds(stage).time()


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app").setLevel(logging.INFO)
