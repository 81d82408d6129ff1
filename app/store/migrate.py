"""Brings a database to this release's schema, safely when several processes start at once."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text
from sqlalchemy.exc import NotSupportedError, ProgrammingError

from app.errors import Conflict, Unavailable
from app.store.database import Database
from app.store.tables import SCHEMA_VERSION, collection

MIGRATIONS = Path(__file__).parents[2] / "migrations"
ADVISORY_LOCK = 0x100CA11C


def migrate(database: Database, features: str) -> None:
    """Create or upgrade the schema. A new collection starts with the feature set `features`."""
    with database.read() as connection:
        if _version(connection) == SCHEMA_VERSION:
            return
    # Alembic is slow to import, and most starts have nothing to upgrade.
    from alembic.command import upgrade
    from alembic.config import Config
    from alembic.util import CommandError

    with _exclusive(database) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            upgrade(config, "head")
        except CommandError as error:
            raise Conflict(
                f"The database has schema {_version(connection)}, from a newer Lookalike: upgrade."
            ) from error
        if not connection.scalar(select(collection.c.uid)):
            revisions = {"revision": 0, "purged_revision": 0, "duplicates_revision": 0}
            connection.execute(
                insert(collection).values(uid=uuid.uuid4().hex, features=features, **revisions)
            )


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    # A schema that lacks the collection's row is not finished.
    version: str | None = connection.scalar(
        text("SELECT version_num FROM alembic_version, collection")
    )
    return version


def _require_pgvector(connection: Connection) -> None:
    try:
        connection.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    except (NotSupportedError, ProgrammingError) as error:
        raise Unavailable(
            f"PostgreSQL says: {str(error.orig).splitlines()[0]}. Install pgvector there, and have "
            "a superuser run CREATE EXTENSION vector in this database."
        ) from error
    version = connection.scalar(text("SELECT extversion FROM pg_extension WHERE extname='vector'"))
    if [int(number) for number in version.split(".")[:2]] < [0, 8]:
        raise Unavailable(f"The database has pgvector {version}; Lookalike needs 0.8 or later.")


@contextmanager
def _exclusive(database: Database) -> Iterator[Connection]:
    """One transaction, schema changes included, that no other migration can overlap."""
    if not database.embedded:
        with database.engine.begin() as connection:
            connection.execute(text("SET LOCAL lock_timeout = 0"))
            connection.execute(text(f"SELECT pg_advisory_xact_lock({ADVISORY_LOCK})"))
            _require_pgvector(connection)
            yield connection
        return
    from filelock import FileLock

    # Switching to WAL does not wait for other connections, hence a lock outside the database.
    with FileLock(f"{database.engine.url.database}.lock"), database.read() as connection:
        connection.detach()
        connection.execute(text("PRAGMA journal_mode=WAL"))
        # Alembic alters a table by dropping it, which would delete its children.
        connection.execute(text("PRAGMA foreign_keys=OFF"))
        connection.execute(text("BEGIN IMMEDIATE"))
        yield connection
        connection.commit()
