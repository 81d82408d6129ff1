"""Retraining: learn from the labels, store the model, and activate it unless it is worse."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from app.collection import Collection
from app.labels.names import starting_guesses
from app.labels.supervision import check_trainable, labels_for, strata
from app.models.copies import find_copies
from app.models.registry import activate
from app.progress import Progress, part, silent
from app.store import jobs
from app.store.database import Space
from app.store.filters import EVERYTHING
from app.store.labels import read_supervision
from app.store.models import active_model, insert_model
from app.store.vectors import Ids, Located, joined, stream_points
from features.registry import load
from learning.methods import Method
from learning.model import Model
from learning.model_file import dump_model
from learning.training import sample_rows, train

MAP_IMAGES = 300


@dataclass
class Outcome:
    model: int
    activated: bool
    reason: str | None  # why it was not
    scores: dict[str, Any]
    verdict: str | None  # against the model that was active


def retrain(
    collection: Collection, method: Method = "cfs-em", seed: int = 0, progress: Progress = silent
) -> Outcome:
    features = collection.database.state().features
    outcome = learn(collection, features, method, seed, part(progress, 0, 0.85))
    if outcome.reason is None:
        jobs.cancel_all(collection.database, "activate")  # an earlier wish
        activate(collection, outcome.model, part(progress, 0.85, 1))
        outcome.activated = True
    return outcome


def learn(
    collection: Collection, features: str, method: Method, seed: int, progress: Progress
) -> Outcome:
    """Train and store a model. On the features in use, it has to match the active one."""
    state = (database := collection.database).state()
    check_trainable(collection, method)
    progress(0, "Reading descriptors")
    with database.read() as connection:
        ids = collection.selections.get(connection, state, EVERYTHING).ids
        supervision = read_supervision(connection)
    labelled, guesses = dict(supervision.positives), starting_guesses(collection)
    supervision.positives.extend(guesses)
    decided = strata(supervision)
    used = sample_rows(np.array([decided.get(image_id, -1) for image_id in ids.tolist()]), seed)
    sample = joined(list(stream_points(database, Space(features, None), ids[used])))
    # EM may overrule a provisional row as a whole, so one with a person's label cannot be that.
    labels = labels_for(supervision, sample.ids, dict(guesses).keys() - labelled)
    feature_set = load(features)
    trained = train(
        sample.points.descriptors,
        labels,
        feature_set.names,
        blocks=feature_set.blocks,
        method=method,
        seed=seed,
        active=active_model(database, state)[0] if features == state.features else None,
        copies=find_copies(collection, sample, labels),
        unlabelled_weight=max((len(ids) - len(decided)) / max((~labels.answered).sum(), 1), 1),
        progress=part(progress, 0.03, 0.95),
    )
    sampled = set(sample.ids.tolist())
    _discount(trained.report, Counter(c for i, c in guesses if i in labelled and i in sampled))
    progress(0.95, "Drawing the map")
    row = {
        "method": method,
        "seed": seed,
        "features": features,
        "objection": trained.objection,
        "report": trained.report | {"labelled": len(labelled)},
        "layout": _layout(trained.model, sample, labels.rarest),
        "data": dump_model(trained.model),
    }
    progress(1, "Saving the model")
    with database.write(revise=False) as (connection, _):
        model_id = insert_model(connection, **row)
    return Outcome(
        model_id, False, trained.objection, trained.report["scores"], trained.report["verdict"]
    )


def _discount(report: dict[str, Any], guesses: Counter[int]) -> None:
    """Starting guesses that were learned like labels are still no labels, and vouch for nothing."""
    for each in report["per_class"]:
        if count := guesses[each["class"]]:
            each |= {"labels": each["labels"] - count, "guessed": each["guessed"] + count}
            each |= {"precision": None, "recall": None, "needs_labels": True}


def _layout(model: Model, sample: Located, class_ids: Ids) -> list[list[float]]:
    """[image id, x, y] for a map of the synthesized space, with x and y from 0 to 1."""
    order = np.random.default_rng(0).permutation(len(class_ids))
    # Up to a third are labelled ones, which tell the reader what each region is.
    known = [row for row in order if class_ids[row] >= 0][: MAP_IMAGES // 3]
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
