"""A page of the images that match a filter, in some order."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.errors import Conflict, Invalid
from app.images.queries import Image, read_images
from app.index.filter_cache import changed_since, contains
from app.store.classes import find_classes
from app.store.database import Connection, Database, State, read_state
from app.store.filters import Filter
from app.store.guess_counts import count_guesses
from app.store.guesses import read_posteriors
from app.store.label_history import read_names
from app.store.models import load_model
from app.store.text import clean_labels
from app.store.vectors import Ids
from app.store.words import ids_by_date
from learning.model import Model

Order = Literal["newest", "oldest", "mixed", "probability", "taken", "taken_oldest"]


@dataclass
class ListedImage(Image):
    probability: float | None  # by which the listing is ordered, if it is


@dataclass
class ImagePage:
    items: list[ListedImage]
    total: int


def list_images(
    collection: Collection,
    wanted: Filter,
    limit: int,
    offset: int = 0,
    order: Order = "newest",
    probability_of: str | None = None,
) -> ImagePage:
    with collection.database.read() as connection:
        state = read_state(connection)
        ids, scores = select_in_order(collection, connection, state, wanted, order, probability_of)
        page = ids[offset : offset + limit].tolist()
        found = read_images(collection, connection, state, page)
    shown = {} if scores is None else {i: float(scores[i]) for i in page}
    items = [ListedImage(**vars(image), probability=shown.get(i)) for i, image in found.items()]
    return ImagePage(items, len(ids))


def select_in_order(
    collection: Collection,
    connection: Connection,
    state: State,
    wanted: Filter,
    order: Order,
    probability_of: str | None = None,
) -> tuple[Ids, NDArray[np.float16] | None]:
    """The matching ids and, by image id, the probabilities that order them.

    Those are of `probability_of`, else of the classes that the filter names, else of any class.
    """
    selection = collection.selections.get(connection, state, wanted)
    ids = selection.ids
    if order == "mixed" and not probability_of:
        return selection.shuffled, None
    if order in ("taken", "taken_oldest") and not probability_of:
        dated = _by_date(collection.database, state)[:: -1 if order == "taken" else 1]
        dated = dated[np.isin(dated, ids)]
        return np.concatenate([dated, np.setdiff1d(ids, dated, assume_unique=True)]), None
    if order != "probability" and not probability_of:
        return ids[:: -1 if order == "newest" else 1], None
    if order != "probability":
        raise Invalid("probability_of needs order=probability.")
    names = clean_labels([probability_of] if probability_of else wanted.guesses or wanted.labels)
    if probability_of and not wanted.not_labels:
        denied = collection.selections.get(connection, state, Filter(not_labels=(probability_of,)))
        ids = ids[~contains(denied.ids, ids)]
    scores = _probabilities(collection.database, connection, state, names).of(
        connection, state, ids
    )
    # As integers, which sort in the same order and in linear time.
    return ids[np.argsort(~scores[ids].view(np.uint16), kind="stable")], scores


def count_unknown(collection: Collection) -> int | None:
    """How many images the active model takes for no class."""
    database = collection.database
    return None if database.state().model_id is None else count_guesses(database)[None]


@lru_cache(maxsize=1)
def _by_date(database: Database, state: State) -> Ids:
    with database.read() as connection:
        return np.array(ids_by_date(connection), np.int64)


class _Probabilities:
    """The highest of some of a model's classes for each image id, read once and then kept."""

    def __init__(self, model: Model, model_id: int, columns: list[int]) -> None:
        self.model, self.model_id, self.columns = model, model_id, columns
        self.scores, self.revision = np.empty(0, np.float16), 0
        self.lock = threading.Lock()

    def of(self, connection: Connection, state: State, ids: Ids) -> NDArray[np.float16]:
        with self.lock:
            room = max(0, int(ids.max(initial=0)) + 1 - len(self.scores))
            scores = np.append(self.scores, np.full(room, np.nan, np.float16))
            if self.revision:
                changed = changed_since(connection, self.revision)
                scores[changed[changed < len(scores)]] = np.nan
            unknown = ids[np.isnan(scores[ids])]
            scores[unknown] = 0
            for found, posteriors in read_posteriors(connection, self.model_id, unknown):
                best = self.model.probabilities(posteriors)[:, self.columns].max(axis=1)
                scores[found] = np.abs(best.clip(0, 1))
            self.scores, self.revision = scores, state.revision
        return scores


def _probabilities(
    database: Database, connection: Connection, state: State, names: list[str]
) -> _Probabilities:
    if state.model_id is None:
        raise Conflict("There are no probabilities without an active model: train one first.")
    model = load_model(database, state, state.model_id)
    ids = find_classes(connection, names)
    if untaught := [name for name in names if ids.get(name) not in model.classes]:
        hint = read_names(connection).hint(untaught[0])
        raise Conflict(
            f"Model {state.model_id} does not know {untaught[0]!r}: label some, and train.{hint}"
        )
    columns = tuple(sorted(map(model.classes.index, ids.values() or model.classes)))
    as_of = State(state.uid, 0, 0, 0, state.features, state.model_id, state.classes_revision)
    return _kept(database, as_of, columns)


@lru_cache(maxsize=8)
def _kept(database: Database, state: State, columns: tuple[int, ...]) -> _Probabilities:
    model_id = state.model_id or 0
    return _Probabilities(load_model(database, state, model_id), model_id, list(columns))
