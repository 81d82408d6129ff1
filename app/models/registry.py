"""Model versions: listing them, and switching searches from one to another."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from app.collection import Collection
from app.errors import Conflict, NotFound
from app.images.queries import Image, read_images
from app.progress import Progress, silent
from app.store.database import Space, State, read_state
from app.store.models import encode_rest
from app.store.tables import collection as collection_table
from app.store.tables import guesses, models

# Besides the active model, how many of the latest keep their vectors, for an instant rollback.
KEPT_READY = 2


@dataclass
class Version:
    id: int
    active: bool
    method: str
    seed: int
    features: str
    created_at: datetime
    objection: str | None  # why training did not activate it
    classes: list[str]
    labelled: int
    unlabelled: int
    scores: dict[str, dict[str, float | None] | None]
    formulas: list[str]


@dataclass
class VersionDetail(Version):
    confusion: list[list[int]]
    rounds: list[dict[str, Any]]
    operators: list[dict[str, Any]]


@dataclass
class MapImage(Image):
    x: float
    y: float


_SUMMARY = select(
    *models.c["id", "method", "seed", "features", "created_at", "objection", "report"]
)


def list_versions(collection: Collection, limit: int = 50) -> list[Version]:
    """The latest models, and the active one however old."""
    with collection.database.read() as connection:
        state = read_state(connection)
        latest = select(models.c.id).order_by(models.c.id.desc()).limit(limit)
        shown = models.c.id.in_(latest) | (models.c.id == state.model_id)
        rows = connection.execute(_SUMMARY.where(shown).order_by(models.c.id.desc()))
        return [Version(**_fields(row, state)) for row in rows]


def get_version(collection: Collection, model_id: int) -> VersionDetail:
    with collection.database.read() as connection:
        row = _require(connection, model_id)
        details = {name: row.report[name] for name in ("confusion", "rounds", "operators")}
        return VersionDetail(**_fields(row, read_state(connection)), **details)


def get_map(collection: Collection, model_id: int) -> list[MapImage]:
    with collection.database.read() as connection:
        layout = _require(connection, model_id).layout
        found = read_images(collection, connection, read_state(connection), [i for i, *_ in layout])
    return [MapImage(**vars(found[i]), x=x, y=y) for i, x, y in layout if i in found]


def activate(collection: Collection, model_id: int | None, progress: Progress = silent) -> None:
    """Search with this model from now on; with None, by appearance alone."""
    with collection.database.read() as connection:
        features = read_state(connection).features
        if model_id is not None and (needed := _require(connection, model_id).features) != features:
            raise Conflict(f"Model {model_id} needs the features {needed}; these are {features}.")
    space = Space(features, model_id)
    prepare(collection, space, progress, collection.database.state())
    progress(1, "Activating")
    with collection.database.write() as (connection, state):
        if state.features != features:
            raise Conflict(f"The features changed to {state.features} meanwhile: train again.")
        switch(collection, connection, space)
    tidy(collection)


def prepare(collection: Collection, space: Space, progress: Progress, as_of: State) -> None:
    """The slow part of a switch, during which the old space goes on serving."""
    with collection.database.write() as (connection, state):
        used = update(models).where(models.c.id == space.model_id)
        connection.execute(used.values(used_revision=state.revision))
    collection.index.prepare(space, as_of, progress)


def switch(collection: Collection, connection: Connection, space: Space) -> None:
    """Within a write, make a prepared space the active one, with whatever was added since."""
    encode_rest(collection.database, connection, space.model_id)
    connection.execute(update(collection_table).values(space._asdict()))


def tidy(collection: Collection) -> None:
    """Drop the vectors of models that have long been out of use. Activation makes them again."""
    with collection.database.write(revise=False) as (connection, state):
        ready = select(models.c.features, models.c.id).where(models.c.encoded_through > 0)
        spaces = [
            Space(*row) for row in connection.execute(ready.order_by(models.c.used_revision.desc()))
        ]
        kept = {state.space, *spaces[:KEPT_READY]}
        dropped = [space.model_id for space in spaces if space not in kept]
        connection.execute(delete(guesses).where(guesses.c.model_id.in_(dropped)))
        connection.execute(update(models).where(models.c.id.in_(dropped)).values(encoded_through=0))
    collection.index.snapshots.keep_only(state, kept)


def _require(connection: Connection, model_id: int) -> Row[Any]:
    query = _SUMMARY.add_columns(models.c.layout).where(models.c.id == model_id)
    if (row := connection.execute(query).first()) is None:
        raise NotFound(f"There is no model with the id {model_id}.")
    return row


def _fields(row: Row[Any], state: State) -> dict[str, Any]:
    return {
        **{name: getattr(row, name) for name in ("id", "method", "seed", "features", "objection")},
        **{name: row.report[name] for name in ("classes", "labelled", "unlabelled", "scores")},
        "active": row.id == state.model_id,
        "created_at": datetime.fromtimestamp(row.created_at, UTC),
        "formulas": [operator["formula"] for operator in row.report["operators"]],
    }
