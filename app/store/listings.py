"""Reading images: as answers show them, as files, and counted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Text,
    and_,
    bindparam,
    cast,
    exists,
    func,
    literal_column,
    select,
)

from app.store.among import AmongIds
from app.store.classes import read_classes
from app.store.database import Database, State, chunks, read_state
from app.store.images import AnyRow
from app.store.labels import count_labels
from app.store.tables import (
    absent,
    classes,
    images,
    labels,
    pictures,
    predictions,
    present,
    reviews,
)
from app.store.text import readable

Facet = Literal["label", "folder", "labelled"]


class Source(NamedTuple):
    """An image's file."""

    name: str
    path: bytes | None
    digest: str
    media_type: str
    size: int

    @property
    def place(self) -> str:
        """Where a person finds it: a scanned file's path, or an upload's name."""
        return readable(self.path) if self.path else self.name


def image_rows(connection: Connection, state: State, ids: Sequence[int]) -> Iterator[AnyRow]:
    """With the labels as lines of position, sign and name, and the guesses likewise."""
    for chunk in chunks(ids):
        yield from connection.execute(_BY_ID, {"model": state.model_id, "ids": chunk}).all()


def most_labels(connection: Connection) -> int:
    """A bound on the number of labels that one image has."""
    return 1 + (
        connection.scalar(select(func.max(labels.c.position)).where(labels.c.positive)) or 0
    )


def read_sources(connection: Connection, ids: Sequence[int]) -> dict[int, Source]:
    return {
        row[0]: Source(*row[1:])
        for chunk in chunks(ids)
        for row in connection.execute(_SOURCES, {"ids": chunk})
    }


def count_images(database: Database, facet: Facet | None) -> dict[str, int]:
    """How many images have each value or, with no facet, there are. Sub-folders count apart."""
    with database.read() as connection:
        state = read_state(connection)
        last_change = connection.scalar(_LAST_CHANGE if facet else LAST_CONTENT)
    as_of = state._replace(revision=last_change or 0, purged_revision=0, duplicates_revision=0)
    return _counts(database, facet, as_of)


@lru_cache(maxsize=8)
def _counts(database: Database, facet: Facet | None, state: State) -> Counter[str]:
    with database.read() as connection:
        if facet is None:
            return Counter({"": connection.execute(_PRESENT).scalar_one()})
        if facet == "labelled":
            return Counter({"": connection.execute(_LABELLED).scalar_one()})
        if facet == "folder":
            return Counter(dict(connection.execute(_FOLDERS).all()))
        by_class = count_labels(connection)
        # Read afterwards, so that it has any class that was made meanwhile.
        names = read_classes(database, read_state(connection)).names
    return Counter({names[class_id]: count for class_id, count in by_class.items()})


def _lines(*fields: ColumnElement[Any]) -> ColumnElement[str]:
    """A class's name holds no tab or line break."""
    # Literals, since SQLAlchemy writes a bound separator into the statement anew for each call.
    line: ColumnElement[str] = cast(fields[0], Text)
    for field in fields[1:]:
        line = line + literal_column("'\t'", Text) + cast(field, Text)
    return func.aggregate_strings(line, literal_column("'\n'"))  # type: ignore[arg-type]


# What a person has denied is no longer shown as a guess.
not_denied = and_(
    ~exists()
    .where(labels.c.image_id == images.c.id, labels.c.class_id == predictions.c.class_id)
    .where(labels.c.positive.is_(False))
    .correlate(images, predictions),
    ~exists()
    .where(reviews.c.image_id == images.c.id, reviews.c.no_class >= predictions.c.class_id)
    .correlate(images, predictions),
)
_LAST_CHANGE = select(func.max(images.c.revision))
LAST_CONTENT = select(func.max(images.c.content_revision))
_OWN = predictions.c.picture_id == images.c.picture_id, predictions.c.model_id == bindparam("model")
_FOLDERS = select(images.c.folder, func.count()).where(present).group_by(images.c.folder)
_ALL = select(func.count()).select_from(images)  # which SQLite counts a page at a time
_PRESENT = select(_ALL.scalar_subquery() - _ALL.where(absent).scalar_subquery())
_LABELLED = select(func.count(labels.c.image_id.distinct())).where(
    labels.c.positive, labels.c.image_id.not_in(select(images.c.id).where(absent))
)
_LABELS = select(_lines(labels.c.position, cast(labels.c.positive, Integer), classes.c.name)).where(
    labels.c.image_id == images.c.id, labels.c.class_id == classes.c.id
)
_GUESSES = select(_lines(predictions.c.probability, classes.c.name)).where(
    *_OWN, predictions.c.class_id == classes.c.id, not_denied
)
_BY_ID = (
    select(*images.c["id", "name", "key", "metadata"], *pictures.c["width", "height", "id"])
    .add_columns(*(each.correlate(images).scalar_subquery() for each in (_LABELS, _GUESSES)))
    .add_columns(*reviews.c["no_class", "confirmed", "skipped"])
    .join_from(images, pictures)
    .outerjoin(reviews, reviews.c.image_id == images.c.id)
    .where(present, AmongIds(images.c.id))
)
_SOURCES = (
    select(*images.c["id", "name", "path"], *pictures.c["digest", "media_type", "size"])
    .join_from(images, pictures)
    .where(present, AmongIds(images.c.id))
)
