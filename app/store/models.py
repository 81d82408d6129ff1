"""Stored models, and each one's code and guess for every picture."""

from functools import lru_cache

from sqlalchemy import Connection, func, insert, select, update

from app.progress import Progress, silent
from app.store.database import Database
from app.store.tables import descriptors, guesses, models
from app.store.vectors import pack, unpack
from learning.model import Model

ENCODE_ROWS = 5_000


@lru_cache(maxsize=4)
def load_model(database: Database, model_id: int) -> Model:
    with database.read() as connection:
        data = connection.execute(select(models.c.data).where(models.c.id == model_id)).scalar_one()
    return Model.from_bytes(data)


def encode_next(database: Database, connection: Connection, model_id: int) -> int:
    """Within a write, guess for the next descriptors that the model has not seen; how many."""
    this_model = models.c.id == model_id
    features, done = connection.execute(
        select(models.c.features, models.c.encoded_through).where(this_model)
    ).one()
    rows = connection.execute(
        select(descriptors.c.id, descriptors.c.picture_id, descriptors.c.vector)
        .where(descriptors.c.id > done, descriptors.c.features == features)
        .order_by(descriptors.c.id)
        .limit(ENCODE_ROWS)
    ).all()
    if not rows:
        return 0
    ids, picture_ids, vectors = zip(*rows, strict=True)
    model = load_model(database, model_id)
    codes = model.encode(unpack(vectors))
    classes, probabilities = (part.tolist() for part in model.predict(codes))
    labels = [*model.classes, None]  # class -1 is "none of these"
    connection.execute(
        insert(guesses),
        [
            {"model_id": model_id, "picture_id": picture_id, "label": labels[index]}
            | {"probability": probability, "code": code}
            for picture_id, index, probability, code in zip(
                picture_ids, classes, probabilities, pack(codes), strict=True
            )
        ],
    )
    connection.execute(update(models).where(this_model).values(encoded_through=ids[-1]))
    return len(rows)


def encode_rest(database: Database, connection: Connection, model_id: int | None) -> None:
    """Within a write, leave no picture without the model's guess."""
    while model_id is not None and encode_next(database, connection, model_id) == ENCODE_ROWS:
        pass


def encode_gently(database: Database, model_id: int, progress: Progress = silent) -> None:
    """The same in many short transactions, between which other writers get their turn."""
    with database.read() as connection:
        total = connection.scalar(select(func.max(descriptors.c.id))) or 1
    done, count = 0, ENCODE_ROWS
    while count == ENCODE_ROWS:
        progress(done / total, "Applying the model")
        with database.write(revise=False) as (connection, _):
            count = encode_next(database, connection, model_id)
        done += count
