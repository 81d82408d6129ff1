"""What a picture costs beside decoding it alone.

python -m benchmarks.features DATA      DATA holds corel1k/ and camera/
"""

import argparse
import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from features.image.decode import decode
from features.image.thumbnail import thumbnail
from features.phash import fingerprint
from features.registry import identify, load

SETS = ("classic", "paper")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    def read(name: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted((data / name).rglob("*.jpg"))]

    with threadpool_limits(1):
        report_cost("corel1k", read("corel1k")[::5])
        report_cost("camera", read("camera") * 3)


if __name__ == "__main__":
    main()
