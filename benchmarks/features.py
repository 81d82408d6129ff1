"""What a picture costs beside decoding it alone, and how well its copies are recognised.

python -m benchmarks.features DATA      DATA holds corel1k/, ucmerced/, grocery/ and camera/
"""

import argparse
import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from features.image.decode import Picture, decode
from features.image.thumbnail import thumbnail
from features.phash import fingerprint
from features.registry import identify, load
from tests.features.drawing import copies, encoded, page

SETS = ("classic", "paper")
COPIED = 200  # pictures of each collection


def draft(data: bytes) -> None:
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (128, 128))
    image.load()


def extract(data: bytes) -> object:
    picture = decode(data)
    return load(identify("classic")).describe([picture]), thumbnail(picture), fingerprint(picture)


def cpu_milliseconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    start = time.process_time()
    for item in items:
        work(item)
    return 1000 * (time.process_time() - start) / len(items)


def report_cost(name: str, files: list[bytes]) -> None:
    pictures = [decode(data) for data in files]
    steps: dict[str, tuple[Callable[[Any], object], Sequence[Any]]] = {
        "Pillow's draft": (draft, files),
        "all of it": (extract, files),
        "decode": (decode, files),
        **{each: (load(identify(each)).describe, [[p] for p in pictures]) for each in SETS},
        "thumbnail": (thumbnail, pictures),
        "pHash": (fingerprint, pictures),
    }
    # The best of several turns, which also leaves out loading the kernels.
    best = np.min([[cpu_milliseconds(*step) for step in steps.values()] for _ in range(7)], axis=0)
    times = ", ".join(f"{step} {ms:.2f}" for step, ms in zip(steps, best, strict=True))
    print(f"{name}, CPU-ms a picture: {times}; ratio {best[1] / best[0]:.2f}")


def report_copies(name: str, files: list[bytes]) -> None:
    originals = [decode(data) for data in files]
    rows = np.linspace(0, len(files) - 1, min(COPIED, len(files))).astype(int)
    made = [copies(Image.open(io.BytesIO(files[row])).convert("RGB")) for row in rows]
    edited = {kind: [decode(each[kind]) for each in made] for kind in made[0]}
    for set_name in SETS:
        features, found = load(identify(set_name)), []
        stored = features.describe(originals)
        for kind, pictures in edited.items():
            distances = cdist(features.describe(pictures), stored)
            first = (distances.argmin(axis=1) == rows).mean()
            joined = (distances < features.duplicate_distance) & alike(pictures, originals)
            found.append(
                f"{kind} {first:.1%} first, {joined[range(len(rows)), rows].mean():.1%} joined"
            )
        others = (cdist(stored, stored) < features.duplicate_distance) & alike(originals, originals)
        print(
            f"{name}, {set_name}: {'; '.join(found)}; {np.triu(others, 1).sum()} other pairs joined"
        )


def alike(some: list[Picture], others: list[Picture]) -> Any:
    one, other = (np.array([*map(fingerprint, each)]).view(np.uint64) for each in (some, others))
    return np.bitwise_count(one[:, None] ^ other) <= 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    def read(name: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted((data / name).rglob("*.jpg"))]

    with threadpool_limits(1):
        report_cost("corel1k", read("corel1k")[::5])
        report_cost("camera", read("camera") * 3)
        for name in ("corel1k", "ucmerced", "grocery"):
            report_copies(name, read(name))
        for name, lines in (("full pages", 45), ("three-line pages", 3)):
            report_copies(
                name, [encoded(page(seed, lines), "JPEG", quality=90) for seed in range(50)]
            )


if __name__ == "__main__":
    main()
