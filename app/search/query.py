"""A search, from a picture or marked images to a page of results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile, tee
from typing import Any, Literal, NamedTuple

import numpy as np

from app.collection import Collection
from app.errors import Invalid, Unavailable
from app.images.files import find_source, read_original
from app.images.queries import Image, Prediction, no_image, read_images
from app.observability import timed
from app.search.retrieval import Hit, Overlap, matches_first, one_per_value, ranked, without_values
from app.store.classes import read_classes
from app.store.database import Connection, Space, State
from app.store.filters import EVERYTHING, Filter
from app.store.models import active_model
from app.store.pictures import digest_of
from app.store.vectors import NOTHING, Located, joined, pack, read_points, unpack
from features.image.decode import Box, Picture, decode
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
    text: str | None = None  # for `words.search_with_words`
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
            raise Invalid("Give a picture or a stored image, not both.")
        pictured = self.picture is not None or self.image is not None
        if self.crop and not pictured:
            raise Invalid("A crop needs a picture.")
        if not (pictured or self.positive or self.text):
            raise Invalid("A search needs a picture, a stored image, text or a positive id.")
        if self.mode == "match" and not self.match:
            raise Invalid("mode=match and match=false contradict each other.")
        if self.mode == "match" and self.text:
            raise Invalid("mode=match takes no text.")
        if self.mode == "match" and not pictured:
            raise Invalid("mode=match needs a picture or a stored image.")
        if self.exclude_same and self.image is None and not self.positive:
            raise Invalid("exclude_same needs a stored image or a positive id.")
        if both := {self.image, *self.positive} & set(self.negative):
            raise Invalid(f"Image {both.pop()} is marked both positive and negative.")
        if max(len(self.positive), len(self.negative)) > MAX_MARKS:
            raise Invalid(f"A search takes at most {MAX_MARKS} marks of each kind.")

    @property
    def own(self) -> list[int]:
        """The stored image that is searched by, if any."""
        return [] if self.image is None else [self.image]

    @property
    def marked(self) -> set[int]:
        """The images that are left out of the answer."""
        return {*self.own, *self.positive, *self.negative}


@dataclass
class Result(Image):
    score: float
    match: Overlap | None = None


@dataclass
class Answer:
    model: int | None
    prediction: Prediction | None
    results: list[Result]
    warning: str | None  # why the active model was not used, or matches may be missing
    matching: bool = False  # whether matches were looked for
    awaiting_keypoints: int = 0  # images that cannot be matched until a job has come to them
    awaiting_words: int = 0  # images that words cannot find by what they show yet


class Decoded(NamedTuple):
    picture: Picture
    digest: str | None  # of the file, if it is to be matched whole


def parse_crop(text: str | None) -> Box | None:
    if not text:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise Invalid("A crop is left,top,right,bottom, as fractions from 0 to 1.") from None
    return left, top, right, bottom


def search(collection: Collection, query: Query) -> Answer:
    # Before a connection is taken, since a large picture may have to wait for memory.
    decoded = decoded_picture(collection, query)
    with collection.database.read() as connection:
        view = collection.index.view(connection)
        model, warning = active_model(collection.database, view.state)
        model = model if query.mode == "auto" else None
        space = Space(view.state.features, view.state.model_id if model else None)
        own, marked = query.own, query.marked
        liked = [each for each in query.positive if each != query.image]
        positives = joined(
            [
                _described(decoded.picture, space, model) if decoded else NOTHING,
                _marked(connection, space, [] if query.crop else own),
                _marked(connection, space, liked),
            ]
        )
        negatives = _marked(connection, space, query.negative)

        def unmarked(toward: Points, away: Points) -> Iterator[Hit]:
            hits = ranked(connection, view, model, toward, away, query.filter)
            return (hit for hit in hits if hit.id not in marked)

        hits = unmarked(positives.points, negatives.points)
        matcher = None
        with timed("rank"):
            if query.match and (decoded or own):
                from app.search.matching import Matcher  # slow to import

                matcher = Matcher(collection, connection, view.state, query.filter, marked)
                subject = matcher.subject(*decoded, query.crop) if decoded else matcher.stored(*own)
                if liked or query.negative:  # marks would lead away from the picture's copies
                    alike = unmarked(positives.points.row(0), negatives.points.take(slice(0)))
                else:
                    alike, hits = tee(hits)
                others = iter(()) if query.mode == "match" else hits
                hits = matches_first(matcher.matches(subject, alike), others)
            results = read_results(collection, connection, view.state, query, hits)
    names = read_classes(collection.database, view.state).names
    prediction = _predict(model, positives.points, names) if model else None
    if matcher is None:
        return Answer(space.model_id, prediction, results, warning)
    if matcher.problem:
        if query.mode == "match" and not results:  # which would say that it is not held
            raise Unavailable(f"Whether the picture is held cannot be told. {matcher.problem}")
        warning = f"{warning or ''} Matches may be missing. {matcher.problem}".lstrip()
    return Answer(space.model_id, prediction, results, warning, True, matcher.view.awaiting)


def decoded_picture(collection: Collection, query: Query) -> Decoded | None:
    data = query.picture() if query.picture else None
    if query.image is not None and query.crop:
        data = read_original(collection, find_source(collection, query.image))
    if data is None:
        return None
    with timed("decode"):
        picture = decode(data, crop=query.crop, max_pixels=collection.settings.max_pixels)
    return Decoded(picture, digest_of(data) if query.match and not query.crop else None)


def _described(picture: Picture, space: Space, model: Model | None) -> Located:
    """Rounded as if it had been stored."""
    with timed("describe"):
        descriptor = unpack(pack(load(space.features).describe([picture])))
        posteriors = unpack(pack(model.encode(descriptor))) if model else descriptor[:, :0]
    return Located(np.zeros(1, np.int64), Points(descriptor, posteriors))


def _marked(connection: Connection, space: Space, ids: Sequence[int]) -> Located:
    if not ids:
        return NOTHING
    located = read_points(connection, space, list(set(ids)))
    if unknown := set(ids) - set(located.ids.tolist()):
        raise no_image(min(unknown))
    return located


def read_results(
    collection: Collection, connection: Connection, state: State, query: Query, hits: Iterator[Hit]
) -> list[Result]:
    """The page of the hits that the query asks for."""
    if (least := query.min_score) is not None:
        hits = takewhile(lambda hit: hit.score >= least, hits)
    if query.exclude_same:
        hits = without_values(connection, hits, query.exclude_same, [*query.own, *query.positive])
    if query.group_by:
        hits = one_per_value(connection, hits, query.group_by)
    hits = islice(hits, query.offset, None)
    results: list[Result] = []
    # Goes round again only if an image was deleted during this search.
    while page := {hit.id: hit for hit in islice(hits, query.k - len(results))}:
        for image in read_images(collection, connection, state, list(page)).values():
            fields: list[Any] = [*vars(image).values(), page[image.id].score, page[image.id].match]
            results.append(Result(*fields))  # by position, which is quicker than by name
    return results


def _predict(model: Model, positives: Points, names: dict[int, str]) -> Prediction | None:
    [class_id], [probability] = model.predict(positives.posteriors[:1])
    return Prediction(names[class_id], float(probability)) if class_id >= 0 else None
