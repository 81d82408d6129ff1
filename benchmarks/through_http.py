"""What retraining adds, as a client sees it: python -m benchmarks.through_http FOLDER [FEATURES]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import settings_of
from tests.running import Server

LABELS_PER_CLASS = 10


def before_and_after(folder: Path, features: str, seed: int) -> tuple[float, float]:
    """The mAP of half of each class as queries, with the other half uploaded."""
    random, queries = np.random.default_rng(seed), []
    with TemporaryDirectory() as data_dir:
        settings = settings_of(Path(data_dir)) | {"LOOKALIKE_FEATURES": features}
        with Server(settings) as server:
            for kind in sorted(folder.iterdir()):
                photos = sorted(kind.iterdir())
                kept, asked = np.array_split(random.permutation(len(photos)), 2)
                queries += [photos[n] for n in asked]
                files = [("files", (f"{kind.name}/{n}", photos[n].read_bytes())) for n in kept]
                labels = [kind.name * (n < LABELS_PER_CLASS) for n in range(len(files))]
                server.api.post("/images", files=files, data={"label": labels}).raise_for_status()
            before = _mean_average_precision(server, queries)
            server.finished(server.api.post("/admin/retrain", json={"seed": seed}).json())
            return before, _mean_average_precision(server, queries)


def _mean_average_precision(server: Server, queries: list[Path]) -> float:
    precisions = []
    for photo in queries:
        answer = server.api.post("/search?k=1000", files={"file": photo.read_bytes()}).json()
        same = [each["name"].startswith(f"{photo.parent.name}/") for each in answer["results"]]
        ranks = np.flatnonzero(same) + 1
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    return float(np.mean(precisions))


if __name__ == "__main__":
    folder, features = Path(sys.argv[1]), [*sys.argv[2:], "paper"][0]
    before, after = np.mean([before_and_after(folder, features, seed) for seed in range(5)], axis=0)
    print(f"mAP over 5 seeds: {before:.3f} untrained, {after:.3f} trained")
