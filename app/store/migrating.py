"""Brings a database to this release's schema, safely when several processes start at once."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text

from app.errors import Conflict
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
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


@contextmanager
def _exclusive(database: Database) -> Iterator[Connection]:
    """One transaction, schema changes included, that no other migration can overlap."""
    if not database.embedded:
        with database.engine.begin() as connection:
            connection.execute(text(f"SELECT pg_advisory_xact_lock({ADVISORY_LOCK})"))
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
