"""An executor on a Dask cluster. Tasks carry their data, so its workers need no shared disk."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from app.errors import Unavailable

R = TypeVar("R")
PATIENCE_SECONDS = 30

# Sent any other way, a file would be lost with the worker that held it.
warnings.filterwarnings("ignore", "Sending large graph")


class Cluster(Executor):
    """Only `map` is offered. A lone task runs `nearby`, so a small upload needs no cluster."""

    def __init__(self, address: str, nearby: Executor) -> None:
        self._address, self._nearby = address, nearby
        self._client: Any = None
        self._lock = threading.Lock()

    def map(self, fn: Callable[..., R], *iterables: Iterable[Any], **_: Any) -> Iterator[R]:
        columns = [list(each) for each in iterables]
        if len(columns[0]) < 2:
            return self._nearby.map(fn, *columns)
        try:
            client = self._connected()
            futures = client.map(fn, *columns, pure=False)
            while not _finished(futures):
                self._check_workers(client)
            results: list[R] = client.gather(futures)
            return iter(results)
        except KilledWorker as error:
            raise Unavailable(
                "Dask workers keep dying on one task; they may lack memory."
            ) from error
        except (OSError, CancelledError) as error:
            raise Unavailable(f"The Dask scheduler at {self._address} does not answer.") from error

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._nearby.shutdown(wait, cancel_futures=cancel_futures)
        if self._client:
            self._client.close()

    def _check_workers(self, client: Any) -> None:
        workers = client.sync(client.scheduler.identity)["workers"].values()
        if not workers:
            raise Unavailable(f"The Dask scheduler at {self._address} has no workers.")
        if all(worker["status"] != "running" for worker in workers):
            raise Unavailable(
                f"All Dask workers at {self._address} are paused or closing; they may lack memory."
            )

    def _connected(self) -> Any:
        with self._lock:
            if not self._client or self._client.status != "running":
                self._client = Client(self._address, timeout=PATIENCE_SECONDS, set_as_default=False)
            return self._client


def _finished(futures: list[Any]) -> bool:
    try:
        for future in futures:
            future.exception(PATIENCE_SECONDS)
    except TimeoutError:
        return False
    return True
