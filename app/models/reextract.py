"""Changing the feature set, or its version. The old one serves until the new one is whole."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.collection import Collection
from app.errors import Conflict
from app.ingest.backfill import Backfill, backfill
from app.ingest.extract import extract_all
from app.models.registry import prepare, switch, tidy
from app.progress import Progress, part, silent
from app.store.backfill import images_lacking, lacks_descriptor
from app.store.database import Space, read_state
from app.store.jobs import any_open
from app.store.listings import count_images
from app.store.models import drop_descriptors, read_model_row
from app.store.pictures import insert_descriptors
from features.registry import latest, load
from learning.methods import TooFewLabels


@dataclass
class Switched:
    features: str
    model: int | None
    reason: str | None = None  # why the model that was trained on the new features is not active


def change_features(collection: Collection, features: str, progress: Progress = silent) -> Switched:
    """Describe every picture anew, train again if a model was active, and switch to both."""
    database = collection.database
    if (state := database.state()).features == features:
        return Switched(*state.space)
    # A new archive is first scanned at the speed of `classic`; the worker asks again later.
    waiting = not count_images(database, None)[""] or any_open(database, "scan")
    if features.startswith("semantic-") and waiting:
        return Switched(*state.space)
    before, upgrade = state.features, latest(state.features) == features
    load(features)  # fails at once if the set cannot be used here
    _catch_up(collection, features, part(progress, 0, 0.8), 0, upgrade)
    switched = _successor(collection, features, upgrade, part(progress, 0.8, 0.95))
    space, prepared = Space(features, switched.model), False
    while True:
        # Taken first, so that whatever comes during the catch-up counts as recent.
        since, state = state.revision, database.state()
        _catch_up(collection, features, part(progress, 0.95, 0.95), since, upgrade)
        if not prepared:
            prepare(collection, space, part(progress, 0.95, 1), state)
            prepared = True
        with database.write() as (connection, now):
            if not len(images_lacking(connection, lacks_descriptor(features), state.revision)):
                switch(collection, connection, now, space)
                break
    tidy(collection)
    if upgrade:
        drop_descriptors(database, before)
    return switched


def _catch_up(
    collection: Collection, features: str, progress: Progress, since: int, upgrade: bool
) -> None:
    def describe(files: Mapping[str, bytes]) -> Mapping[str, str]:
        pictures, failures = extract_all(collection, features, files)
        with collection.database.write(revise=False) as (connection, _):
            insert_descriptors(connection, features, {d: p.descriptor for d, p in pictures.items()})
        return failures

    task = Backfill("Extracting the new features", lacks_descriptor(features), describe)
    if problems := backfill(collection, task, progress, since):
        cause = f"{len(problems)} pictures cannot be had. {problems[0].reason}"
        if upgrade:
            raise Conflict(
                f"The upgrade to {features} waits for the files, as {cause} "
                "Search goes on as before."
            )
        raise Conflict(
            f"The features stay as they are, as {cause} "
            "Bring them back or delete them, and try again."
        )


def _successor(
    collection: Collection, features: str, upgrade: bool, progress: Progress
) -> Switched:
    """With a model on the new features, trained as the active one was."""
    with collection.database.read() as connection:
        if (model_id := read_state(connection).model_id) is None:
            return Switched(features, None)
        active = read_model_row(connection, model_id)
    from app.models.train import learn  # slow to import

    try:
        outcome = learn(collection, features, active.method, active.seed, progress)
    except TooFewLabels as error:
        raise Conflict(
            f"The features stay as they are, as model {model_id} would be lost. {error} "
            "Add labels or deactivate the model, and try again."
        ) from error
    if not outcome.reason or active.objection:  # its owner has overruled an objection before
        return Switched(features, outcome.model)
    if upgrade:
        raise Conflict(
            f"The features stay as they are, as model {model_id} would be lost, and its successor "
            f"is no use. {outcome.reason} Add labels or deactivate the model, and try again."
        )
    return Switched(features, None, outcome.reason)
