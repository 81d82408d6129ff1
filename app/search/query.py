"""A search, from a picture or marked images to a page of results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal

import numpy as np

from app.collection import Collection
from app.errors import Invalid
from app.images.files import find_source, read_original
from app.images.queries import Image, Prediction, no_image, read_images
from app.index.live import View
from app.observability import timed
from app.search.matching import Overlap
from app.search.retrieval import Hit, one_per_value, ranked, without_values
from app.store.database import Connection, Space
from app.store.filters import EVERYTHING, Filter
from app.store.labels import read_classes
from app.store.models import active_model
from app.store.vectors import NOTHING, Located, joined, pack, read_points, unpack
from features.image.decode import Box, decode
from features.registry import load
from learning.model import Model
from learning.retrieval.ranking import Points

Mode = Literal["auto", "appearance", "match"]
MAX_K = 1_000
MAX_OFFSET = 10_000
MAX_MARKS = 500


@dataclass(frozen=True)
class Query:
    picture: Callable[[], bytes] | None = None  # reads the file
    image: int | None = None  # a stored image, in place of `picture`
    crop: Box | None = None
    positive: Sequence[int] = ()
    negative: Sequence[int] = ()
    mode: Mode = "auto"
    match: bool = True  # whether verified matches are looked for, and come first
    filter: Filter = EVERYTHING
    group_by: str | None = None
    exclude_same: str | None = None  # a field in which no result may equal a marked image
    min_score: float | None = None
    k: int = 20
    offset: int = 0

    def __post_init__(self) -> None:
        if self.picture is not None and self.image is not None:
            raise Invalid("Give a picture or a stored image's id, not both.")
        if self.picture is None and self.image is None and (self.crop or not self.positive):
            needs = (
                "A crop needs a picture"
                if self.crop
                else "A search needs a picture or a positive id"
            )
            raise Invalid(f"{needs}.")
        if self.mode == "match" and not self.match:
            raise Invalid("mode=match and match=false contradict each other.")
        if self.mode == "match" and self.picture is None and self.image is None:
            raise Invalid("mode=match needs a picture or a stored image's id.")
        if self.exclude_same and self.image is None and not self.positive:
            raise Invalid("exclude_same needs a stored image's id or a positive id.")
        if both := {self.image, *self.positive} & set(self.negative):
            raise Invalid(f"Image {both.pop()} is marked both positive and negative.")
        if max(len(self.positive), len(self.negative)) > MAX_MARKS:
            raise Invalid(f"A search takes at most {MAX_MARKS} marks of each kind.")


@dataclass
class Result(Image):
    score: float
    match: Overlap | None = None


@dataclass
class Answer:
    model: int | None
    prediction: Prediction | None
    results: list[Result]
    warning: str | None  # why the active model was not used
    matching: bool = False  # whether matches were looked for
    awaiting_keypoints: int = 0  # images that cannot be matched until a job has come to them


def parse_crop(text: str | None) -> Box | None:
    if not text:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise Invalid("A crop is left,top,right,bottom, as fractions from 0 to 1.") from None
    return left, top, right, bottom


def search(collection: Collection, query: Query) -> Answer:
    with collection.database.read() as connection:
        view = collection.index.view(connection)
        model, warning = active_model(collection.database, view.state)
        model = model if query.mode == "auto" else None
        space = Space(view.state.features, view.state.model_id if model else None)
        own = [query.image] if query.image is not None else []
        liked = [each for each in query.positive if each != query.image]
        positives = joined(
            [
                _described(collection, query, space, model),
                _marked(connection, space, [] if query.crop else own),
                _marked(connection, space, liked),
            ]
        )
        negatives = _marked(connection, space, query.negative)

        marked = {*own, *query.positive, *query.negative}
        hits = ranked(connection, view, model, positives.points, negatives.points, query.filter)
        hits = (hit for hit in hits if hit.id not in marked)
        if (least := query.min_score) is not None:
            hits = takewhile(lambda hit: hit.score >= least, hits)
        if query.exclude_same:
            hits = without_values(connection, hits, query.exclude_same, [*own, *liked])
        if query.group_by:
            hits = one_per_value(connection, hits, query.group_by)
        with timed("rank"):
            page = islice(hits, query.offset, None)
            results = _results(collection, connection, view, page, query.k)
    names = read_classes(collection.database, view.state).names
    prediction = _predict(model, positives.points, names) if model else None
    return Answer(space.model_id, prediction, results, warning)


def _described(collection: Collection, query: Query, space: Space, model: Model | None) -> Located:
    """The query's picture, if it has to be decoded, rounded as if it had been stored."""
    data = query.picture() if query.picture else None
    if query.image is not None and query.crop:
        data = read_original(collection, find_source(collection, query.image))
    if data is None:
        return NOTHING
    with timed("decode"):
        picture = decode(data, crop=query.crop, max_pixels=collection.settings.max_pixels)
    with timed("describe"):
        descriptor = unpack(pack(load(space.features).describe([picture])))
        posteriors = unpack(pack(model.encode(descriptor))) if model else descriptor[:, :0]
    return Located(np.zeros(1, np.int64), Points(descriptor, posteriors))


def _marked(connection: Connection, space: Space, ids: Sequence[int]) -> Located:
    located = read_points(connection, space, list(set(ids)))
    if unknown := set(ids) - set(located.ids.tolist()):
        raise no_image(min(unknown))
    return located


def _results(
    collection: Collection, connection: Connection, view: View, hits: Iterator[Hit], count: int
) -> list[Result]:
    results: list[Result] = []
    # Goes round again only if an image was deleted during this search.
    while scores := dict(islice(hits, count - len(results))):
        found = read_images(collection, connection, view.state, list(scores))
        results += [Result(**vars(image), score=scores[image.id]) for image in found.values()]
    return results


def _predict(model: Model, positives: Points, names: dict[int, str]) -> Prediction | None:
    [class_id], [probability] = model.predict(positives.posteriors[:1])
    return Prediction(names[class_id], float(probability)) if class_id >= 0 else None
