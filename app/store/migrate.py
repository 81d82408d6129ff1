"""Brings a database to this release's schema, safely when several processes start at once."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text
from sqlalchemy.exc import NotSupportedError, ProgrammingError

from app.errors import Conflict, NotFound, Unavailable
from app.store.database import Database
from app.store.tables import SCHEMA_VERSION, collection, schema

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
        if not _is_ours(connection):
            _require_room(connection)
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


def require_collection(database: Database) -> None:
    url = database.engine.url
    # Connecting to SQLite would make its file.
    if not database.embedded or Path(url.database or "").is_file():
        with database.read() as connection:
            if _version(connection):
                return
    place = url.database if database.embedded else f"the database {url.database}"
    raise NotFound(
        f"There is no collection in {place}. Check LOOKALIKE_DATA_DIR and LOOKALIKE_DATABASE_URL, "
        "or start one with `lookalike add` or `lookalike serve`."
    )


def _is_ours(connection: Connection) -> bool:
    """Other applications have an `alembic_version` too, and some a `collection`."""
    if not inspect(connection).has_table("collection"):
        return False
    return "purged_revision" in connection.execute(text("SELECT * FROM collection LIMIT 0")).keys()  # noqa: SIM118


def _require_room(connection: Connection) -> None:
    """Refuse a database in which a new collection would not work, or would do harm."""
    inspector = inspect(connection)
    tables = inspector.get_table_names(inspector.default_schema_name)
    if taken := {"alembic_version", *schema.tables}.intersection(tables):
        raise Conflict(
            f"The database has another application's table {min(taken)}: give Lookalike a "
            "database or a schema of its own."
        )
    if connection.dialect.name == "sqlite":
        return
    if (encoding := connection.scalar(text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
        raise Unavailable(
            f"The database's encoding is {encoding}, which cannot hold every name. Make one with "
            "CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0."
        )
    # Or Alembic would take that of a schema later in the search path.
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))


def _version(connection: Connection) -> str | None:
    if not _is_ours(connection):
        return None
    # A schema that lacks the collection's row is not finished.
    version: str | None = connection.scalar(
        text("SELECT version_num FROM alembic_version, collection")
    )
    return version


def _require_pgvector(connection: Connection) -> None:
    try:
        connection.execute(text("CREATE EXTENSION IF NOT EXISTS vector"))
    except (NotSupportedError, ProgrammingError, Unavailable) as error:
        raise Unavailable(
            f"PostgreSQL says: {str(error.__cause__).splitlines()[0]}. Install pgvector there, "
            "and have a superuser run CREATE EXTENSION vector in this database."
        ) from error
    version = connection.scalar(text("SELECT extversion FROM pg_extension WHERE extname='vector'"))
    if [int(number) for number in version.split(".")[:2]] < [0, 8]:
        raise Unavailable(f"The database has pgvector {version}; Lookalike needs 0.8 or later.")
    if not connection.scalar(text("SELECT to_regtype('halfvec')")):
        raise Unavailable(
            "This role may not use pgvector's schema, or has no schema of its own: "
            "have the owner run GRANT USAGE ON SCHEMA ... TO it."
        )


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
