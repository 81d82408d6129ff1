"""The index's recall against exact scores: python -m benchmarks.recall PHOTOS WORK [--size N]

A fifth as many near-identical frames are added to the collection. With --postgres URL, it is then
restored into that empty database, and measured there too.
"""

import argparse
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from app.collection import Collection
from app.index.filter_cache import matching_ids
from app.search.retrieval import ranked
from app.settings import Settings
from app.store.filters import Filter
from app.store.models import load_model
from app.store.vectors import joined, stream_points
from benchmarks import large
from benchmarks.postgres import move
from features.image.decode import decode
from features.registry import load
from learning.retrieval.ranking import Points, score

QUERIES = 100
FILTERS = {
    "none": Filter(),
    "10% at random": Filter.parse(where=["price<100"]),
    "the photos of some classes": Filter.parse(where=["product<1500"]),
    "the photos of other classes": Filter.parse(where=["product>9000"]),
    "half at random": Filter.parse(where=["price<500"]),
}


def add_frames(collection: Collection, work: Path, size: int) -> None:
    """A fixed camera: one picture's descriptor, with a thousandth of another's mixed in."""
    crops, random = dict(np.load(work / "crops/described.npz")), np.random.default_rng(0)
    vectors, count = crops["vectors"], size // 5
    sources = np.full(count, len(vectors) // 2)
    noise = sum(
        vectors[random.integers(len(vectors), size=count)] * sign for sign in (1, -1, 1, -1)
    )
    frames = {name: crops[name][sources] for name in ("prints", "keypoints")}
    frames["vectors"] = vectors[sources] + 0.002 * noise
    numbers = size + np.arange(count)
    large._load(
        collection, work / "crops", crops, numbers=numbers, sources=sources, **frames, labelled=0
    )


def measure(collection: Collection, photos: np.ndarray) -> None:
    database = collection.database
    state = database.state()
    clock = time.process_time if database.embedded else time.perf_counter
    with database.read() as connection:
        view = collection.index.view(connection)
        ids = matching_ids(connection, state, Filter())
        stored = joined(list(stream_points(database, state.space, ids)))
        cases = [(f"photos, filter: {name}", photos, each) for name, each in FILTERS.items()]
        cases.append(("frames", stored.points.descriptors[-2_000::50], Filter()))
        for model in (None, load_model(database, state, state.model_id)):
            for name, vectors, wanted in cases:
                among = stored.take(ids.searchsorted(matching_ids(connection, state, wanted)))
                among = among if model else among.without_posteriors()
                recalls, times = [], []
                for vector in vectors[:, None]:
                    query = Points(vector, model.encode(vector) if model else vector[:, :0])
                    start = clock()
                    hits = ranked(connection, view, model, query, query.take(slice(0)), wanted)
                    found = [hit.id for hit in islice(hits, 20)]
                    times.append(1000 * (clock() - start))
                    best = np.lexsort((among.ids, -score(model, query, among.points)))[:20]
                    recalls.append(np.isin(among.ids[best], found).mean())
                cells = ("trained" if model else "untrained", name, f"{np.mean(recalls):.3f}")
                print(*cells, f"{np.median(times):.2f} ms", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--size", type=int, default=60_000)
    parser.add_argument("--postgres")
    given = parser.parse_args()
    folder = given.work.resolve() / f"{given.size}-frames"
    new = not (folder / "built").exists()
    large.build_collection(folder, given.photos, given.size)
    held_out = large.split_photos(given.photos)[1]
    chosen = (held_out[n] for n in np.linspace(0, len(held_out) - 1, QUERIES, dtype=int))
    photos = load(large.FEATURES).describe([decode(path.read_bytes()) for path in chosen])
    places = [Settings(data_dir=folder, exact_limit=1)]
    if given.postgres:
        places.append(Settings(data_dir=given.work / "postgres", database_url=given.postgres))
    for settings in places:
        with closing(Collection(settings)) as collection:
            if settings.database_url:
                move(folder, collection)
            elif new:
                add_frames(collection, given.work, given.size)
            collection.index.refresh()
            print(collection.database.engine.name)
            measure(collection, photos)


if __name__ == "__main__":
    main()
