"""Backups: one tar file with a SQLite copy of the database, the uploads and the thumbnails.

The copy is SQLite whatever the server runs on, so a backup restores into either database, and
the migrations bring an old one up to date.
"""

import io
import os
import re
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from app.collection import Collection
from app.errors import Conflict, Invalid
from app.ingest.pipeline import batches
from app.progress import Progress, silent
from app.store.blobs import Kind
from app.store.database import chunks
from app.store.dump import dump, find_upload, load_dump, pictures_in_dump, require_empty

Blob = tuple[Kind, str]

DATABASE = "lookalike.db"
ROUNDS = 20
BLOB = re.compile(r"(originals|thumbnails)/([0-9a-f]{64})")


def backup(collection: Collection, target: Path, progress: Progress = silent) -> None:
    """Safe while a server runs. Scanned files are not ours to copy: back those up as before."""
    if target.exists():
        raise Conflict(f"{target} exists already: choose another name.")
    with TemporaryDirectory(dir=target.parent, prefix=".lookalike-") as scratch:
        copy, partial = Path(scratch, DATABASE), Path(scratch, "backup.tar")
        partial.touch(0o600)
        with partial.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
                _save(collection, copy, archive, progress)
                # Last, so that a backup that was cut short is never taken for a whole one.
                archive.add(copy, DATABASE)
            file.flush()
            os.fsync(file.fileno())
        partial.rename(target)


def restore(collection: Collection, source: Path, progress: Progress = silent) -> None:
    """Fill an empty collection from a backup."""
    with collection.database.read() as connection:
        require_empty(connection)
    with TemporaryDirectory(dir=collection.settings.data_dir) as scratch:
        copy = Path(scratch, DATABASE)
        _unpack(collection, source, copy, progress)
        progress(0.6, "Copying the database")
        load_dump(collection.database, copy)


def _save(collection: Collection, copy: Path, archive: tarfile.TarFile, progress: Progress) -> None:
    """Copy the database and archive its blobs; again, if an upload went in the meantime."""
    saved: set[Blob] = set()
    for _ in range(ROUNDS):
        progress(0, "Copying the database")
        copy.unlink(missing_ok=True)
        dump(collection.database, copy)
        digests = pictures_in_dump(copy)
        blobs: list[Blob] = [("originals", digest) for digest, uploaded in digests if uploaded]
        blobs += [("thumbnails", digest) for digest, _ in digests]
        blobs = [blob for blob in blobs if blob not in saved]
        for step, batch in enumerate(chunks(blobs, 32)):
            progress(0.1 + 0.9 * 32 * step / len(blobs), "Copying pictures")
            saved.update(_add_blobs(collection, archive, batch))
        if all(blob in saved for blob in blobs if blob[0] == "originals"):
            return
    raise Conflict("Uploads are deleted faster than they can be saved: try at a quieter time.")


def _add_blobs(
    collection: Collection, archive: tarfile.TarFile, blobs: Sequence[Blob]
) -> Iterator[Blob]:
    def fetch(blob: Blob) -> bytes | None:
        with suppress(FileNotFoundError):
            return collection.blobs.get(*blob)
        if blob[0] == "originals":  # a thumbnail is drawn again
            _require_deleted(collection, blob[1])
        return None

    for blob, data in zip(blobs, collection.wait_for(fetch, blobs), strict=True):
        if data is not None:
            member = tarfile.TarInfo("/".join(blob))
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
            yield blob
    archive.members.clear()  # type: ignore[attr-defined]  # or it grows with the collection


def _require_deleted(collection: Collection, digest: str) -> None:
    """A backup that lacks an upload must not pass for a whole one."""
    with collection.database.read() as connection:
        if image_id := find_upload(connection, digest):
            raise Conflict(
                f"The uploaded file of image {image_id} is missing. Use the server's "
                "LOOKALIKE_DATA_DIR and LOOKALIKE_S3_URL, or delete that image."
            )


def _unpack(collection: Collection, source: Path, database: Path, progress: Progress) -> None:
    try:
        for batch in batches(_members(source, database, progress), lambda blob: len(blob[2])):
            collection.wait_for(lambda blob: collection.blobs.put(*blob), batch)
    except tarfile.TarError as error:
        raise Invalid(f"{source} is no Lookalike backup, or is cut short: {error}.") from error
    if not database.exists():
        raise Invalid(f"{source} is no Lookalike backup, or is cut short: it holds no database.")


def _members(source: Path, database: Path, progress: Progress) -> Iterator[tuple[Kind, str, bytes]]:
    """The blobs in a backup. Its database is written to `database` on the way."""
    size = source.stat().st_size
    with tarfile.open(source, "r:") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            progress(0.6 * member.offset / size, "Copying pictures")
            content = archive.extractfile(member) if member.isfile() else None
            if content and member.name == DATABASE:
                with database.open("wb") as file:
                    shutil.copyfileobj(content, file)
            elif content and (blob := BLOB.fullmatch(member.name)):
                yield cast(Kind, blob[1]), blob[2], content.read()
