"""Each model's posteriors and predicted class for every picture."""

from contextlib import suppress

from sqlalchemy import Connection, Select, bindparam, func, insert, select, update

from app.errors import Conflict
from app.progress import Progress, silent
from app.store.database import Database, State
from app.store.labels import merged_into
from app.store.models import load_model, ready_spaces
from app.store.tables import descriptors, guesses, models
from app.store.vectors import pack, unpack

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


def guess_again(database: Database, connection: Connection, state: State) -> None:
    """Within a write that merged classes, whose probabilities now add up, renew the guesses."""
    for _, model_id in ready_spaces(connection):
        try:
            before = load_model(database, state, model_id or 0)
        except Conflict:
            continue
        model = before.with_merged(merged_into(connection))
        own, last = guesses.c.model_id == model_id, 0
        page = select(*guesses.c["picture_id", "class_id", "probability", "posteriors"]).where(own)
        page = page.order_by(guesses.c.picture_id).limit(BATCH)
        while model.class_ids != before.class_ids and (
            rows := connection.execute(page.where(guesses.c.picture_id > last)).all()
        ):
            last = rows[-1].picture_id
            predicted = model.predict(unpack([row.posteriors for row in rows]))
            if changes := [
                {"picture": row[0], "class_id": _nullable(class_id), "probability": probability}
                for row, class_id, probability in zip(
                    rows, *(part.tolist() for part in predicted), strict=True
                )
                if row[1] != _nullable(class_id) or abs(row[2] - probability) > 1e-3
            ]:
                one = guesses.c.picture_id == bindparam("picture")
                connection.execute(update(guesses).where(own, one), changes)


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
    posteriors = model.encode(unpack(vectors))
    class_ids, probabilities = (part.tolist() for part in model.predict(posteriors))
    connection.execute(
        insert(guesses),
        [
            {"model_id": model_id, "picture_id": picture_id, "class_id": _nullable(class_id)}
            | {"probability": probability, "posteriors": packed}
            for picture_id, class_id, probability, packed in zip(
                picture_ids, class_ids, probabilities, pack(posteriors), strict=True
            )
        ],
    )
    connection.execute(
        update(models).where(models.c.id == model_id).values(encoded_through=ids[-1])
    )
    return len(rows)


def _nullable(class_id: int) -> int | None:
    return None if class_id < 0 else class_id
