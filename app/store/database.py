"""Connections, the one write lock, and the revision through which processes notice changes."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json
from sqlalchemy import URL, LargeBinary, bindparam, create_engine, event, make_url, select, update
from sqlalchemy import Connection as Connection  # all that callers need to know of SQLAlchemy
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import DatabaseError as DatabaseError
from sqlalchemy.exc import OperationalError as OperationalError

from app.errors import Invalid, Unavailable
from app.store.tables import collection

T = TypeVar("T")
SQLITE_PRAGMAS = (
    "foreign_keys=ON",
    "synchronous=FULL",
    "journal_size_limit=67108864",
    "cache_size=-8000",  # in kB: room for the inner pages of a large collection's trees
)
WRITE_TIMEOUT_SECONDS = 120
# A machine that vanishes must neither hang its peer nor keep the write lock for hours.
KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
POSTGRES_SETTINGS = {
    **{f"tcp_{name}": value for name, value in KEEPALIVES.items()},
    "lock_timeout": f"{WRITE_TIMEOUT_SECONDS}s",
    "default_transaction_isolation": "read committed",
    "random_page_cost": 1.1,  # the default, meant for spinning disks, shuns our indexes
    "jit": "off",  # compiling takes longer than any of our queries
}
_GRANT = "Make the role the database's owner, or GRANT it USAGE and CREATE on a schema."
ADVICE = {
    "42501": _GRANT,  # insufficient_privilege
    "3F000": _GRANT,  # invalid_schema_name
    "25006": "Lookalike needs a server that takes writes.",  # read_only_sql_transaction
    "22P05": "Move the collection to a UTF8 database, with `backup` and `restore`.",
}
# Hosted servers keep extensions in a schema of their own.
_FIND_PGVECTOR = """
    SELECT set_config(
        'search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, false
    )
    FROM pg_extension WHERE extname = 'vector' AND current_schema() IS NOT NULL
"""


class Space(NamedTuple):
    """What a search compares: one feature set, seen through one model or none."""

    features: str
    model_id: int | None


class State(NamedTuple):
    uid: str
    revision: int
    purged_revision: int
    duplicates_revision: int
    features: str
    model_id: int | None
    classes_revision: int  # of the last new, renamed or merged class

    @property
    def space(self) -> Space:
        return Space(self.features, self.model_id)


class Database:
    def __init__(self, location: Path | str) -> None:
        url = _parse(location)
        self.embedded = url.get_backend_name() == "sqlite"
        if self.embedded and sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise Unavailable(
                f"Lookalike needs SQLite 3.35 or later; this Python has {sqlite3.sqlite_version}."
            )
        self.engine = create_engine(
            url,
            pool_size=16,
            max_overflow=-1 if self.embedded else 32,
            pool_use_lifo=True,
            pool_pre_ping=not self.embedded,
            hide_parameters=True,
            json_deserializer=from_json,
            connect_args={"timeout": WRITE_TIMEOUT_SECONDS} if self.embedded else _libpq(url),
        )
        configure = _configure_sqlite if self.embedded else _configure_postgres
        event.listen(self.engine, "connect", configure)
        if not self.embedded:
            event.listen(self.engine, "do_execute", _receive_bytes_unencoded)
        event.listen(self.engine, "handle_error", _explain_setup)
        # SQLite's own waiting sleeps and retries, which starves threads under load.
        self._writer = threading.Lock()

    def read(self) -> Connection:
        """A connection on which each statement sees everything committed before it."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, revise: bool = True) -> Iterator[tuple[Connection, State]]:
        """The only open write transaction. `revise=False` is for what no search depends on."""
        with self._writer, self.engine.begin() as connection:
            yield connection, State(*connection.execute(_LOCK, {"step": int(revise)}).one())

    def state(self) -> State:
        with self.read() as connection:
            return read_state(connection)


def read_state(connection: Connection) -> State:
    return State(*connection.execute(_STATE).one())


def is_disconnect(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and (error.connection_invalidated or not error.statement)


def chunks(items: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """Slices of `items`; by default as long as an IN list may be."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _parse(location: Path | str) -> URL:
    if isinstance(location, Path):
        return URL.create("sqlite", database=str(location))
    try:
        url = make_url(location.replace("postgres://", "postgresql://", 1))
        if url.drivername not in ("sqlite", "postgresql", "postgresql+psycopg"):
            raise ValueError(url.drivername)
        url.get_dialect().import_dbapi()
    except (ArgumentError, ValueError):
        raise Invalid("LOOKALIKE_DATABASE_URL is no sqlite:/// or postgresql:// URL.") from None
    except ImportError:
        raise Unavailable("PostgreSQL needs the `postgres` extra, which is missing.") from None
    # Or the rest of the password would be shown as the name of a host that cannot be found.
    if "@" in (url.host or "") or (url.host and "@" in (url.database or "")):
        raise Invalid("In LOOKALIKE_DATABASE_URL, write the password's @ as %40 and its / as %2F.")
    return url


def _libpq(url: URL) -> dict[str, object]:
    defaults = {"connect_timeout": 5, "client_encoding": "utf8", "application_name": "lookalike"}
    return {name: value for name, value in (defaults | KEEPALIVES).items() if name not in url.query}


def _configure_postgres(connection: Any, _: object) -> None:
    connection.execute(";".join(f"SET {k} = '{v}'" for k, v in POSTGRES_SETTINGS.items()))
    connection.execute(_FIND_PGVECTOR)
    connection.commit()


def _receive_bytes_unencoded(cursor: Any, _sql: str, _values: object, context: Any) -> None:
    """As text, PostgreSQL sends vectors and keypoints in hexadecimal."""
    columns = getattr(context.invoked_statement, "selected_columns", ())
    if any(isinstance(column.type, LargeBinary) for column in columns):
        cursor.format = 1  # psycopg.pq.Format.BINARY


def _explain_setup(context: ExceptionContext) -> None:
    """What only the server's administrator can mend is no bug of ours."""
    error = context.original_exception
    if advice := ADVICE.get(getattr(error, "sqlstate", "")):
        raise Unavailable(f"PostgreSQL says: {str(error).splitlines()[0]}. {advice}") from error


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


_STATE = select(collection)
_LOCK = (
    update(collection)
    .values(revision=collection.c.revision + bindparam("step"))
    .returning(*collection.c)
)
