"""Backups: one tar file with a SQLite copy of the database, the uploads and the thumbnails.

The copy is SQLite whatever the server runs on, so a backup restores into either database, and
the migrations bring an old one up to date.
"""

import io
import json
import os
import re
import shutil
import tarfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from sqlalchemy import Connection, Table, delete, exists, insert, select, text, update

from app.collection import Collection
from app.errors import Conflict, Invalid
from app.ingest.pipeline import batches
from app.progress import Progress, silent
from app.store.blobs import Kind
from app.store.copying import copying
from app.store.database import Database, chunks
from app.store.migrate import migrate
from app.store.tables import collection as collection_table
from app.store.tables import graphs, images, jobs, pictures, present, schema

Blob = tuple[Kind, str]

DATABASE = "lookalike.db"
ROUNDS = 20
BLOB = re.compile(r"(originals|thumbnails)/([0-9a-f]{64})")
LAST_ID = {
    "sqlite": "SELECT seq FROM sqlite_sequence WHERE name = :name",
    "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'id'))",
}
SET_LAST_ID = {
    "sqlite": [
        "DELETE FROM sqlite_sequence WHERE name = :name",
        "INSERT INTO sqlite_sequence VALUES (:name, :last)",
    ],
    "postgresql": ["SELECT setval(pg_get_serial_sequence(:name, 'id'), :last)"],
}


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
        _require_empty(connection)
    with TemporaryDirectory(dir=collection.settings.data_dir) as scratch:
        copy = Path(scratch, DATABASE)
        _unpack(collection, source, copy, progress)
        progress(0.6, "Copying the database")
        with (
            _opened(copy) as saved,
            saved.read() as rows,
            collection.database.write() as (connection, _),
        ):
            _require_empty(connection)
            _copy_tables(rows, connection)
            # No index that was built before belongs to what is here now.
            connection.execute(update(collection_table).values(uid=uuid.uuid4().hex))


def _save(collection: Collection, copy: Path, archive: tarfile.TarFile, progress: Progress) -> None:
    """Copy the database and archive its blobs; again, if an upload went in the meantime."""
    saved: set[Blob] = set()
    for _ in range(ROUNDS):
        progress(0, "Copying the database")
        copy.unlink(missing_ok=True)
        _snapshot(collection.database, copy)
        blobs = [blob for blob in _blobs_of(copy) if blob not in saved]
        for step, batch in enumerate(chunks(blobs, 32)):
            progress(0.1 + 0.9 * 32 * step / len(blobs), "Copying pictures")
            saved.update(_add_blobs(collection, archive, batch))
        if all(blob in saved for blob in blobs if blob[0] == "originals"):
            return
    raise Conflict("Uploads are deleted faster than they can be saved: try at a quieter time.")


def _snapshot(database: Database, path: Path) -> None:
    with database.read() as connection:
        if database.embedded:
            connection.execute(text("VACUUM INTO :path"), {"path": str(path)})
            return
        connection.execution_options(isolation_level="REPEATABLE READ")
        with _opened(path) as copy, copy.write() as (target, _):
            _copy_tables(connection, target)


@contextmanager
def _opened(path: Path) -> Iterator[Database]:
    database = Database(path)
    try:
        migrate(database, features="")
        yield database
    finally:
        database.engine.dispose()


def _blobs_of(path: Path) -> list[Blob]:
    uploaded = exists().where(images.c.picture_id == pictures.c.id, images.c.uploaded)
    with _opened(path) as copy, copy.read() as connection:
        rows = connection.execute(select(pictures.c.digest, uploaded)).all()
    originals: list[Blob] = [("originals", digest) for digest, kept in rows if kept]
    return originals + [("thumbnails", digest) for digest, _ in rows]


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
    query = (
        select(images.c.id)
        .join(pictures)
        .where(pictures.c.digest == digest, images.c.uploaded, present)
    )
    with collection.database.read() as connection:
        if image_id := connection.scalar(query):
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


def _require_empty(connection: Connection) -> None:
    if connection.scalar(select(images.c.id).limit(1)):
        raise Conflict("This collection has images already: restore into a new one.")


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in reversed(schema.sorted_tables):
        target.execute(delete(table))
    for table in schema.sorted_tables:
        if table in (jobs, graphs):
            continue
        rows = source.execute(select(table).execution_options(yield_per=5_000))
        if target.dialect.name == "postgresql":
            _load(target, table, rows)
        else:
            for batch in rows.mappings().partitions():
                target.execute(insert(table), list(map(dict, batch)))
    _continue_numbering(source, target)


def _load(target: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    with copying(target, table) as copy:
        for row in rows:
            copy.write_row([json.dumps(v) if isinstance(v, dict | list) else v for v in row])
    # The next table's foreign keys and the first searches are planned from these figures.
    target.execute(text(f"ANALYZE {table.name}"))


def _continue_numbering(source: Connection, target: Connection) -> None:
    """Start new ids above every id that was ever used, also by a row since deleted."""
    for table in schema.sorted_tables:
        if "id" not in table.c:
            continue
        name = {"name": table.name}
        last = source.scalar(text(LAST_ID[source.dialect.name]), name)
        if last:
            for statement in SET_LAST_ID[target.dialect.name]:
                target.execute(text(statement), {**name, "last": last})
