"""Giving keypoints to the pictures that an earlier release stored."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from app.collection import Collection
from app.ingest.backfill import Backfill, backfill
from app.ingest.extract import extract_all
from app.ingest.pipeline import BATCH_FILES
from app.progress import Progress, part, silent
from app.store.backfill import images_lacking
from app.store.database import chunks
from app.store.guesses import encode_rest
from app.store.keypoints import AWAITS_KEYPOINTS, count_awaiting, insert_keypoints, picture_ids_of
from app.store.listings import read_sources
from app.store.loose_blobs import note_loose
from app.store.mending import read_facts, replace_facts
from app.store.pictures import insert_descriptors
from features.local.canvas import Pixels
from features.local.keypoints import extract_keypoints

STAGE = "Finding keypoints"
MAX_ASPECT = 4  # a longer picture's thumbnail was a sliver


@dataclass
class Filled:
    filled: int
    waiting: int
    reason: str | None = None  # why the first of those has to wait


def fill_keypoints(collection: Collection, progress: Progress = silent) -> Filled:
    """A JPEG's thumbnail is as good as its file, and is read far sooner, also with the drive away.

    Other formats are decoded again, and mended where the earlier release misread them.
    """
    if not (before := _awaiting(collection)):
        return Filled(0, 0)
    _from_thumbnails(collection, part(progress, 0, 0.6))
    task = Backfill(STAGE, AWAITS_KEYPOINTS, partial(_from_files, collection))
    problems = backfill(collection, task, part(progress, 0.6, 1))
    collection.keypoints.refresh()
    waiting = _awaiting(collection)
    return Filled(max(before - waiting, 0), waiting, problems[0].reason if problems else None)


def _awaiting(collection: Collection) -> int:
    with collection.database.read() as connection:
        return count_awaiting(connection)


def _from_thumbnails(collection: Collection, progress: Progress) -> None:
    def extract(digest: str) -> bytes | None:
        with suppress(FileNotFoundError):
            pixels = Pixels.of_thumbnail(collection.blobs.get("thumbnails", digest))
            if pixels and min(pixels.extent) >= 1 / MAX_ASPECT:
                return extract_keypoints(pixels.grey)
        return None

    with collection.database.read() as connection:
        ids = images_lacking(connection, AWAITS_KEYPOINTS).tolist()
    for step, chunk in enumerate(chunks(ids, BATCH_FILES)):
        progress(step * BATCH_FILES / len(ids), STAGE)
        with collection.database.read() as connection:
            sources = read_sources(connection, chunk).values()
        if digests := list({each.digest for each in sources if each.media_type == "image/jpeg"}):
            found = dict(zip(digests, collection.wait_for(extract, digests), strict=True))
            with collection.database.write() as (connection, state):
                known = picture_ids_of(connection, digests).items()
                drawn = {i: data for d, i in known if (data := found[d]) is not None}
                insert_keypoints(connection, state, drawn)


def _from_files(collection: Collection, files: Mapping[str, bytes]) -> Mapping[str, str]:
    if not files:
        return {}
    database = collection.database
    pictures, failures = extract_all(collection, features := database.state().features, files)
    note_loose(database, "thumbnails", pictures)
    collection.wait_for(
        lambda digest: collection.blobs.put("thumbnails", digest, pictures[digest].thumbnail),
        list(pictures),
    )
    with database.write() as (connection, state):
        if state.features == features:
            ids, stored = (
                picture_ids_of(connection, [*pictures]),
                read_facts(connection, [*pictures]),
            )
            if wrong := {d: pictures[d] for d in ids if pictures[d].facts != stored[d]}:
                replace_facts(connection, state, {ids[d]: each.facts for d, each in wrong.items()})
                insert_descriptors(
                    connection, features, {d: e.descriptor for d, e in wrong.items()}
                )
                encode_rest(database, connection, state)
            insert_keypoints(connection, state, {ids[d]: pictures[d].keypoints for d in ids})
            return failures
    return _from_files(collection, files)  # the features changed meanwhile
