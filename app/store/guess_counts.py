"""How many images the active model takes for each class, and for none."""

from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Text, bindparam, cast, exists, func, literal_column, select

from app.store.database import Database, State, read_state
from app.store.listings import LAST_CONTENT, not_denied
from app.store.tables import absent, images, labels, predictions, present, reviews


def count_guesses(database: Database) -> Counter[int | None]:
    """By class id, and under None the images without a guess."""
    with database.read() as connection:
        state = read_state(connection)
        # Labelling changes no prediction, so only the denials are counted again.
        last_change = connection.scalar(LAST_CONTENT) or 0
        as_of = state._replace(revision=last_change, purged_revision=0, duplicates_revision=0)
        model = {"model": state.model_id}
        counts = _predicted(database, as_of).copy()
        counts.subtract(dict(connection.execute(_DENIED, model).all()))
        counts[None] += connection.execute(_ALL_DENIED, model).scalar_one()
    return +counts


@lru_cache(maxsize=2)
def _predicted(database: Database, state: State) -> Counter[int | None]:
    """Two indexes are read through and joined here: the database's join is six times slower."""
    with database.read() as connection:
        by_class = connection.execute(_BY_CLASS, {"model": state.model_id}).all()
        gone = _parsed(connection.scalar(_SHOWN.where(absent)))
        shown = _parsed(connection.scalar(_SHOWN))
    members = {class_id: _parsed(listed) for class_id, listed in by_class}
    size = 1 + max(each.max(initial=0) for each in (gone, shown, *members.values()))
    uses = np.bincount(shown, minlength=size)
    np.subtract.at(uses, gone, 1)
    counts = Counter[int | None]({i: int(uses[ids].sum()) for i, ids in members.items()})
    for ids in members.values():
        uses[ids] = 0
    counts[None] = int(uses.sum())
    return counts


def _parsed(listed: str | None) -> NDArray[np.int64]:
    return np.fromstring(listed or "", np.int64, sep=",")


_MODEL = predictions.c.model_id == bindparam("model")
_SHOWN = select(func.aggregate_strings(cast(images.c.picture_id, Text), ","))
_BY_CLASS = (
    select(predictions.c.class_id)
    .add_columns(func.aggregate_strings(cast(predictions.c.picture_id, Text), ","))
    .where(_MODEL)
    .group_by(predictions.c.class_id)
)
_DENYING = present.is_(True) & images.c.id.in_(
    select(labels.c.image_id)
    .where(~labels.c.positive)
    .union(select(reviews.c.image_id).where(reviews.c.no_class.is_not(None)))
)
# The sums keep the planner from starting at the predictions, which are many.
_OWN = _MODEL & (predictions.c.picture_id == images.c.picture_id + 0)
_DENIED = (
    select(predictions.c.class_id + 0, func.count())
    .where(_DENYING, _OWN, ~not_denied)
    .group_by(literal_column("1"))
)
_GUESSED = exists().where(_OWN).correlate(images)
_ALL_DENIED = select(func.count()).where(_DENYING, _GUESSED, ~_GUESSED.where(not_denied))
