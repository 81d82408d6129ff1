"""Changing the feature set. The old one serves until the new one is whole; a restart resumes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, exists, insert, select

from app.collection import Collection
from app.errors import Conflict
from app.extraction import extract_all
from app.files import SOURCES, Source, read_original
from app.intake import batches
from app.progress import Progress, part, silent
from app.store.database import Space
from app.store.pictures import find_pictures
from app.store.tables import descriptors, images, models, pictures
from app.versions import prepare, switch, tidy
from features.sets import load
from learning.methods import TooFewLabels

# So few newcomers are described with the write lock held, which ends the chase.
LAST_FEW = 32


@dataclass
class Switched:
    features: str
    model: int | None


def change_features(collection: Collection, features: str, progress: Progress = silent) -> Switched:
    """Describe every picture anew, train again if a model was active, and switch to both."""
    database = collection.database
    if (state := database.state()).features == features:
        return Switched(*state.space)
    load(features)  # fails at once if the set cannot be used here
    _catch_up(collection, features, part(progress, 0, 0.8))
    space = Space(features, _successor(collection, features, part(progress, 0.8, 0.95)))
    while True:
        # Taken first, so that the index counts whatever comes during the catch-up as recent.
        state = database.state()
        _catch_up(collection, features, part(progress, 0.95, 0.95))
        prepare(collection, space, part(progress, 0.95, 1), state)
        with database.write() as (connection, _):
            if len(late := _undescribed(connection, features)) <= LAST_FEW:
                _store(connection, features, _describe(collection, features, late))
                switch(collection, connection, space)
                break
    tidy(collection)
    return Switched(*space)


def _catch_up(collection: Collection, features: str, progress: Progress) -> None:
    with collection.database.read() as connection:
        sources = _undescribed(connection, features)
    done = 0
    for batch in batches(sources, lambda source: source.size):
        progress(done / len(sources), "Extracting the new features")
        vectors = _describe(collection, features, batch)
        with collection.database.write(revise=False) as (connection, _):
            _store(connection, features, vectors)
        done += len(batch)


def _undescribed(connection: Connection, features: str) -> list[Source]:
    described = (
        descriptors.c.picture_id == images.c.picture_id,
        descriptors.c.features == features,
    )
    rows = connection.execute(SOURCES.where(~exists().where(*described)))
    return list({row.digest: Source(*row) for row in rows}.values())


def _describe(collection: Collection, features: str, sources: Sequence[Source]) -> dict[str, bytes]:
    files = {}
    for source in sources:
        try:
            files[source.digest] = read_original(collection, source)
        except Conflict as error:
            with collection.database.read() as connection:
                still_wanted = SOURCES.where(pictures.c.digest == source.digest)
                if connection.execute(still_wanted).first():
                    raise Conflict(f"The features stay as they are. {error}") from error
    vectors = {}
    limit = collection.settings.max_pixels
    for digest, outcome in extract_all(collection.extractors, features, limit, files).items():
        if isinstance(outcome, str):
            name = next(source.name for source in sources if source.digest == digest)
            raise Conflict(f"The features stay as they are. {name}: {outcome}.")
        vectors[digest] = outcome.descriptor
    return vectors


def _store(connection: Connection, features: str, vectors: dict[str, bytes]) -> None:
    if rows := [
        {"picture_id": picture_id, "features": features, "vector": vectors[digest]}
        for digest, (picture_id, ready) in find_pictures(connection, vectors, features).items()
        if not ready
    ]:
        connection.execute(insert(descriptors), rows)


def _successor(collection: Collection, features: str, progress: Progress) -> int | None:
    """A model on the new features, trained as the active one was, if that gives a good one."""
    from app.training import learn

    database = collection.database
    with database.read() as connection:
        active = select(models.c.method, models.c.seed).where(
            models.c.id == database.state().model_id
        )
        recipe = connection.execute(active).first()
    if recipe is None:
        return None
    try:
        outcome = learn(database, Space(features, None), recipe.method, recipe.seed, progress)
    except TooFewLabels:
        return None
    return None if outcome.reason else outcome.model
