"""Changing the feature set. The old one serves until the new one is whole; a restart resumes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, exists, insert, select

from app.collection import Collection
from app.errors import Conflict
from app.images.files import SOURCES, Source, read_original
from app.ingest.extract import extract_all
from app.ingest.pipeline import batches
from app.ingest.scan.roots import list_roots
from app.ingest.scan.run import scan
from app.ingest.scan.walk import inside
from app.models.registry import prepare, switch, tidy
from app.progress import Progress, part, silent
from app.store.database import Space
from app.store.pictures import find_pictures
from app.store.tables import descriptors, images, models
from features.registry import load
from learning.methods import TooFewLabels

# So few newcomers are described with the write lock held, which ends the chase.
LAST_FEW = 32

Problem = tuple[Source, str]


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
                vectors, problems = _describe(collection, features, late)
                _store(connection, features, vectors)
                if not problems:
                    switch(collection, connection, space)
                    break
    tidy(collection)
    return Switched(*space)


def _catch_up(collection: Collection, features: str, progress: Progress) -> None:
    """Describe what is left. If files have moved or changed, a scan finds out what holds now."""
    paths = [source.path for source, _ in _describe_all(collection, features, progress)]
    if not paths:
        return
    for root in list_roots(collection):
        if any(path and inside(path, root.path) for path in paths):
            with suppress(Conflict):
                scan(collection, root.path, trusted=False, progress=progress)
    if problems := _describe_all(collection, features, progress):
        raise Conflict(
            f"The features stay as they are, as {len(problems)} pictures cannot be had. "
            f"{problems[0][1]} Bring them back or delete them, and try again."
        )


def _describe_all(collection: Collection, features: str, progress: Progress) -> list[Problem]:
    with collection.database.read() as connection:
        wanted = _undescribed(connection, features)
    done, problems = 0, []
    for batch in batches(wanted, lambda copies: copies[0].size):
        progress(done / len(wanted), "Extracting the new features")
        vectors, more = _describe(collection, features, batch)
        with collection.database.write(revise=False) as (connection, _):
            _store(connection, features, vectors)
        done += len(batch)
        problems += more
    if not problems:
        return []
    with collection.database.read() as connection:  # some may have been deleted meanwhile
        left = {copies[0].digest for copies in _undescribed(connection, features)}
    return [(source, why) for source, why in problems if source.digest in left]


def _undescribed(connection: Connection, features: str) -> list[list[Source]]:
    """For each picture that `features` do not describe, the files that hold it."""
    described = exists().where(
        descriptors.c.picture_id == images.c.picture_id, descriptors.c.features == features
    )
    copies = defaultdict(list)
    for row in connection.execute(SOURCES.where(~described)):
        copies[row.digest].append(Source(*row))
    return list(copies.values())


def _describe(
    collection: Collection, features: str, wanted: Sequence[list[Source]]
) -> tuple[dict[str, bytes], list[Problem]]:
    """The descriptors by digest, and the pictures that gave none."""

    def read(copies: list[Source]) -> bytes | str:
        for source in copies:
            try:
                return read_original(collection, source)
            except Conflict as error:
                problem = str(error)
        return problem

    sources = {copies[0].digest: copies[0] for copies in wanted}
    contents = dict(zip(sources, collection.wait_for(read, wanted), strict=True))
    files = {digest: data for digest, data in contents.items() if isinstance(data, bytes)}
    problems = [(sources[d], why) for d, why in contents.items() if isinstance(why, str)]
    vectors, limit = {}, collection.settings.max_pixels
    for digest, outcome in extract_all(collection.extractors, features, limit, files).items():
        if isinstance(outcome, str):
            problems.append((sources[digest], f"{sources[digest].name}: {outcome}."))
        else:
            vectors[digest] = outcome.descriptor
    return vectors, problems


def _store(connection: Connection, features: str, vectors: dict[str, bytes]) -> None:
    if rows := [
        {"picture_id": picture_id, "features": features, "vector": vectors[digest]}
        for digest, (picture_id, ready) in find_pictures(connection, vectors, features).items()
        if not ready
    ]:
        connection.execute(insert(descriptors), rows)


def _successor(collection: Collection, features: str, progress: Progress) -> int | None:
    """A model on the new features, trained as the active one was, if that gives a good one."""
    database = collection.database
    with database.read() as connection:
        active = select(models.c.method, models.c.seed).where(
            models.c.id == database.state().model_id
        )
        recipe = connection.execute(active).first()
    if recipe is None:
        return None
    from app.models.train import learn  # slow to import

    try:
        outcome = learn(database, Space(features, None), recipe.method, recipe.seed, progress)
    except TooFewLabels:
        return None
    return None if outcome.reason else outcome.model
