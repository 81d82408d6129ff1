"""Copying a whole database to a SQLite file and back, whichever database it is."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, delete, insert, select, text, update

from app.errors import Conflict, NotFound
from app.store.blobs import Kind
from app.store.copying import copying
from app.store.database import Database, DatabaseError, read_state
from app.store.integrity import database_damage, ever_held_images
from app.store.loose_blobs import loose_blobs
from app.store.migrate import migrate, require_collection
from app.store.pictures import needed_blobs
from app.store.schema import schema
from app.store.tables import (
    api_keys,
    blob_leases,
    collection,
    graphs,
    images,
    jobs,
    pictures,
    present,
)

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


def dump(database: Database, path: Path) -> None:
    with database.read() as connection:
        if database.embedded:
            connection.execute(text("VACUUM INTO :path"), {"path": str(path)})
            _purge_words(path)
            return
        connection.execution_options(isolation_level="REPEATABLE READ")
        with _opened(path) as copy, copy.write() as (target, _):
            _copy_tables(connection, target)


def load_dump(database: Database, path: Path) -> int:
    """Fill an empty database, migrating an older dump first. Gives the number of keys it kept."""
    with _opened(path) as saved, saved.read() as rows, database.write() as (connection, before):
        require_empty(connection)
        own_keys = connection.execute(select(api_keys).order_by(api_keys.c.id)).mappings().all()
        _copy_tables(rows, connection)
        restored = set(connection.scalars(select(api_keys.c.digest)))
        kept = [key for key in own_keys if key["digest"] not in restored]
        for key in kept:
            connection.execute(insert(api_keys), {k: v for k, v in key.items() if k != "id"})
        # Nothing that a running process has cached or prepared belongs to what is here now.
        revision = max(before.revision, read_state(connection).revision) + 1
        renewed = {"uid": uuid.uuid4().hex, "revision": revision, "purged_revision": revision}
        connection.execute(update(collection).values(renewed))
    return len(kept)


def dump_damage(path: Path) -> str | None:
    database = Database(path)
    try:
        require_collection(database)
        return database_damage(database)
    except (DatabaseError, NotFound):
        return "it holds no collection that can be read"
    finally:
        database.engine.dispose()


def blobs_in_dump(path: Path) -> dict[Kind, set[str]]:
    with _opened(path) as copy, copy.read() as connection:
        return needed_blobs(connection)


def find_upload(connection: Connection, digest: str) -> int | None:
    query = select(images.c.id).join(pictures).where(images.c.uploaded, present)
    return connection.scalars(query.where(pictures.c.digest == digest)).first()


def require_empty(connection: Connection) -> None:
    if ever_held_images(connection):
        raise Conflict("This collection has images already: restore into a new one.")


def _purge_words(path: Path) -> None:
    """The full-text index keeps deleted images' words until its segments are merged."""
    with _opened(path) as copy, copy.write(revise=False) as (connection, _):
        connection.execute(text("PRAGMA secure_delete=ON"))
        connection.execute(text("INSERT INTO documents_fts(documents_fts) VALUES ('optimize')"))


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in reversed(schema.sorted_tables):
        if table is not loose_blobs:  # which is about the target's own blobs
            target.execute(delete(table))
    for table in schema.sorted_tables:
        if table in (jobs, graphs, loose_blobs, blob_leases):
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


@contextmanager
def _opened(path: Path) -> Iterator[Database]:
    database = Database(path)
    try:
        migrate(database, features="")
        yield database
    finally:
        database.engine.dispose()
