"""What the speed benchmarks share: timing, a light HTTP client, and the table."""

import http.client
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np

from tests.running import COMMAND, TOKEN, process_environment


class Row(NamedTuple):
    what: str
    ours: float
    beside: str
    theirs: float
    unit: str

    def __str__(self) -> str:
        ours, theirs = (f"{value:.3g} {self.unit}" for value in (self.ours, self.theirs))
        ratio = self.ours / self.theirs
        return f"| {self.what} | {ours} | {self.beside} | {theirs} | {ratio:.3g} |"


HEADER = "| What | Ours | Beside | Theirs | Ratio |\n" + "| --- " * 5 + "|"


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def processor_seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def milliseconds(work: Callable[[Any], object], items: Iterable[Any]) -> Any:
    return 1000 * np.array([seconds(work, item) for item in items])


def settings_of(data_dir: Path) -> dict[str, str]:
    return {"LOOKALIKE_DATA_DIR": str(data_dir), "LOOKALIKE_ADMIN_TOKEN": TOKEN}


def command(data_dir: Path, *arguments: object) -> None:
    environment = process_environment(settings_of(data_dir))
    subprocess.run(
        [COMMAND, *map(str, arguments)], env=environment, check=True, stdout=subprocess.DEVNULL
    )


class Call(NamedTuple):
    """A request encoded beforehand, so that the client takes little of the server's cores."""

    method: str
    target: str
    body: bytes
    headers: dict[str, str]

    @classmethod
    def to(cls, method: str, path: str, **options: Any) -> "Call":
        headers = {"Authorization": f"Bearer {TOKEN}"}
        request = httpx.Request(
            method, f"http://127.0.0.1/api/v1{path}", headers=headers, **options
        )
        return cls(method, request.url.raw_path.decode(), request.read(), dict(request.headers))


def send(port: int, calls: Iterable[Call]) -> Any:
    """Each call's time in milliseconds, on one connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def exchange(call: Call) -> None:
        connection.request(*call)
        response = connection.getresponse()
        body = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{call.target}: {response.status} {body[:200]!r}")

    times = milliseconds(exchange, calls)
    connection.close()
    return times
