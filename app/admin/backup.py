"""Backups: one tar file with a SQLite copy of the database, the uploads and the thumbnails.

The copy is SQLite whatever the server runs on, so a backup restores into either database, and
the migrations bring an old one up to date.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from app.admin.archive import DATABASE, Reader, Writer
from app.collection import Collection
from app.errors import Conflict, Invalid
from app.images.files import digest_of_file
from app.ingest.pipeline import batches
from app.progress import Progress, part, silent
from app.store.blobs import BLOCK, KINDS, Kind, is_whole_jpeg, sync_folder
from app.store.database import OperationalError, chunks
from app.store.dump import blobs_in_dump, dump, dump_damage, find_upload, load_dump, require_empty
from app.store.loose_blobs import note_loose
from app.store.pictures import digest_of, needed_blobs, sweep_blobs
from app.store.scratch import scratch_folder

Blob = tuple[Kind, str]
Content = bytes | IO[bytes] | None

ROUNDS = 20
BATCH = 64  # of blobs, which may each be an open file
# The sweep must leave a restore's blobs alone for as long as it may take.
RESTORE_SECONDS = 7 * 86_400


class Restored(NamedTuple):
    lost_uploads: int
    kept_keys: int  # which the collection had before


def backup(collection: Collection, target: Path, progress: Progress = silent) -> None:
    """Safe while a server runs. Scanned files are not ours to copy: back those up as before."""
    if target.exists():
        raise Conflict(f"{target} exists already: choose another name.")
    with scratch_folder(target.parent) as scratch:
        copy, draft = scratch / DATABASE, scratch / "backup.tar"
        draft.touch(0o600)
        with draft.open("wb", buffering=BLOCK) as file:
            _save(collection, copy, writer := Writer(file), progress)
            writer.finish(copy)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(target)
        sync_folder(target.parent)


def restore(
    collection: Collection, source: Path, progress: Progress = silent, *, skip_damaged: bool = False
) -> Restored:
    """Fill an empty collection from a backup: wholly, or not at all."""
    database = collection.database
    with database.read() as connection:
        require_empty(connection)
    stored: list[Blob] = []
    try:
        with scratch_folder(collection.settings.data_dir) as scratch:
            reader = Reader(source, scratch / DATABASE)
            blobs = reader.blobs(part(progress, 0, 0.6), past_damage=skip_damaged)
            uploads = _unpack(collection, blobs, stored)
            progress(0.6, "Copying the database")
            if damage := dump_damage(reader.database):
                raise reader.refusal(f"its database is damaged ({damage})")
            lost = len(blobs_in_dump(reader.database)["originals"] - uploads)
            if (lost or not reader.thumbnails_whole) and not skip_damaged:
                what = f"{lost} of its uploads are" if lost else "its thumbnails are"
                raise Invalid(
                    f"{source} is damaged: {what} not whole. Nothing was restored. "
                    "Use another backup, or --skip-damaged for all the rest."
                )
            return Restored(lost, load_dump(database, reader.database))
    finally:
        with suppress(OSError, OperationalError):  # they stay noted, for the worker
            for kind in KINDS:
                note_loose(database, kind, [d for k, d in stored if k == kind], grace=0)
            sweep_blobs(database, collection.blobs)


def _save(collection: Collection, copy: Path, writer: Writer, progress: Progress) -> None:
    """Copy the database and archive its blobs; again, if an upload went in the meantime."""
    saved: dict[Kind, set[str]] = {kind: set() for kind in KINDS}

    def archive(needed: dict[Kind, set[str]]) -> None:
        blobs = [(kind, digest) for kind in KINDS for digest in sorted(needed[kind] - saved[kind])]
        progress(0, "Copying pictures")
        for done, ((kind, digest), content) in enumerate(_fetched(collection, blobs), 1):
            if content:
                writer.add(f"{kind}/{digest}", content)
                saved[kind].add(digest)
            if done % BATCH == 0:
                progress(done / len(blobs), "Copying pictures")

    def dump_and_list() -> dict[Kind, set[str]]:
        copy.unlink(missing_ok=True)
        dump(collection.database, copy)
        return blobs_in_dump(copy)

    for _ in range(ROUNDS):
        # Most of the copy's blobs are known before it is made, so both are done at once.
        with ThreadPoolExecutor(1) as beside:
            dumped = beside.submit(dump_and_list)
            with collection.database.read() as connection:
                current = needed_blobs(connection)
            archive(current)
            progress(1, "Copying the database")
        archive(needed := dumped.result())
        if needed["originals"] <= saved["originals"]:
            return
    raise Conflict("Uploads are deleted faster than they can be saved: try at a quieter time.")


def _fetched(collection: Collection, blobs: Sequence[Blob]) -> Iterator[tuple[Blob, Content]]:
    """From a bucket, each batch is read while the caller writes the one before."""
    if not collection.settings.s3_url:  # threads would cost three times as much as the reading
        yield from ((blob, _fetch(collection, blob)) for blob in blobs)
        return
    fetch = partial(collection.wait_for, partial(_fetch, collection))
    ready: Iterable[tuple[Blob, Content]] = ()
    with ThreadPoolExecutor(1) as ahead:
        for batch in chunks(blobs, BATCH):
            coming = ahead.submit(fetch, batch)
            yield from ready
            ready = zip(batch, coming.result(), strict=True)
    yield from ready


def _fetch(collection: Collection, blob: Blob) -> Content:
    """A backup that lacks a whole upload must not pass for a good one. A thumbnail is redrawn."""
    kind, digest = blob
    try:
        if kind == "thumbnails":
            return data if is_whole_jpeg(data := collection.blobs.get(kind, digest)) else None
        if digest_of_file(file := collection.blobs.open(kind, digest)) == digest:
            return file
        file.close()
        fault = "damaged. `lookalike check` lists all such files. Upload it again"
    except FileNotFoundError:
        fault = "missing. Use the server's LOOKALIKE_DATA_DIR and LOOKALIKE_S3_URL"
    with collection.database.read() as connection:
        if kind == "originals" and (image_id := find_upload(connection, digest)):
            raise Conflict(
                f"The uploaded file of image {image_id} is {fault}, or delete that image."
            )
    return None


def _unpack(
    collection: Collection, blobs: Iterable[tuple[Kind, str, bytes]], stored: list[Blob]
) -> set[str]:
    """Store the blobs that are whole, and give the uploads' digests. New ones go into `stored`."""

    def store(blob: tuple[Kind, str, bytes]) -> bool:
        kind, digest, data = blob
        if whole := digest_of(data) == digest if kind == "originals" else is_whole_jpeg(data):
            collection.blobs.put(*blob)
        return whole

    # A collection that moves to another database may share these with the one that it leaves.
    before = {kind: set(collection.blobs.digests(kind)) for kind in KINDS}
    uploads: set[str] = set()
    for batch in batches(blobs, lambda blob: len(blob[2])):
        for kind in KINDS:
            new = [d for k, d, _ in batch if k == kind and d not in before[kind]]
            note_loose(collection.database, kind, new, RESTORE_SECONDS)
            stored += [(kind, digest) for digest in new]
        done = zip(batch, collection.wait_for(store, batch), strict=True)
        uploads |= {digest for (kind, digest, _), whole in done if whole and kind == "originals"}
    return uploads
