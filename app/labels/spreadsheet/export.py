"""The collection as CSV, which `label` reads back."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Text, cast, select

from app.collection import Collection
from app.labels.spreadsheet.cells import escaped
from app.store.tables import guesses, images, present
from app.store.text import readable

HEADER = ("id", "image", "key", "label", "guess", "probability", "metadata", "path")


def export_csv(collection: Collection) -> Iterator[bytes]:
    yield _lines([HEADER]).encode("utf-8-sig")  # without the mark, Excel misreads accents
    model_id = collection.database.state().model_id
    guessed = (guesses.c.picture_id == images.c.picture_id) & (guesses.c.model_id == model_id)
    query = (
        select(*images.c["id", "name", "key", "label"], *guesses.c["label", "probability"])
        .add_columns(cast(images.c.metadata, Text), images.c.path)
        .outerjoin_from(images, guesses, guessed)
        .where(present)
        .order_by(images.c.id)
        .limit(5_000)
    )
    last = 0
    while True:
        with collection.database.read() as connection:
            rows = connection.execute(query.where(images.c.id > last)).all()
        if not rows:
            return
        last = rows[-1].id
        yield _lines(_cells(*row) for row in rows).encode()


def _cells(image_id: int, *values: Any) -> Sequence[object]:
    *texts, chance, metadata, path = values
    probability = f"{chance:.3f}" if texts[-1] else None
    cells = (text and escaped(text) for text in texts)
    return image_id, *cells, probability, metadata, path and readable(path)


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
