"""Bulk patches beside a label import, and `classify` beside `add`.

python -m benchmarks.catalogue PHOTOS WORK
"""

import resource
import shutil
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.large import build_collection
from benchmarks.measuring import command, settings_of
from tests.running import Server

ITEMS = 10_000
ROUNDS = 3


def patches(data_dir: Path) -> dict[str, float]:
    """The server's processor seconds for each way of changing ITEMS images."""
    times: dict[str, list[float]] = {}
    with Server(settings_of(data_dir), "--no-worker") as server:
        images = server.api.get("/images", params={"limit": ITEMS}).json()["items"]
        process = psutil.Process(server.process.pid)

        def timed(name: str, method: str, path: str, **body: object) -> None:
            start = sum(process.cpu_times()[:2])
            assert server.api.request(method, path, **body).json()["changed"] == ITEMS
            times.setdefault(name, []).append(sum(process.cpu_times()[:2]) - start)

        for _ in range(ROUNDS):
            tag = time.time_ns()
            sheet = "image,label\n" + "".join(f"{each['name']},a{tag}\n" for each in images)
            timed("import labels", "POST", "/labels/import", files={"file": sheet.encode()})
            for name, patch in (("label", f"b{tag}"), ("metadata", {"stock": tag})):
                items = [{"id": each["id"], name: patch} for each in images]
                timed(f"patch {name}", "PATCH", "/images", json={"items": items})
    return {name: median(each) for name, each in times.items()}


def classifying(data_dir: Path, photos: Path, scratch: Path) -> dict[str, float]:
    def timed(*arguments: object) -> float:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command(*arguments)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start

    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(scratch, ignore_errors=True)
        rounds.append((timed(scratch, "add", photos), timed(data_dir, "classify", photos)))
    return dict(zip(("add", "classify"), map(median, zip(*rounds, strict=True)), strict=True))


if __name__ == "__main__":
    data, work = (Path(each).resolve() for each in sys.argv[1:3])
    build_collection(home := work / "catalogue", data, 2 * ITEMS)
    for figures in (classifying(home, data, work / "added"), patches(home)):
        peer = next(iter(figures.values()))
        for name, seconds in figures.items():
            print(f"{name:15} {seconds:6.2f} s  {seconds / peer:.2f}x")
