"""Computing from the stored files what the store lacks. It resumes wherever it was stopped."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from app.collection import Collection
from app.errors import Conflict
from app.images.files import read_original
from app.ingest.pipeline import batches
from app.ingest.scan.roots import list_roots
from app.ingest.scan.run import scan
from app.ingest.scan.walk import inside
from app.progress import Progress
from app.store.backfill import Lack, images_lacking
from app.store.database import chunks
from app.store.listings import Source, read_sources


class Backfill(NamedTuple):
    stage: str
    lack: Lack
    # Computes and stores it for files by digest, and says why some gave nothing.
    fill: Callable[[Mapping[str, bytes]], Mapping[str, str]]


class Problem(NamedTuple):
    source: Source
    reason: str


def backfill(
    collection: Collection, task: Backfill, progress: Progress, since: int = 0
) -> list[Problem]:
    """Gives the pictures that cannot be had. Where files have moved or changed, it scans first."""
    if not (problems := _fill_all(collection, task, progress, since)):
        return []
    for root in list_roots(collection):
        if any(source.path and inside(source.path, root.path) for source, _ in problems):
            with suppress(Conflict):  # the drive is away
                scan(collection, root.path, trusted=False, progress=progress)
    return _fill_all(collection, task, progress, since)


def _fill_all(
    collection: Collection, task: Backfill, progress: Progress, since: int
) -> list[Problem]:
    with collection.database.read() as connection:
        ids = images_lacking(connection, task.lack, since).tolist()
    problems: dict[str, Problem] = {}
    filled: set[str] = set()
    for step, chunk in enumerate(chunks(ids, 10_000)):
        copies = defaultdict(list)
        with collection.database.read() as connection:
            for _, source in sorted(read_sources(connection, chunk).items()):
                if source.digest not in filled:
                    copies[source.digest].append(source)
        done = step * 10_000
        for batch in batches(copies.values(), lambda sources: sources[0].size):
            progress(done / len(ids), task.stage)
            failed = _fill(collection, task, batch)
            filled |= {sources[0].digest for sources in batch} - set(failed)
            problems |= failed
            done += len(batch)
    return [problem for digest, problem in problems.items() if digest not in filled]


def _fill(collection: Collection, task: Backfill, batch: list[list[Source]]) -> dict[str, Problem]:
    files: dict[str, bytes] = {}
    problems: dict[str, Problem] = {}

    def read_any(copies: list[Source]) -> None:
        for source in copies:
            try:
                files[source.digest] = read_original(collection, source)
                problems.pop(source.digest, None)
                return
            except Conflict as error:
                problems[source.digest] = Problem(source, str(error))

    collection.wait_for(read_any, batch)
    sources = {copies[0].digest: copies[0] for copies in batch}
    for digest, reason in task.fill(files).items():
        problems[digest] = Problem(sources[digest], f"{sources[digest].name}: {reason}.")
    return problems
