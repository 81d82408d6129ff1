"""Help with labelling: what to label next, and which labels look wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.collection import Collection
from app.errors import NotFound
from app.images.queries import Image, Prediction, read_images
from app.index.base import Probe
from app.index.filter_cache import contains
from app.labels.supervision import labels_for, strata
from app.store.classes import find_classes, read_classes
from app.store.database import Connection, Space, State, read_state
from app.store.filters import Filter
from app.store.label_history import read_names
from app.store.labels import Supervision, read_supervision
from app.store.text import clean_label
from app.store.vectors import Ids, Located, read_points, shaped_like
from learning.core.folds import class_ranks
from learning.core.kernels import squared_distances
from learning.labels import Labels
from learning.retrieval.active_learning import suggest, suspects
from learning.types import Floats32

# Larger sets are sampled, so that a page opens as quickly on any collection.
POOL = 1_200
ANSWERED = 5_000
# A sample may miss a rare subject, so the pool also gets the nearest images of some of its labels.
PROBES, NEAR = 8, 40
UNDECIDED = Filter(decided=False, skipped=False)


@dataclass
class Suspect(Image):
    likely: Prediction


def next_to_label(
    collection: Collection, count: int, skip: Sequence[int] = (), seek: str | None = None
) -> list[Image]:
    """With `seek`, the images that are likely to be of the class of that name."""
    with collection.database.read() as connection:
        state = read_state(connection)
        answered, labels = _answered(connection, state, read_supervision(connection))
        sought = _class_id(connection, labels, seek) if seek else None
        undecided = collection.selections.get(connection, state, UNDECIDED).ids
        undecided = undecided[~np.isin(undecided, skip)]
        ids = _sample(undecided, POOL, len(answered.ids))
        if len(undecided) > POOL and labels.class_ids:
            near = _near(collection, connection, _probes(answered, labels, sought))
            ids = np.union1d(ids[: POOL - len(near)], near[contains(undecided, near)])
        pool = read_points(connection, Space(state.features, None), ids.tolist())
        page = suggest(answered.points.descriptors, labels, pool.points.descriptors, count, sought)
        return list(read_images(collection, connection, state, pool.ids[page].tolist()).values())


def likely_wrong(collection: Collection, count: int) -> list[Suspect]:
    """Labels that were confirmed are left out."""
    with collection.database.read() as connection:
        state, supervision = read_state(connection), read_supervision(connection)
        answered, labels = _answered(connection, state, supervision)
        names = read_classes(collection.database, state).names
        undecided = collection.selections.get(connection, state, UNDECIDED).ids
        some = _sample(undecided, POOL // 2, 0).tolist()
        pool = shaped_like(
            answered.points, read_points(connection, Space(state.features, None), some).points
        )
        doubts = [
            (image_id, Prediction(names[doubt.likely], doubt.probability))
            for doubt in suspects(answered.points.descriptors, labels, pool.descriptors)
            if (image_id := int(answered.ids[doubt.row])) not in supervision.confirmed
        ]
        likely = dict(doubts[:count])
        found = read_images(collection, connection, state, list(likely))
    return [Suspect(**vars(image), likely=likely[image.id]) for image in found.values()]


def _sample(ids: Ids, count: int, seed: int) -> Ids:
    return np.random.default_rng(seed).choice(ids, min(count, len(ids)), replace=False)


def _answered(
    connection: Connection, state: State, supervision: Supervision
) -> tuple[Located, Labels]:
    """Classes take turns, so that a sample keeps the rare ones whole."""
    ids, kinds = np.array(list(strata(supervision).items()), np.intp).reshape(-1, 2).T
    turns = class_ranks(kinds, np.random.default_rng(len(ids)).random(len(ids)))[0]
    sample = np.sort(ids[np.argsort(turns, kind="stable")[:ANSWERED]])
    answered = read_points(connection, Space(state.features, None), sample.tolist())
    return answered, labels_for(supervision, answered.ids)


def _class_id(connection: Connection, labels: Labels, name: str) -> int:
    for class_id in find_classes(connection, [clean_label(name) or ""]).values():
        if class_id in labels.class_ids:
            return class_id
    hint = read_names(connection).hint(name) or " Label one, and more can be looked for."
    raise NotFound(f"No image has the label '{name}'.{hint}")


def _probes(answered: Located, labels: Labels, sought: int | None) -> Floats32:
    """Labels of the sought class or else of the rarest, and other ones after each answer."""
    members = labels.positive[:, [labels.class_ids.index(sought)]] if sought else labels.positive
    weights = (members / members.sum(axis=0) ** 2).max(axis=1)
    rng, count = np.random.default_rng(len(weights)), min(PROBES, int(np.count_nonzero(weights)))
    return answered.points.descriptors[
        rng.choice(len(weights), count, False, weights / weights.sum())
    ]


def _near(collection: Collection, connection: Connection, probes: Floats32) -> Ids:
    view = collection.index.view(connection)
    parts = [
        p
        for p in view.candidates(connection, Probe(probes, False, UNDECIDED, NEAR))[0]
        if len(p.ids)
    ]
    if not parts:
        return np.empty(0, np.int64)
    distances = np.hstack([squared_distances(probes, part.points.descriptors) for part in parts])
    return np.unique(
        np.concatenate([part.ids for part in parts])[distances.argsort(axis=1)[:, :NEAR]]
    )
