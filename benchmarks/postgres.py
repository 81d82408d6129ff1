"""Searches on PostgreSQL with pgvector, beside the embedded index on the same collection.

    python -m benchmarks.postgres PHOTOS WORK BIN [--size 200000]

BIN is the folder with PostgreSQL's programs. Both collections stay in WORK for the next run.
"""

import argparse
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sqlalchemy import func, select, text

from app.admin.backup import backup, restore
from app.collection import Collection
from app.index.filter_cache import matching_ids
from app.search.query import Query, search
from app.settings import Settings
from app.store.database import read_state
from app.store.filters import EVERYTHING, Filter
from app.store.models import load_model
from app.store.tables import present
from app.store.vectors import select_ids, stream_points
from benchmarks.growth import print_table, time_requests
from benchmarks.large import build_collection, split_photos
from benchmarks.measuring import milliseconds, seconds, settings_of
from features.image.decode import decode
from features.registry import load
from learning.retrieval.ranking import Points, compare, final_scores
from tests.servers import Postgres

QUERIES = 100
# As in compose.yaml, but for the build's parallel workers.
CONFIGURATION = {"shared_buffers": "512MB", "max_wal_size": "4GB"}


def cheaper_than(price: int) -> Filter:
    return Filter.parse(where=[f"price<{price}"])


CASES: dict[str, dict[str, Any]] = {
    "trained": {},
    "by appearance": {"mode": "appearance"},
    "k = 1,000": {"k": 1_000},
    "0.1% filter, k = 1,000": {"filter": cheaper_than(1), "k": 1_000},
    "1% filter": {"filter": cheaper_than(10)},
    "10% filter": {"filter": cheaper_than(100)},
    "50% filter": {"filter": cheaper_than(500)},
}


def move(source: Path, target: Collection) -> None:
    """Through a backup, without the thumbnails, which are in another data folder."""
    folder = target.settings.data_dir
    archive, url = folder / "backup.tar", f"sqlite:///{source}/lookalike.db"
    archive.unlink(missing_ok=True)
    with closing(Collection(Settings(data_dir=folder, database_url=url))) as embedded:
        backup(embedded, archive)
    print(f"Restoring took {seconds(restore, target, archive):.0f} s.")
    archive.unlink()


def compare_all(collection: Collection, photos: list[bytes]) -> tuple[Any, dict[str, Any]]:
    """All images' ids, and in each mode their distances from each photo."""
    database = collection.database
    space = database.state().space
    model = load_model(database, database.state(), space.model_id)
    vectors = load(space.features).describe(list(map(decode, photos)))
    queries = [Points(each[None], model.encode(each[None])) for each in vectors]
    plain = [query._replace(posteriors=query.posteriors[:, :0]) for query in queries]
    with database.read() as connection:
        ids = select_ids(connection, present)
    compared: dict[str, list[Any]] = {"auto": [], "appearance": []}
    for part in stream_points(database, space, ids):
        compared["auto"].append([compare(model, query, part.points) for query in queries])
        compared["appearance"].append([compare(None, query, part.points) for query in plain])
    return ids, {mode: np.concatenate(parts, axis=2) for mode, parts in compared.items()}


def found(collection: Collection, options: dict[str, Any], photo: bytes) -> list[int]:
    query = Query(lambda: photo, match=False, **options)
    return [each.id for each in search(collection, query).results]


def measure(
    collection: Collection, options: dict[str, Any], photos: list[bytes], truth: Any
) -> tuple[str, ...]:
    """The fewest results, recall@20, and the median time and mean processor time in ms."""
    with collection.database.read() as connection:
        own = collection.database.embedded
        pids = [] if own else [connection.scalar(select(func.pg_backend_pid()))]

    def spent() -> float:
        return time.process_time() + sum(sum(psutil.Process(p).cpu_times()[:2]) for p in pids)

    # The pool hands out the same connection again. This also caches the filter's matches.
    found(collection, options, photos[-1])
    answers, before = [], spent()
    times = milliseconds(lambda photo: answers.append(found(collection, options, photo)), photos)
    processor = 1000 * (spent() - before) / len(photos)
    recall = np.mean([np.isin(best, got[:20]) for best, got in zip(truth, answers, strict=True)])
    return (
        str(min(map(len, answers))),
        f"{recall:.3f}",
        f"{np.median(times):.1f}",
        f"{processor:.1f}",
    )


def side_by_side(embedded: Collection, postgres: Collection, photos: list[bytes]) -> Iterator[str]:
    ids, compared = compare_all(embedded, photos)
    yield "Each cell gives PostgreSQL / embedded.\n"
    yield "| Search | Matching | Fewest results | Recall@20 | Median, ms | Processor, ms |"
    yield "| --- " * 6 + "|"
    for name, options in CASES.items():
        with embedded.database.read() as connection:
            among = matching_ids(
                connection, read_state(connection), options.get("filter", EVERYTHING)
            )
        matching = compared[options.get("mode", "auto")][..., ids.searchsorted(among)]
        rows = np.array([final_scores(each) for each in matching])
        truth = among[np.argsort(-rows, axis=1)[:, :20]]
        both = [measure(each, options, photos, truth) for each in (postgres, embedded)]
        cells = map(" / ".join, zip(*both, strict=True))
        yield f"| {name} | {len(among):,} | {' | '.join(cells)} |"


def print_sizes(collection: Collection) -> None:
    query = text(
        "SELECT relname, pg_table_size(oid) / 1e6, pg_indexes_size(oid) / 1e6 FROM pg_class "
        "WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND reltuples > 1000"
    )
    with collection.database.read() as connection:
        for name, rows, indexes in connection.execute(query):
            print(f"{name}: {rows:.0f} MB, and {indexes:.0f} MB of indexes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "work", "bin"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--size", type=int, default=200_000)
    given = parser.parse_args()
    source, home = given.work / str(given.size), given.work / f"{given.size}-postgres"
    build_collection(source, given.photos, given.size)
    held_out = split_photos(given.photos)[1]
    photos = [
        held_out[n].read_bytes() for n in np.linspace(0, len(held_out) - 1, QUERIES, dtype=int)
    ]
    with (
        Postgres(given.bin, home, **CONFIGURATION) as server,
        closing(Collection(Settings(data_dir=source))) as embedded,
        closing(Collection(Settings(data_dir=home / "own", database_url=server.url))) as postgres,
    ):
        if postgres.database.state().model_id is None:
            move(source, postgres)
            thumbnails = source / "thumbnails", home / "own/thumbnails"
            shutil.copytree(*thumbnails, copy_function=os.link, dirs_exist_ok=True)
        print(f"Bringing the index up to date took {seconds(postgres.index.refresh):.0f} s.")
        print_sizes(postgres)
        for line in side_by_side(embedded, postgres, photos):
            print(line, flush=True)
        on_postgres = settings_of(home / "own") | {"LOOKALIKE_DATABASE_URL": server.url}
        places = {"PostgreSQL": on_postgres, "Embedded": settings_of(source)}
        print_table({name: dict(time_requests(each, held_out[0])) for name, each in places.items()})


if __name__ == "__main__":
    main()
