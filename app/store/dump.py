"""Copying a whole database to a SQLite file and back, whichever database it is."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, delete, exists, insert, select, text, update

from app.errors import Conflict
from app.store.copying import copying
from app.store.database import Database
from app.store.loose_blobs import loose_blobs
from app.store.migrate import migrate
from app.store.schema import schema
from app.store.tables import collection, graphs, images, jobs, pictures, present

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
            return
        connection.execution_options(isolation_level="REPEATABLE READ")
        with _opened(path) as copy, copy.write() as (target, _):
            _copy_tables(connection, target)


def load_dump(database: Database, path: Path) -> None:
    """Fill an empty database. A dump of an older schema is migrated first."""
    with _opened(path) as saved, saved.read() as rows, database.write() as (connection, _):
        require_empty(connection)
        _copy_tables(rows, connection)
        # No index that was built before belongs to what is here now.
        connection.execute(update(collection).values(uid=uuid.uuid4().hex))


def pictures_in_dump(path: Path) -> Sequence[tuple[str, bool]]:
    """Each picture's digest, and whether it was uploaded."""
    uploaded = exists().where(images.c.picture_id == pictures.c.id, images.c.uploaded)
    with _opened(path) as copy, copy.read() as connection:
        return connection.execute(select(pictures.c.digest, uploaded)).tuples().all()


def find_upload(connection: Connection, digest: str) -> int | None:
    query = select(images.c.id).join(pictures).where(images.c.uploaded, present)
    return connection.scalars(query.where(pictures.c.digest == digest)).first()


def require_empty(connection: Connection) -> None:
    if connection.scalar(select(images.c.id).limit(1)):
        raise Conflict("This collection has images already: restore into a new one.")


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in reversed(schema.sorted_tables):
        target.execute(delete(table))
    for table in schema.sorted_tables:
        if table in (jobs, graphs, loose_blobs):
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
