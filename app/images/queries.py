"""Looking images up: one, a page of them, and the counts by label and folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from app.collection import Collection
from app.errors import NotFound
from app.store.database import Connection, State, read_state
from app.store.filters import Filter
from app.store.listings import Facet, count_images, image_rows, read_sources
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
    found = {row[0]: _image(row, root) for row in image_rows(connection, state, ids)}
    return {image_id: found[image_id] for image_id in ids if image_id in found}


def get_image(collection: Collection, image_id: int) -> ImageDetail:
    with collection.database.read() as connection:
        image = read_images(collection, connection, read_state(connection), [image_id]).get(
            image_id
        )
        source = read_sources(connection, [image_id]).get(image_id)
    if not (image and source):
        raise no_image(image_id)
    path = readable(source.path) if source.path else None
    return ImageDetail(
        **vars(image),
        path=path,
        media_type=source.media_type,
        size=source.size,
        sha256=source.digest,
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


def count_by(collection: Collection, facet: Facet) -> list[Count]:
    counts = count_images(collection.database, facet)
    return [Count(name, counts[name]) for name in sorted(counts, key=str.casefold)]


def list_folders(collection: Collection, parent: str) -> list[Count]:
    prefix = f"{composed(parent).strip('/')}/".lstrip("/")
    totals: Counter[str] = Counter()
    for folder in count_by(collection, "folder"):
        if folder.name.startswith(prefix) and (below := folder.name[len(prefix) :]):
            totals[prefix + below.partition("/")[0]] += folder.count
    return [Count(*each) for each in totals.items()]


def no_image(image_id: int) -> NotFound:
    return NotFound(f"There is no image with the id {image_id}.")


def _image(row: Sequence[Any], root: str) -> Image:
    image_id, name, key, label, guess, probability, metadata, width, height, picture_id = row
    # The picture's id lets browsers keep a thumbnail until the image shows something else.
    url = f"{root}{API}/images/{image_id}/thumbnail?v={picture_id}"
    guessed = guess and Prediction(guess, probability)
    return Image(image_id, name, key, label, guessed, metadata or {}, width, height, url)
