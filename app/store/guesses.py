"""Each model's posteriors and predicted classes for every picture."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, Select, and_, delete, func, insert, select, text, update

from app.errors import Conflict
from app.progress import Progress, silent
from app.store.among import AmongIds
from app.store.database import Database, State
from app.store.models import load_model, ready_spaces
from app.store.tables import descriptors, images, models, posteriors, predictions
from app.store.vectors import Ids, pack, unpack
from learning.model import Model
from learning.types import Floats32

BATCH = 5_000


def count_unencoded(connection: Connection, model_id: int | None) -> int:
    pending = _unencoded(model_id).with_only_columns(func.count(), maintain_column_froms=True)
    return int(connection.execute(pending).scalar_one())


def encode_rest(database: Database, connection: Connection, state: State) -> None:
    """Within a write, leave no picture without a guess by the state's model, if it can be read."""
    with suppress(Conflict):
        while state.model_id and _encode_next(database, connection, state, state.model_id) == BATCH:
            pass


def encode_in_batches(database: Database, model_id: int, progress: Progress = silent) -> None:
    """The same in many short transactions, between which other writers get their turn."""
    with database.read() as connection:
        total = count_unencoded(connection, model_id)
    done, count = 0, BATCH
    while count == BATCH:
        progress(done / max(total, 1), "Applying the model")
        with database.write(revise=False) as (connection, state):
            count = _encode_next(database, connection, state, model_id)
        done += count
    # PostgreSQL would take a new model's rows for a single one, and plan joins that never end.
    if done and not database.embedded:
        with database.engine.begin() as connection:
            connection.execute(text("ANALYZE posteriors, predictions"))


def merge_guesses(
    database: Database, connection: Connection, state: State, source: int, target: int
) -> None:
    """Within a write that merges two classes, whose probabilities now add up, guess again."""
    for _, model_id in ready_spaces(connection):
        own = predictions.c.model_id == model_id
        with suppress(Conflict):  # an unreadable model's guesses are only renamed
            model = load_model(database, state, model_id or 0)
            if {source, target} <= set(model.classes):
                model = model.with_merged({source: target})
                connection.execute(delete(predictions).where(own))
                for ids, encoded in _stored(connection, model_id):
                    _predict(connection, model, model_id, ids, encoded)
        both = select(predictions.c.picture_id).where(own, predictions.c.class_id == target)
        moving = own & (predictions.c.class_id == source)
        twice = predictions.c.picture_id.in_(both.correlate(None))
        connection.execute(delete(predictions).where(moving, twice))
        connection.execute(update(predictions).where(moving).values(class_id=target))


def read_posteriors(
    connection: Connection, model_id: int | None, ids: Ids
) -> Iterator[tuple[Ids, Floats32]]:
    """Of these images, in batches."""
    own = and_(posteriors.c.model_id == model_id, posteriors.c.picture_id == images.c.picture_id)
    # An outer join, so that the planner has to start from the ids.
    query = select(images.c.id, posteriors.c.vector).outerjoin_from(images, posteriors, own)
    query = query.where(AmongIds(images.c.id))
    for start in range(0, len(ids), BATCH):
        read = connection.execute(query, {"ids": ids[start : start + BATCH].tolist()}).all()
        if rows := [row for row in read if row[1]]:
            found, packed = zip(*rows, strict=True)
            yield np.array(found), unpack(packed)


def _stored(connection: Connection, model_id: int | None) -> Iterator[tuple[Ids, Floats32]]:
    page = select(*posteriors.c["picture_id", "vector"]).where(posteriors.c.model_id == model_id)
    page, last = page.order_by(posteriors.c.picture_id).limit(BATCH), 0
    while rows := connection.execute(page.where(posteriors.c.picture_id > last)).all():
        last = rows[-1].picture_id
        yield np.array([row.picture_id for row in rows]), unpack([row.vector for row in rows])


def _predict(
    connection: Connection, model: Model, model_id: int | None, ids: Ids, encoded: Floats32
) -> None:
    rows, columns = np.nonzero(model.decide(encoded))
    parts = (
        ids[rows],
        np.take(model.classes, columns),
        model.probabilities(encoded)[rows, columns],
    )
    if found := [
        {"model_id": model_id, "picture_id": i, "class_id": class_id, "probability": min(p, 1.0)}
        for i, class_id, p in zip(*(part.tolist() for part in parts), strict=True)
    ]:
        connection.execute(insert(predictions), found)


def _unencoded(model_id: int | None) -> Select[int, int, bytes]:
    features, done = (
        select(column).where(models.c.id == model_id).scalar_subquery()
        for column in models.c["features", "encoded_through"]
    )
    query = select(descriptors.c.id, descriptors.c.picture_id, descriptors.c.vector)
    return query.where(descriptors.c.id > done, descriptors.c.features == features)


def _encode_next(database: Database, connection: Connection, state: State, model_id: int) -> int:
    rows = connection.execute(_unencoded(model_id).order_by(descriptors.c.id).limit(BATCH)).all()
    if not rows:
        return 0
    ids, picture_ids, vectors = zip(*rows, strict=True)
    model = load_model(database, state, model_id)
    encoded = model.encode(unpack(vectors))
    packed = zip(picture_ids, pack(encoded), strict=True)
    connection.execute(
        insert(posteriors),
        [{"model_id": model_id, "picture_id": i, "vector": p} for i, p in packed],
    )
    _predict(connection, model, model_id, np.array(picture_ids), encoded)
    connection.execute(
        update(models).where(models.c.id == model_id).values(encoded_through=ids[-1])
    )
    return len(rows)
