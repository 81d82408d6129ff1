"""The server at a million images, beside itself at a thousand."""

import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from fastapi import FastAPI, UploadFile

from benchmarks.large import FEATURES, build_collection, split_photos
from benchmarks.measuring import Call, Row, command, seconds, send, settings_of
from features.image.decode import decode
from features.registry import load
from tests.running import Server

SMALL, LARGE = 1_000, 1_000_000
CLIENTS = 16
KINDS = {
    "trained": {},
    "untrained": {"mode": "appearance"},
    "filtered to 0.1%": {"where": "price=7"},
    "filtered to 10%": {"folder": "0"},
    "filtered to 50%": {"where": "price<500"},
}

_BARE = sys.executable, "-m", "uvicorn", "--no-access-log", "benchmarks.serving:bare"

bare = FastAPI()


@bare.post("/api/v1/search")
def only_describe(file: UploadFile) -> float:
    return float(load(FEATURES).describe([decode(file.file.read())])[0, 0])


@bare.get("/healthz")
def alive() -> None:
    """For `Server`, which waits on it."""


def serving(data: Path, work: Path) -> Iterator[Row]:
    photos = [path.read_bytes() for path in split_photos(data)[1]]
    _prepare(data, work, SMALL, LARGE)

    def searches(**parameters: str) -> list[Call]:
        return [Call.to("POST", "/search", files={"file": p}, params=parameters) for p in photos]

    with ExitStack() as stack:
        small, large = (stack.enter_context(_server(work, size)) for size in (SMALL, LARGE))
        for kind, parameters in KINDS.items():
            calls = searches(**parameters)
            # In turns, so that a busy moment falls on both.
            turns = [
                [send(s.port, calls[n::5]) for s in (large, small)] for n in list(range(5)) * 2
            ]
            times = [np.concatenate(each) for each in zip(*turns, strict=True)]
            for name, share in (("median", 50), ("99th percentile", 99)):
                ours, theirs = (np.percentile(each, share) for each in times)
                yield Row(f"`POST /search` at 1M, {kind}, {name}", ours, "at 1,000", theirs, "ms")
        calls = searches()
        plain, marked = (
            np.median(send(large.port, c)) for c in (calls, _feedback(large, photos[::10]))
        )
        yield Row("a feedback round at 1M, 20 marks", marked, "a plain search", plain, "ms")

    every_kind = [call for parameters in KINDS.values() for call in searches(**parameters)]
    options = (("--no-worker",), ("--no-worker", "--workers", "2"), ())
    one, two, with_jobs = (_memory(work, LARGE, each, every_kind) for each in options)
    least = _memory(work, SMALL, options[0], every_kind)
    yield Row("server memory at 1M, after 2,500 searches", one, "at 1,000", least, "GB")
    yield Row("the same with `--workers 2`", two, "one process", one, "GB")
    yield Row("the same with the idle job worker", with_jobs, "one process", one, "GB")
    ours, theirs = (
        min(_until_answering(work, size, calls[0]) for _ in range(3)) for size in (LARGE, SMALL)
    )
    yield Row("from a restart to the first answer at 1M", ours, "at 1,000", theirs, "s")


def first_calls(data: Path, work: Path) -> Iterator[Row]:
    """The median of three starts, after one plain search."""
    _prepare(data, work, SMALL, LARGE)
    photo = {"file": split_photos(data)[1][0].read_bytes()}
    names = "`GET /guesses`", "search with a new 50% filter", "`k=1000`"
    calls = [
        Call.to("POST", "/search?match=false", files=photo),
        Call.to("GET", "/guesses"),
        Call.to("POST", "/search?match=false&where=price<500", files=photo),
        Call.to("GET", "/images/7/similar?match=false&k=1000"),
    ]

    def after_a_start(size: int) -> np.ndarray:
        with _server(work, size) as server:
            return send(server.port, calls)[1:]

    times = np.median([[after_a_start(size) for size in (LARGE, SMALL)] for _ in range(3)], axis=0)
    for what, large, small in zip(names, *times, strict=True):
        yield Row(f"the first {what} at 1M", large, "at 1,000", small, "ms")


def throughput(data: Path, work: Path, size: int = LARGE) -> Iterator[Row]:
    _prepare(data, work, size)
    small = [path.read_bytes() for path in split_photos(data)[1][::10]]
    phone = [path.read_bytes() for path in sorted((data / "camera").glob("*.jpg"))] * 12
    beside = "a handler that only decodes and extracts"
    with _server(work, size) as server, Server({}, command=_BARE) as peer:
        for kind, photos, match in (("small", small, 0), ("phone", phone, 0), ("small", small, 1)):
            calls = [Call.to("POST", f"/search?match={match}", files={"file": p}) for p in photos]
            rounds = [[_per_request(each, calls) for each in (server, peer)] for _ in range(3)]
            ours, theirs = np.min(rounds, axis=0)
            what = f"{CLIENTS} clients at {size:,}, {kind} photos, {'with' if match else 'no'}"
            what += f" matching: {theirs / ours:.0%} of the throughput"
            yield Row(what, ours, beside, theirs, "ms")


def retraining(data: Path, work: Path) -> Iterator[Row]:
    times = []
    for size in (LARGE, LARGE // 5):
        build_collection(work / str(size), data, size)
        copy = work / "retrained"
        shutil.copytree(
            work / str(size), copy, ignore=shutil.ignore_patterns("thumbnails", "index")
        )
        times.append(seconds(command, copy, "train", "--seed", 1))
        shutil.rmtree(copy)
    yield Row("`train` at 1M, whole process", times[0], "at 200,000", times[1], "s")


def _prepare(data: Path, work: Path, *sizes: int) -> None:
    for size in sizes:
        build_collection(work / str(size), data, size)
        for path in (work / f"{size}/lookalike.db", *(work / f"{size}/index").glob("*/*/*")):
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass  # into the system's cache, as on a server in use


def _server(work: Path, size: int) -> Server:
    return Server(settings_of(work / str(size)), "--no-worker")


def _feedback(server: Server, photos: list[bytes]) -> list[Call]:
    """Each photograph again, with the results that share the best one's class marked as good."""
    calls = []
    for photo in photos:
        results = server.api.post("/search", files={"file": photo}).json()["results"]
        good = [each["name"].split("/")[1] == results[0]["name"].split("/")[1] for each in results]
        marks: dict[str, list[int]] = {"positive": [], "negative": []}
        for each, liked in zip(results, good, strict=True):
            marks["positive" if liked else "negative"].append(each["id"])
        calls.append(Call.to("POST", "/search", files={"file": photo}, data=marks))
    return calls


def _per_request(server: Server, calls: list[Call]) -> float:
    shares = [(calls * 4)[client::CLIENTS] for client in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        return (
            1000
            * seconds(lambda: list(pool.map(partial(send, server.port), shares)))
            / (4 * len(calls))
        )


def _memory(work: Path, size: int, options: tuple[str, ...], calls: list[Call]) -> float:
    """Proportional set size of all the processes: mapped files count, and shared pages once."""
    with Server(settings_of(work / str(size)), *options) as server:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(send, server.port), [calls[n::50] for n in range(50)]))
        main = psutil.Process(server.process.pid)
        return sum(each.memory_full_info().pss for each in (main, *main.children(True))) / 1e9


def _until_answering(work: Path, size: int, call: Call) -> float:
    server = _server(work, size)
    with ExitStack() as stack:
        return seconds(lambda: send(stack.enter_context(server).port, [call]))
