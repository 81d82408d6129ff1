"""Retraining: learn from the labels, store the model, and activate it unless it is worse."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sqlalchemy import insert, select

from app.collection import Collection
from app.models.registry import activate
from app.progress import Progress, part, silent
from app.store.database import Database, Space
from app.store.filters import Filter
from app.store.models import load_model
from app.store.tables import images, models, present
from app.store.vectors import Ids, Located, joined, select_ids, stream_points
from features.registry import load
from learning.methods import Method, check_labels
from learning.model import Model
from learning.training import MAX_UNLABELLED, train

MAX_LABELLED = 100_000
MAP_IMAGES = 300


@dataclass
class Outcome:
    model: int
    activated: bool
    reason: str | None  # why it was not
    scores: dict[str, Any]


def retrain(
    collection: Collection, method: Method = "cfs-em", seed: int = 0, progress: Progress = silent
) -> Outcome:
    state = collection.database.state()
    outcome = learn(collection.database, state.space, method, seed, part(progress, 0, 0.85))
    if outcome.reason is None:
        activate(collection, outcome.model, part(progress, 0.85, 1))
        outcome.activated = True
    return outcome


def learn(
    database: Database, space: Space, method: Method, seed: int, progress: Progress
) -> Outcome:
    """Train and store a model on the features of `space`, whose model it has to match."""
    progress(0, "Reading descriptors")
    ids, label_of = _training_images(database, seed)
    sample = joined(list(stream_points(database, Space(space.features, None), ids)))
    labels = [label_of.get(image_id) for image_id in sample.ids.tolist()]
    trained = train(
        sample.points.descriptors,
        labels,
        load(space.features).names,
        method=method,
        seed=seed,
        active=load_model(database, space.model_id) if space.model_id else None,
        progress=part(progress, 0.03, 0.95),
    )
    progress(0.95, "Drawing the map")
    row = {
        "method": method,
        "seed": seed,
        "features": space.features,
        "created_at": time.time(),
        "used_revision": 0,
        "encoded_through": 0,
        "objection": trained.objection,
        "report": trained.report,
        "layout": _layout(trained.model, sample, labels),
        "data": trained.model.to_bytes(),
    }
    progress(1, "Saving the model")
    with database.write(revise=False) as (connection, _):
        model_id = connection.execute(insert(models).returning(models.c.id), row).scalar_one()
    return Outcome(model_id, False, trained.objection, trained.report["scores"])


def _training_images(database: Database, seed: int) -> tuple[Ids, dict[int, str]]:
    """The labelled images and a sample of the rest. Only very large classes are sampled too."""
    random = np.random.default_rng(seed)
    with database.read() as connection:
        labelled = select(images.c.id, images.c.label).where(present, images.c.label.is_not(None))
        rows = sorted(map(tuple, connection.execute(labelled)))
        others = select_ids(connection, Filter(labelled=False).condition(None))
    counts = Counter(label for _, label in rows)
    check_labels(counts)
    largest = MAX_LABELLED // len(counts)
    draws = random.random(len(rows))
    label_of = {
        i: label
        for (i, label), draw in zip(rows, draws, strict=True)
        if draw < largest / counts[label]
    }
    others = random.choice(others, min(len(others), MAX_UNLABELLED), replace=False)
    return np.union1d(list(label_of), others), label_of


def _layout(model: Model, sample: Located, labels: list[str | None]) -> list[list[float]]:
    """[image id, x, y] for a map of the synthesized space, with x and y from 0 to 1."""
    order = np.random.default_rng(0).permutation(len(labels))
    # Up to a third are labelled ones, which tell the reader what each region is.
    known = [row for row in order if labels[row]][: MAP_IMAGES // 3]
    shown = sample.take(np.array(list(dict.fromkeys([*known, *order]))[:MAP_IMAGES]))
    synthesized = model.synthesize(shown.points.descriptors)
    perplexity = min(30, (len(synthesized) - 1) / 3)
    places = TSNE(perplexity=perplexity, init="random", max_iter=400, random_state=0).fit_transform(
        synthesized
    )
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-9)
    return [
        [i, round(x, 4), round(y, 4)]
        for i, (x, y) in zip(shown.ids.tolist(), places.tolist(), strict=True)
    ]
