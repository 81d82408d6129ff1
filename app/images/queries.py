"""Looking images up: one, a page of them, and the counts by label and folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import Connection, and_, bindparam, func, select

from app.collection import Collection
from app.errors import NotFound
from app.store.among import AmongIds
from app.store.database import Database, State, chunks, read_state
from app.store.filters import Filter
from app.store.tables import guesses, images, pictures, present
from app.store.text import composed, readable

API = "/api/v1"
Order = Literal["newest", "oldest", "mixed"]
SHUFFLING_PRIME = 2_654_435_761  # above any count, so stepping by it visits each image once


@dataclass
class Prediction:
    label: str
    probability: float


@dataclass
class Image:
    id: int
    name: str
    key: str | None
    label: str | None
    guess: Prediction | None
    metadata: dict[str, Any]
    width: int
    height: int
    thumbnail_url: str


@dataclass
class ImageDetail(Image):
    path: str | None  # of a scanned file
    media_type: str
    size: int
    sha256: str


@dataclass
class ImagePage:
    items: list[Image]
    total: int


@dataclass
class Count:
    name: str
    count: int


def read_images(
    collection: Collection, connection: Connection, state: State, ids: Sequence[int]
) -> dict[int, Image]:
    """The present images among `ids`, in that order."""
    root = collection.settings.root_path
    found = {
        row[0]: Image(*_fields(row, root))
        for chunk in chunks(ids)
        for row in connection.execute(_BY_ID, {"model": state.model_id, "ids": chunk}).all()
    }
    return {image_id: found[image_id] for image_id in ids if image_id in found}


def get_image(collection: Collection, image_id: int) -> ImageDetail:
    with collection.database.read() as connection:
        bound = {"model": read_state(connection).model_id, "ids": [image_id]}
        row = connection.execute(_DETAIL, bound).first()
    if row is None:
        raise no_image(image_id)
    path = row.path and readable(row.path)
    image = Image(*_fields(row, collection.settings.root_path))
    return ImageDetail(
        **vars(image), path=path, media_type=row.media_type, size=row.size, sha256=row.digest
    )


def list_images(
    collection: Collection,
    wanted: Filter,
    limit: int,
    offset: int = 0,
    order: Order = "newest",
) -> ImagePage:
    with collection.database.read() as connection:
        state = read_state(connection)
        ids = collection.selections.get(connection, state, wanted).ids
        places = range(len(ids))[:: -1 if order == "newest" else 1][offset : offset + limit]
        step = SHUFFLING_PRIME if order == "mixed" else 1
        page = [int(ids[place * step % len(ids)]) for place in places]
        found = read_images(collection, connection, state, page)
    return ImagePage(list(found.values()), len(ids))


def count_by(collection: Collection, what: Literal["label", "guess", "folder"]) -> list[Count]:
    """How many images have each value. A folder's count leaves out its sub-folders."""
    with collection.database.read() as connection:
        state = read_state(connection)
        # Counting guesses is the slowest, and labelling does not change them.
        changed = images.c.content_revision if what == "guess" else images.c.revision
        last_change = connection.scalar(select(func.max(changed))) or 0
    return _counts(collection.database, what, state.uid, state.model_id, last_change)


def list_folders(collection: Collection, parent: str) -> list[Count]:
    prefix = f"{composed(parent).strip('/')}/".lstrip("/")
    totals: Counter[str] = Counter()
    for folder in count_by(collection, "folder"):
        if folder.name.startswith(prefix) and (below := folder.name[len(prefix) :]):
            totals[prefix + below.partition("/")[0]] += folder.count
    return [Count(*each) for each in totals.items()]


def no_image(image_id: int) -> NotFound:
    return NotFound(f"There is no image with the id {image_id}.")


@lru_cache(maxsize=8)
def _counts(
    database: Database, what: str, uid: str, model_id: int | None, as_of: int
) -> list[Count]:
    """`uid` and `as_of` only tell the cache when to count again."""
    column = guesses.c.label if what == "guess" else images.c[what]
    source = images.join(guesses, _GUESSED) if what == "guess" else images
    query = select(column, func.count()).select_from(source).where(present, column.is_not(None))
    with database.read() as connection:
        rows = connection.execute(query.group_by(column), {"model": model_id})
        return sorted((Count(*row) for row in rows), key=lambda each: each.name.casefold())


def _fields(row: Sequence[Any], root: str) -> tuple[Any, ...]:
    image_id, name, key, label, guess, probability, metadata, width, height, picture_id = row[:10]
    # The picture's id lets browsers keep a thumbnail until the image shows something else.
    url = f"{root}{API}/images/{image_id}/thumbnail?v={picture_id}"
    guessed = guess and Prediction(guess, probability)
    return image_id, name, key, label, guessed, metadata or {}, width, height, url


_GUESSED = and_(
    guesses.c.picture_id == images.c.picture_id, guesses.c.model_id == bindparam("model")
)
_BY_ID = (
    select(
        *images.c["id", "name", "key", "label"],
        *guesses.c["label", "probability"],
        images.c.metadata,
        *pictures.c["width", "height", "id"],
    )
    .join_from(images, pictures)
    .outerjoin(guesses, _GUESSED)
    .where(present, AmongIds(images.c.id))
)
_DETAIL = _BY_ID.add_columns(images.c.path, *pictures.c["media_type", "size", "digest"])
