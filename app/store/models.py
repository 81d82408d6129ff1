"""Stored models: their rows, their files, and which of them is active."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from app.errors import Conflict, NotFound
from app.store.classes import read_classes
from app.store.database import Database, Space, State
from app.store.images import AnyRow
from app.store.tables import collection, descriptors, models, posteriors, predictions
from learning.model_header import UnreadableModel, check_model_file

if TYPE_CHECKING:
    from learning.model import Model

T = TypeVar("T")
FALLBACK = "Searches go by appearance until you train again."
_SUMMARY = select(
    *models.c["id", "method", "seed", "features", "created_at", "objection", "report"]
)
_NEWEST = select(models.c.id).order_by(models.c.id.desc()).limit(bindparam("limit"))
_LATEST = _SUMMARY.where(models.c.id.in_(_NEWEST) | (models.c.id == bindparam("active"))).order_by(
    models.c.id.desc()
)


def load_model(database: Database, state: State, model_id: int) -> "Model":
    """The model, with the classes as they are merged today. Raises Conflict if unreadable."""
    merged = tuple(read_classes(database, state).merged_into.items())
    return _load(database, state.uid, model_id, merged)


def active_model(database: Database, state: State) -> tuple["Model | None", str | None]:
    """The model that searches use, and a warning if the active one cannot be read."""
    try:
        return (load_model(database, state, state.model_id) if state.model_id else None), None
    except Conflict as error:
        return None, f"{error} {FALLBACK}"


@lru_cache(maxsize=2)
def model_warning(database: Database, uid: str, model_id: int | None) -> str | None:
    """The same warning from the file's checksums and format, without the slow imports."""
    try:
        if model_id:
            _read(database, model_id, check_model_file)
    except Conflict as error:
        return f"{error} {FALLBACK}"
    return None


def usable_space(database: Database, state: State) -> Space:
    return state.space if active_model(database, state)[0] else Space(state.features, None)


def insert_model(connection: Connection, **columns: Any) -> int:
    row = {"created_at": time.time(), "used_revision": 0, "encoded_through": 0, **columns}
    return int(connection.execute(insert(models).returning(models.c.id), row).scalar_one())


def read_model_row(connection: Connection, model_id: int) -> AnyRow:
    query = _SUMMARY.add_columns(models.c.layout).where(models.c.id == model_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f"There is no model with the id {model_id}.")
    return row


def latest_model_rows(connection: Connection, state: State, limit: int) -> Sequence[AnyRow]:
    """The latest models, and the active one however old."""
    return connection.execute(_LATEST, {"limit": limit, "active": state.model_id}).all()


def mark_used(connection: Connection, state: State, model_id: int | None) -> None:
    used = update(models).where(models.c.id == model_id)
    connection.execute(used.values(used_revision=state.revision))


def set_space(connection: Connection, space: Space) -> None:
    connection.execute(update(collection).values(space._asdict()))


def ready_spaces(connection: Connection) -> list[Space]:
    """Of the models that have guesses, the most recently used first."""
    ready = select(models.c.features, models.c.id).where(models.c.encoded_through > 0)
    return [Space(*r) for r in connection.execute(ready.order_by(models.c.used_revision.desc()))]


def drop_guesses(connection: Connection, model_ids: Sequence[int | None]) -> None:
    for table in (posteriors, predictions):
        connection.execute(delete(table).where(table.c.model_id.in_(model_ids)))
    connection.execute(update(models).where(models.c.id.in_(model_ids)).values(encoded_through=0))


def drop_descriptors(database: Database, features: str) -> None:
    """Of a version that can never be used again, in transactions that let other writers in."""
    some = select(descriptors.c.id).where(descriptors.c.features == features).limit(5_000)
    dropped = 1
    while dropped:
        with database.write(revise=False) as (connection, _):
            removal = delete(descriptors).where(descriptors.c.id.in_(some.correlate(None)))
            dropped = connection.execute(removal).rowcount


def model_classes(connection: Connection) -> list[list[int]]:
    """The class ids of each stored model."""
    return [report["classes"] for report in connection.scalars(select(models.c.report))]


@lru_cache(maxsize=4)
def _load(
    database: Database, uid: str, model_id: int, merged: tuple[tuple[int, int], ...]
) -> "Model":
    from learning import model_file  # slow to import

    return _read(database, model_id, model_file.load_model).with_merged(dict(merged))


def _read(database: Database, model_id: int, parse: Callable[[bytes], T]) -> T:
    with database.read() as connection:
        data = connection.execute(select(models.c.data).where(models.c.id == model_id)).scalar_one()
    try:
        return parse(data)
    except UnreadableModel as error:
        raise Conflict(f"Model {model_id} cannot be read: {error}.") from error
