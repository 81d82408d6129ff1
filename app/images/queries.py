"""Looking images up: one, a page of them, and the counts by label and folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from app.collection import Collection
from app.errors import NotFound
from app.images.addresses import thumbnail_query
from app.store.classes import read_classes
from app.store.database import Connection, Database, State, read_state
from app.store.folders import folder_counts
from app.store.images import present_rows
from app.store.listings import Facet, count_images, image_rows, read_sources
from app.store.prompts import read_prompts
from app.store.text import MAX_KEY, checked, composed, readable
from app.store.words import read_embedded

API = "/api/v1"


@dataclass
class Prediction:
    label: str
    probability: float


@dataclass
class Image:
    id: int
    name: str
    key: str | None
    label: str | None  # the first of `labels`
    guess: Prediction | None  # the likeliest of `guesses`
    metadata: dict[str, Any]
    width: int
    height: int
    thumbnail_url: str
    labels: list[str]
    guesses: list[Prediction]
    not_labels: list[str]
    no_class: bool
    confirmed: bool
    skipped: bool


@dataclass
class ImageDetail(Image):
    path: str | None  # of a scanned file
    media_type: str
    size: int
    sha256: str
    embedded: dict[str, Any]  # what the file and its sidecar say


@dataclass
class Count:
    name: str
    count: int


@dataclass
class ClassCount(Count):
    id: int  # stays the same when the class is renamed


def read_images(
    collection: Collection, connection: Connection, state: State, ids: Sequence[int]
) -> dict[int, Image]:
    """The present images among `ids`, in that order."""
    address = f"{collection.settings.root_path}{API}/images"
    found = {row[0]: _image(row, address) for row in image_rows(connection, state, ids)}
    return {image_id: found[image_id] for image_id in ids if image_id in found}


def read_details(
    collection: Collection, connection: Connection, ids: Sequence[int]
) -> dict[int, ImageDetail]:
    images = read_images(collection, connection, read_state(connection), ids)
    sources, said = read_sources(connection, ids), read_embedded(connection, ids)
    return {
        image_id: ImageDetail(
            **vars(image),
            path=readable(source.path) if source.path else None,
            media_type=source.media_type,
            size=source.size,
            sha256=source.digest,
            embedded=said[image_id],
        )
        for image_id, image in images.items()
        if (source := sources.get(image_id))
    }


def get_image(collection: Collection, image_id: int) -> ImageDetail:
    with collection.database.read() as connection:
        if image := read_details(collection, connection, [image_id]).get(image_id):
            return image
    raise no_image(image_id)


def id_of_key(collection: Collection, key: str) -> int:
    with collection.database.read() as connection:
        for image_id in present_rows(connection, "key", [checked(key, "A key", MAX_KEY)]):
            return image_id
    raise no_image(key)


def count_by(collection: Collection, facet: Facet | Literal["guess"]) -> list[Count]:
    counts = _counts(collection.database, facet)
    return [Count(name, counts[name]) for name in sorted(counts, key=str.casefold)]


def list_classes(collection: Collection, facet: Literal["label", "guess"]) -> list[ClassCount]:
    """A class that is taught by name is listed even with no label."""
    counts = _counts(collection.database, facet)
    with collection.database.read() as connection:
        named = {class_id for class_id, _ in read_prompts(connection)} if facet == "label" else ()
        classes = read_classes(collection.database, read_state(connection))
    listed = [
        ClassCount(name, counts.get(name, 0), class_id)
        for class_id, name in classes.names.items()
        if class_id not in classes.merged_into and (name in counts or class_id in named)
    ]
    return sorted(listed, key=lambda each: each.name.casefold())


def list_folders(collection: Collection, parent: str) -> list[Count]:
    prefix = f"{composed(parent).strip('/')}/".lstrip("/")
    totals: Counter[str] = Counter()
    for name, count in folder_counts(collection.database, parent).items():
        if name.startswith(prefix) and (below := name[len(prefix) :]):
            totals[prefix + below.partition("/")[0]] += count
    return [Count(name, totals[name]) for name in sorted(totals, key=str.casefold)]


def no_image(id_or_key: int | str) -> NotFound:
    kind = "key" if isinstance(id_or_key, str) else "id"
    return NotFound(f"There is no image with the {kind} {id_or_key!r}.")


def _counts(database: Database, facet: Facet | Literal["guess"]) -> dict[str, int]:
    if facet != "guess":
        return count_images(database, facet)
    from app.store.guess_counts import count_guesses  # slow to import

    counts = count_guesses(database)
    names = read_classes(database, database.state()).names
    return {names[class_id]: count for class_id, count in counts.items() if class_id is not None}


def _image(row: Sequence[Any], address: str) -> Image:
    image_id, name, key, metadata, width, height, picture_id, stated, predicted, *review = row
    labels: list[str] = []
    not_labels: list[str] = []
    for _, positive, label in _sorted_lines(stated) if stated else ():
        (labels if positive == "1" else not_labels).append(label)
    guesses: list[Prediction] = []
    for probability, label in _sorted_lines(predicted) if predicted else ():
        # Rounded, since SQLite and PostgreSQL write out different numbers of digits.
        guesses.insert(0, Prediction(label, round(float(probability), 10)))
    return Image(
        image_id,
        name,
        key,
        labels[0] if labels else None,
        guesses[0] if guesses else None,
        metadata or {},
        width,
        height,
        f"{address}/{image_id}/thumbnail?{thumbnail_query(image_id, picture_id)}",
        labels,
        guesses,
        not_labels,
        review[0] is not None,
        bool(review[1]),
        bool(review[2]),
    )


def _sorted_lines(text: str) -> list[list[str]]:
    """The lines' fields, by the number that comes first."""
    if "\n" not in text:
        return [text.split("\t")]
    return sorted((line.split("\t") for line in text.split("\n")), key=lambda line: float(line[0]))
