"""The `neural` feature set beside the model card's plain transformers recipe.

python -m benchmarks.neural FOLDER              pictures a second, from JPEG bytes to descriptors
python -m benchmarks.neural FOLDER --quality    and the search quality of both, on all of FOLDER
"""

import argparse
import io
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from features.image.decode import decode
from features.registry import DEFAULT_MODEL, identify, load

CORES = len(os.sched_getaffinity(0))
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PLAIN_BATCH = 16


def plain_recipe(name: str = DEFAULT_MODEL) -> Callable[[Sequence[Image.Image]], Any]:
    """Pictures to class tokens, as the model card does it, on every core."""
    processor = AutoImageProcessor.from_pretrained(name)
    model = AutoModel.from_pretrained(name, dtype=torch.float32).to(DEVICE)

    @torch.inference_mode()
    def embed(images: Sequence[Image.Image]) -> Any:
        torch.set_num_threads(CORES)
        inputs = processor(images=list(images), return_tensors="pt").to(DEVICE)
        return model(**inputs).last_hidden_state[:, 0].cpu().numpy()

    return embed


def batches(files: list[bytes], size: int) -> list[list[bytes]]:
    return [files[start : start + size] for start in range(0, len(files), size)]


def contenders(name: str) -> dict[str, Callable[[list[bytes]], Any]]:
    embed, features = plain_recipe(name), load(identify("neural", name))

    def plain(files: list[bytes]) -> Any:
        parts = batches(files, PLAIN_BATCH)
        tokens = np.vstack(
            [embed([Image.open(io.BytesIO(f)).convert("RGB") for f in p]) for p in parts]
        )
        return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)

    def ours(files: list[bytes]) -> Any:
        torch.set_num_threads(1)  # as the feature set left it, before the plain recipe ran
        with ThreadPoolExecutor(CORES) as pool:
            parts = batches(files, features.batch_size)
            return np.vstack(list(pool.map(lambda p: features.describe([*map(decode, p)]), parts)))

    return {"plain recipe": plain, "neural": ours}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="class folders of JPEGs")
    parser.add_argument("--count", type=int, default=96, help="pictures to time")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--quality", action="store_true")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*/*.jpg"))
    paths = paths if arguments.quality else paths[: arguments.count]
    files = [path.read_bytes() for path in paths]
    print(f"{len(files)} pictures, {CORES} cores, {DEVICE}")
    for name, run in contenders(arguments.model).items():
        run(files[:PLAIN_BATCH])
        wall, cpu = time.perf_counter(), time.process_time()
        descriptors = run(files)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(
            f"{name}: {len(files) / wall:.1f} a second, {1000 * cpu / len(files):.1f} CPU-ms each"
        )
        if arguments.quality:
            report_quality(descriptors, [path.parent.name for path in paths])


def report_quality(descriptors: Any, labels: list[str]) -> None:
    from learning.evaluation.protocol import evaluate

    names = [f"neural_{index}" for index in range(descriptors.shape[1])]
    for row in evaluate(descriptors, labels, names, methods=("no-learning", "cfs-em")):
        print(f"  {row.method}: mAP {row.map:.3f}, accuracy {row.accuracy:.3f}")


if __name__ == "__main__":
    main()
