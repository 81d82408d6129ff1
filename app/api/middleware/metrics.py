"""Counts requests, and reports those counts with the collection's state in Prometheus's format."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPMethod
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.admin.status import get_status
from app.collection import Collection
from app.failures import EXPLAINED
from app.observability import count_request, registry, shared_folder
from app.store.jobs import JobStatus, Kind, summarize

METHODS = frozenset(map(str, HTTPMethod))


@dataclass
class Meter:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_noting_status)
        finally:
            # Nothing that a caller chooses becomes a label, so their number is bounded.
            method = scope["method"] if scope["method"] in METHODS else "other"
            route = getattr(scope.get("route"), "name", None) or "other"
            count_request(method, route, status, time.perf_counter() - start)


def report(collection: Collection) -> bytes:
    return generate_latest(_Everything(collection))


@dataclass
class _Everything:
    collection: Collection

    def collect(self) -> Iterator[Metric]:
        shared = shared_folder and os.path.isdir(shared_folder)
        yield from (MultiProcessCollector(None) if shared else registry).collect()  # type: ignore[no-untyped-call]
        try:
            stored = [*_contents(self.collection), *_queue(self.collection)]
        except EXPLAINED:
            stored = []
        yield _gauge("database_up", "Whether the database answers", bool(stored))
        yield from stored


def _contents(collection: Collection) -> Iterator[Metric]:
    status = get_status(collection)
    backlog, _ = collection.index.backlog(collection.database.state().space)
    yield _gauge("images", "Images that searches can find", status.images)
    yield _gauge("labelled_images", "Images with a label", status.labelled)
    yield _gauge("active_model", "The active model's id, or 0", status.model or 0)
    yield _gauge("index_backlog", "Images changed since the index was written", backlog)


def _queue(collection: Collection) -> Iterator[Metric]:
    jobs = summarize(collection.database)
    family = GaugeMetricFamily("lookalike_jobs", "The latest jobs", labels=("kind", "status"))
    for kind in get_args(Kind):
        for status in get_args(JobStatus):
            family.add_metric((kind, status), jobs.get((kind, status), (0, 0))[0])
    yield family
    waits = [time.time() - since for (_, status), (_, since) in jobs.items() if status == "queued"]
    yield _gauge("queue_wait_seconds", "Age of the oldest job that waits", max(waits, default=0))


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"lookalike_{name}", meaning, value)
