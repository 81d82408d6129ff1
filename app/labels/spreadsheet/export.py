"""The collection as CSV, which `label` reads back."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence

from app.collection import Collection
from app.images.queries import ImageDetail, read_details
from app.labels.spreadsheet.cells import escaped
from app.store.database import read_state
from app.store.filters import EVERYTHING
from app.store.listings import most_labels

HEADER = ("id", "image", "key", "label", "guess", "probability", "metadata", "path", "sha256")


def export_csv(collection: Collection) -> Iterator[bytes]:
    """An image's further labels follow in the columns `label 2`, `label 3` and so on."""
    with collection.database.read() as connection:
        more = [f"label {number}" for number in range(2, most_labels(connection) + 1)]
    # Without the mark, Excel misreads accents.
    yield _lines([[*HEADER, "guesses", *more]]).encode("utf-8-sig")
    for page in all_images(collection):
        yield _lines(_cells(image, len(more)) for image in page).encode()


def all_images(collection: Collection) -> Iterator[list[ImageDetail]]:
    """In order of id, a page at a time, with no transaction open in between."""
    with collection.database.read() as connection:
        ids = collection.selections.get(connection, read_state(connection), EVERYTHING).ids
    for start in range(0, len(ids), 5_000):
        with collection.database.read() as connection:
            page = read_details(collection, connection, ids[start : start + 5_000].tolist())
        yield list(page.values())


def _cells(image: ImageDetail, more: int) -> Sequence[object]:
    guess, guesses = image.guess, "; ".join(each.label for each in image.guesses)
    texts = [image.name, image.key, image.label, guess and guess.label, guesses, *image.labels[1:]]
    name, key, label, likeliest, *rest = (text and escaped(text) for text in texts)
    probability = guess and f"{guess.probability:.3f}"
    metadata = image.metadata and json.dumps(image.metadata, ensure_ascii=False)
    cells = [image.id, name, key, label, likeliest, probability, metadata or None, image.path]
    return [*cells, image.sha256, *rest, *[None] * (more + 1 - len(rest))]


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
