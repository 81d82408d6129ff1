"""Reading images: as answers show them, as files, and counted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from sqlalchemy import Connection, Text, and_, bindparam, cast, func, select

from app.store.among import AmongIds
from app.store.database import Database, State, chunks, read_state
from app.store.images import AnyRow
from app.store.labels import count_labels, read_classes
from app.store.tables import classes, guesses, images, labels, pictures, present
from app.store.text import readable

Facet = Literal["label", "guess", "folder"]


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
    for chunk in chunks(ids):
        yield from connection.execute(_BY_ID, {"model": state.model_id, "ids": chunk}).all()


def export_rows(database: Database) -> Iterator[Sequence[AnyRow]]:
    """Every image in order of id, a page at a time, with its metadata as JSON text and its path."""
    page = _SHOWN.add_columns(cast(images.c.metadata, Text), images.c.path)
    page, last = page.order_by(images.c.id).limit(5_000), 0
    bound = {"model": database.state().model_id}
    while True:
        with database.read() as connection:
            if not (rows := connection.execute(page.where(images.c.id > last), bound).all()):
                return
        last = rows[-1].id
        yield rows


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
        # Labelling changes no guess, and counting those is the slowest.
        last_change = connection.scalar(_LAST_CONTENT if facet in (None, "guess") else _LAST_CHANGE)
    as_of = state._replace(revision=last_change or 0, purged_revision=0, duplicates_revision=0)
    return _counts(database, facet, as_of)


@lru_cache(maxsize=8)
def _counts(database: Database, facet: Facet | None, state: State) -> dict[str, int]:
    column = images.c.folder if facet == "folder" else guesses.c.class_id
    query = select(column, func.count()).where(present, column.is_not(None)).group_by(column)
    with database.read() as connection:
        if facet is None:
            return {"": connection.execute(select(func.count()).where(present)).scalar_one()}
        if facet == "folder":
            return dict(connection.execute(query).all())
        by_class = (
            count_labels(connection)
            if facet == "label"
            else dict(connection.execute(query.where(_GUESSED), {"model": state.model_id}).all())
        )
        # Read afterwards, so that it has any class that was made meanwhile.
        names = read_classes(database, read_state(connection)).names
    counts: Counter[str] = Counter()
    for class_id, count in by_class.items():
        counts[names[class_id]] += count
    return counts


_LAST_CHANGE = select(func.max(images.c.revision))
_LAST_CONTENT = select(func.max(images.c.content_revision))
_GUESSED = and_(
    guesses.c.picture_id == images.c.picture_id, guesses.c.model_id == bindparam("model")
)
_FIRST_LABEL = (
    select(classes.c.name)
    .join_from(labels, classes)
    .where(labels.c.image_id == images.c.id)
    .order_by(labels.c.position)
    .limit(1)
)
_GUESS = select(classes.c.name).where(classes.c.id == guesses.c.class_id)
_SHOWN = (
    select(*images.c["id", "name", "key"], _FIRST_LABEL.scalar_subquery(), _GUESS.scalar_subquery())
    .add_columns(guesses.c.probability)
    .outerjoin_from(images, guesses, _GUESSED)
    .where(present)
)
_BY_ID = (
    _SHOWN.add_columns(images.c.metadata, *pictures.c["width", "height", "id"])
    .join_from(images, pictures)
    .where(AmongIds(images.c.id))
)
_SOURCES = (
    select(*images.c["id", "name", "path"], *pictures.c["digest", "media_type", "size"])
    .join_from(images, pictures)
    .where(present, AmongIds(images.c.id))
)
