"""Help with labelling: what to label next, and which labels look wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from app.collection import Collection
from app.images.queries import Image, Prediction, read_images
from app.store.database import Connection, State, read_state
from app.store.filters import Filter
from app.store.labels import labels_of
from app.store.models import active_model, usable_space
from app.store.vectors import Ids, Located, read_points, shaped_like
from learning.retrieval.active_learning import suggest, suspects

# Larger sets are sampled, so that a page opens as quickly on any collection.
POOL = 1_200
LABELLED = 5_000


@dataclass
class Suspect(Image):
    likely: Prediction


def next_to_label(
    collection: Collection, count: int, skip: Sequence[int] = (), seek: str | None = None
) -> list[Image]:
    with collection.database.read() as connection:
        state = read_state(connection)
        labelled, labels = _labelled(collection, connection, state)
        unlabelled = collection.selections.get(connection, state, Filter(labelled=False)).ids
        ids = np.setdiff1d(_sample(unlabelled, POOL + len(skip), len(labels)), skip)
        pool = read_points(connection, usable_space(collection.database, state), ids.tolist())
        if not len(pool.ids):
            return []
        known = shaped_like(pool.points, labelled.points)
        pages = [
            part.ids[suggest(known, labels, part.points, min(count, len(part.ids)))].tolist()
            for part in _parts(collection, state, pool)
        ]
        in_turn = [each for each in chain(*zip_longest(*pages)) if each is not None]
        return list(read_images(collection, connection, state, in_turn[:count]).values())


def likely_wrong(collection: Collection, count: int) -> list[Suspect]:
    with collection.database.read() as connection:
        state = read_state(connection)
        labelled, labels = _labelled(collection, connection, state)
        doubts = suspects(labelled.points, labels, count) if labels else []
        likely = {
            int(labelled.ids[row]): Prediction(label, float(probability))
            for row, label, probability in doubts
        }
        found = read_images(collection, connection, state, list(likely))
    return [Suspect(**vars(image), likely=likely[image.id]) for image in found.values()]


def _parts(collection: Collection, state: State, pool: Located) -> list[Located]:
    """Where most images fit no class they would fill every page, so those that do take turns."""
    if (model := active_model(collection.database, state)[0]) is None:
        return [pool]
    guessed = model.predict(pool.points.posteriors)[0] >= 0
    if not 0 < guessed.mean() < 0.5:
        return [pool]
    return [pool.take(np.flatnonzero(mask)) for mask in (guessed, ~guessed)]


def _labelled(
    collection: Collection, connection: Connection, state: State
) -> tuple[Located, list[str]]:
    every = collection.selections.get(connection, state, Filter(labelled=True)).ids
    ids = _sample(every, LABELLED, len(every)).tolist()
    label_of = {image_id: names[0] for image_id, names in labels_of(connection, ids).items()}
    located = read_points(connection, usable_space(collection.database, state), list(label_of))
    return located, [label_of[image_id] for image_id in located.ids.tolist()]


def _sample(ids: Ids, count: int, seed: int) -> Ids:
    return np.random.default_rng(seed).choice(ids, min(count, len(ids)), replace=False)
