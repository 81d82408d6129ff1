"""Getting pictures in: `add`, uploads, re-scans and backups, beside the least they could cost."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from app.settings import CORES
from app.store.database import chunks
from benchmarks.large import build_collection
from benchmarks.measuring import Call, Row, command, seconds, send, settings_of
from features.image.decode import SQUARE_SIDE
from tests.drawing import draw
from tests.running import Server

REPEATS = 3
LIBRARIES = "import cv2, numba, PIL.Image, pydantic_settings, sqlalchemy, typer"


def adding(data: Path, work: Path) -> Iterator[Row]:
    command(_emptied(work / "added"), "add", data / "camera")  # compiles the kernels
    small = _copies(sorted((data / "corel1k").rglob("*.jpg")), 10_000, work / "corel-copies")
    add = _beside_decoding("`add`, 10,000 Corel JPEGs", small, work)
    yield add
    ours = 1000 * add.ours / len(small)
    with ProcessPoolExecutor(CORES) as pool:  # seconds for a thousand are milliseconds for one
        sift = min(seconds(_map, pool, _phash_and_sift, small[:1000]) for _ in range(2))
    yield Row("`add`, an image", ours, "pHash and OpenCV's SIFT", sift, "ms")
    neural = _dinov2_ms(small[:128])
    yield Row("`add`, an image", ours, "DINOv2-small into FAISS", neural, "ms")
    large = _copies(sorted((data / "camera").glob("*.jpg")), 600, work / "camera-copies")
    yield _beside_decoding("`add`, 600 camera JPEGs", large, work)
    uploaded = min(_upload(small, work) for _ in range(2))
    yield Row("upload of the 10,000, 100 a request, 2 clients", uploaded, "`add`", add.ours, "s")


def rescanning(data: Path, work: Path) -> Iterator[Row]:
    tree = work / "tree"
    if not (tree / "199").exists():
        for number in range(200_000):
            (folder := tree / str(number // 1000) / str(number // 100)).mkdir(
                parents=True, exist_ok=True
            )
            if number < 20_000:
                (folder / f"{number}.jpg").write_bytes(draw(seed=number))
            else:
                first = number % 20_000
                os.link(
                    tree / f"{first // 1000}/{first // 100}/{first}.jpg", folder / f"{number}.jpg"
                )
    rescan = partial(command, work / "tree-data", "add", tree)
    rescan()

    def walk() -> None:
        for folder, _, names in os.walk(tree):
            for name in names:
                os.stat(os.path.join(folder, name))

    ours, theirs = map(
        min, zip(*((seconds(rescan), seconds(walk)) for _ in range(REPEATS)), strict=True)
    )
    yield Row("unchanged re-scan, 200,000 files", ours, "`os.walk` with `stat`", theirs, "s")


def starting(data: Path, work: Path) -> Iterator[Row]:
    """Whole processes with one picture each, so the first picture's work starts sooner still."""
    first, *photos = sorted((data / "corel1k").rglob("*.jpg"))[:11]
    command(collection := _emptied(work / "added"), "add", first)
    command(collection, "search", first)
    importing = partial(subprocess.check_call, [sys.executable, "-c", LIBRARIES])
    for name in ("add", "search"):
        times = [(seconds(command, collection, name, each), seconds(importing)) for each in photos]
        ours, theirs = np.min(times, axis=0)
        yield Row(f"`{name}`, one picture", ours, "importing its libraries", theirs, "s")


def backing_up(data: Path, work: Path, size: int = 1_000_000) -> Iterator[Row]:
    build_collection(collection := work / str(size), data, size)
    archive = work / "backup.tar"
    # The thumbnails here are links to a few files, and those of a real collection are not.
    tar = partial(subprocess.check_call, ["tar", "-chf", archive, "--hard-dereference", "."])
    times = []
    for save in 2 * (partial(tar, cwd=collection), partial(command, collection, "backup", archive)):
        os.sync()
        times.append(seconds(save))
        archive.unlink()
    theirs, ours = min(times[::2]), min(times[1::2])
    yield Row(f"`backup` at {size:,}", ours, "`tar` of the data folder", theirs, "s")


def _beside_decoding(what: str, files: list[Path], work: Path) -> Row:
    """Our whole process, beside decoding alone in processes that have already started."""
    times = []
    with ProcessPoolExecutor(CORES) as pool:
        for _ in range(REPEATS):
            decoding = seconds(_map, pool, _draft, files)
            folder = files[0].parents[1]
            times.append((seconds(command, _emptied(work / "added"), "add", folder), decoding))
    ours, theirs = map(min, zip(*times, strict=True))
    return Row(what, ours, "Pillow's draft decode to 128 pixels", theirs, "s")


def _map(pool: ProcessPoolExecutor, work: Callable[[Path], None], files: list[Path]) -> None:
    list(pool.map(work, files, chunksize=20))


def _draft(path: Path) -> None:
    with Image.open(path) as image:
        image.draft("RGB", (SQUARE_SIDE, SQUARE_SIDE))
        image.load()


def _phash_and_sift(path: Path) -> None:
    """It stores nothing. OpenCV has one thread in each process."""
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    lowest = cv2.dct(np.float32(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA)))[:8, :8]
    np.packbits(lowest > np.median(lowest))
    cv2.SIFT_create().detectAndCompute(grey, None)


def _dinov2_ms(files: list[Path]) -> float:
    import faiss

    from benchmarks.neural import plain_recipe

    embed, index = plain_recipe(), faiss.IndexFlatIP(384)

    def add(batch: list[Path]) -> None:
        index.add(embed([Image.open(path).convert("RGB") for path in batch]))

    add(files[:2])
    return 1000 * sum(seconds(add, batch) for batch in chunks(files, 16)) / len(files)


def _upload(files: list[Path], work: Path) -> float:
    calls = [
        Call.to(
            "POST", "/images", files=[("files", (path.name, path.read_bytes())) for path in batch]
        )
        for batch in chunks(files, 100)
    ]
    with (
        Server(settings_of(_emptied(work / "added")), "--no-worker") as server,
        ThreadPoolExecutor() as pool,
    ):
        return seconds(
            lambda: list(pool.map(partial(send, server.port), (calls[::2], calls[1::2])))
        )


def _copies(photos: list[Path], count: int, folder: Path) -> list[Path]:
    """Files that differ in their last bytes, so that each one has to be decoded."""
    paths = [folder / str(number // 500) / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photos[number % len(photos)].read_bytes() + str(number).encode())
    return paths


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()  # or the next run pays for this one's writes
    return folder
