"""The collection as CSV, which `label` reads back."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from app.collection import Collection
from app.labels.spreadsheet.cells import escaped
from app.store.listings import export_rows
from app.store.text import readable

HEADER = ("id", "image", "key", "label", "guess", "probability", "metadata", "path")


def export_csv(collection: Collection) -> Iterator[bytes]:
    yield _lines([HEADER]).encode("utf-8-sig")  # without the mark, Excel misreads accents
    for rows in export_rows(collection.database):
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
