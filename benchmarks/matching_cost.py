"""What matching costs, beside OpenCV's SIFT: `python -m benchmarks.matching_cost DATA WORK`."""

import argparse
import sqlite3
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from itertools import chain, product
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.large import build_collection, split_photos
from benchmarks.matching import SETS, opened
from benchmarks.matching_edits import COMMON, Scene, jpeg
from benchmarks.measuring import HEADER, Row, settings_of
from features.image.decode import decode
from features.local.keypoints import extract_keypoints
from tests.running import Server

SIFT = cv2.SIFT_create()
QUERIES = 120


def cpu_ms(work, *arguments) -> float:
    start = time.thread_time()
    work(*arguments)
    return 1000 * (time.thread_time() - start)


def sift(pixels, longest=None) -> float:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if longest:
        scale = longest / max(grey.shape)
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cpu_ms(SIFT.detectAndCompute, grey, None)


def extraction(data: Path):
    for name in (*SETS, "camera"):
        files = sorted((data / name).rglob("*.jpg"))
        pictures = [decode(file.read_bytes()).pixels for file in files[:: len(files) // 60 + 1]]
        extract_keypoints(pictures[0])
        times = [(cpu_ms(extract_keypoints, each), sift(each)) for each in pictures]
        ours, theirs = np.mean(times, axis=0)
        yield Row(f"keypoints, {name}", ours, "SIFT on the same pixels", theirs, "ms")


def stored_bytes(data_dir: Path) -> float:
    with sqlite3.connect(data_dir / "lookalike.db") as database:
        pages = "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'keypoints%'"
        return database.execute(f"SELECT 1.0 * ({pages}) / count(*) FROM pictures").fetchone()[0]


def searching(data: Path, work: Path, sizes: list[int]):
    """Half of the queries are edits of held photos. The others are photos that are not held."""
    photos = split_photos(data)[1]
    photos = photos[:: len(photos) // QUERIES]
    scene, edits = Scene(np.random.default_rng(0), lambda: opened(photos[-1])), [*COMMON.values()]
    held = photos[::2]
    queries = [jpeg(edits[n % len(edits)](opened(each), scene)) for n, each in enumerate(held)]
    queries += [each.read_bytes() for each in photos[1::2]]
    small, large = sizes[0], sizes[-1]
    with ExitStack() as stack:
        servers = {}
        for size in sizes:
            build_collection(work / str(size), data, size, train=False)
            server = stack.enter_context(Server(settings_of(work / str(size)), "--no-worker"))
            for photo in held:
                upload = {"files": {"files": photo.read_bytes()}, "data": {"key": str(photo)}}
                server.api.post("/images", **upload).raise_for_status()
            found = sum(map(partial(_finds, server), held, queries))
            print(f"At {size:,}, {found} of {len(held)} originals are among the matches.")
            servers[size] = server
        times = defaultdict(list)
        for query in queries:  # in turns, so that a busy moment falls on all
            for size, match in product(sizes, (True, False)):
                times[size, match].append(_server_ms(servers[size], query, match))
            times["sift"].append(sift(decode(query).pixels, 320))
        for name, average in (("median", np.median), ("mean", np.mean)):
            ms = {key: average(each) for key, each in times.items()}
            what, ours = f"`POST /search` at {small:,}, {name}", ms[small, True]
            yield Row(what, ours, "SIFT at 320 pixels", ms["sift"], "ms")
            yield Row(f"at {large:,}, {name}", ms[large, True], f"at {small:,}", ours, "ms")
            yield Row(f"`match=false`, {name}", ms[small, False], "the default", ours, "ms")
        # Whole, since a long-running server comes to touch every page.
        maps = psutil.Process(servers[large].process.pid).memory_maps()
        held_bytes = sum(each.size if "/index/" in each.path else each.rss for each in maps)
        print(f"The server at {large:,} uses {held_bytes / 1e9:.1f} GB with its mapped files.")
    print(f"An image's keypoints take {stored_bytes(work / str(small)) / 1000:.1f} KB in SQLite.")


def _finds(server: Server, photo: Path, query: bytes) -> bool:
    results = server.api.post("/search?mode=match", files={"file": query}).json()["results"]
    return any(each["key"] == str(photo) for each in results)


def _server_ms(server: Server, query: bytes, match: bool) -> float:
    """The processor time of all the server's threads, which other programs disturb less."""
    clock = ~server.process.pid << 3 | 2  # Linux's id for that process's clock
    start = time.clock_gettime(clock)
    server.api.post("/search", files={"file": query}, params={"match": match}).raise_for_status()
    return 1000 * (time.clock_gettime(clock) - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=Path, help="for the large collections; DATA by default")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    given = parser.parse_args()
    print(HEADER)
    for row in chain(
        extraction(given.data), searching(given.photos or given.data, given.work, given.sizes)
    ):
        print(row, flush=True)


if __name__ == "__main__":
    main()
