"""Getting pictures in: `add`, uploads and re-scans, beside the least that they could cost."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PIL import Image

from app.settings import CORES
from app.store.database import chunks
from benchmarks.measuring import Call, Row, command, seconds, send, settings_of
from features.image.decode import SQUARE_SIDE
from tests.drawing import draw
from tests.running import Server

REPEATS = 3
THUMBNAIL_SIDE = 224


def adding(data: Path, work: Path) -> Iterator[Row]:
    command(_emptied(work / "added"), "add", data / "camera")  # compiles the kernels
    small = _copies(sorted((data / "corel1k").rglob("*.jpg")), 10_000, work / "corel-copies")
    add = _beside_decoding("`add`, 10,000 Corel JPEGs", small, work, at_most=4)
    yield add
    # The target's peer decodes at half size, which is enough for features but not for a thumbnail.
    with ProcessPoolExecutor(CORES) as pool:
        whole = min(seconds(_decode_all, pool, small, THUMBNAIL_SIDE) for _ in range(REPEATS))
    yield Row("the same", add.ours, "a draft decode large enough for thumbnails", whole, "s")
    large = _copies(sorted((data / "camera").glob("*.jpg")), 600, work / "camera-copies")
    yield _beside_decoding("`add`, 600 camera JPEGs", large, work, at_most=1.4)
    ours, neural = 1000 * add.ours / len(small), _dinov2_ms(small[:128])
    yield Row("`add`, an image", ours, "DINOv2-small into FAISS", neural, "ms", at_least=30)
    uploaded = min(_upload(small, work) for _ in range(2))
    yield Row(
        "upload of the 10,000, 100 a request, 2 clients", uploaded, "`add`", add.ours, "s", 1.5
    )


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
    yield Row(
        "unchanged re-scan, 200,000 files, whole process",
        ours,
        "`os.walk` with `stat`",
        theirs,
        "s",
        3,
    )


def _beside_decoding(what: str, files: list[Path], work: Path, at_most: float) -> Row:
    """Our whole process, beside decoding alone in processes that have already started."""
    times = []
    with ProcessPoolExecutor(CORES) as pool:
        for _ in range(REPEATS):
            decoding = seconds(_decode_all, pool, files, SQUARE_SIDE)
            folder = files[0].parents[1]
            times.append((seconds(command, _emptied(work / "added"), "add", folder), decoding))
    ours, theirs = map(min, zip(*times, strict=True))
    return Row(what, ours, "Pillow's draft decode to 128 pixels", theirs, "s", at_most)


def _decode_all(pool: ProcessPoolExecutor, files: list[Path], side: int) -> None:
    list(pool.map(partial(_draft, side), files, chunksize=20))


def _draft(side: int, path: Path) -> None:
    with Image.open(path) as image:
        image.draft("RGB", (side, side))
        image.load()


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
