"""Descriptors and posteriors, between SQL rows and arrays."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Row,
    ScalarSelect,
    Text,
    bindparam,
    cast,
    func,
    select,
)

from app.store.among import AmongIds
from app.store.database import Database, Space, chunks
from app.store.tables import descriptors, images, posteriors, present
from learning.retrieval.ranking import Points

Ids = NDArray[np.int64]
STORED = np.dtype("<f2")


class Located(NamedTuple):
    """Images and their points, row for row."""

    ids: Ids
    points: Points

    def take(self, rows: NDArray[Any]) -> "Located":
        return Located(self.ids[rows], Points(*(part[rows] for part in self.points)))

    def without_posteriors(self) -> "Located":
        return Located(self.ids, self.points._replace(posteriors=self.points.posteriors[:, :0]))


NOTHING = Located(np.empty(0, np.int64), Points(*[np.empty((0, 0), np.float32)] * 2))


def joined(parts: Sequence[Located]) -> Located:
    parts = [part for part in parts if len(part.ids)] or [NOTHING]
    if len(parts) == 1:
        return parts[0]
    ids, points = zip(*parts, strict=True)
    return Located(np.concatenate(ids), Points(*map(np.concatenate, zip(*points, strict=True))))


def shaped_like(example: Points, points: Points) -> Points:
    """`points`, with the example's columns even where there are no rows."""
    return points if len(points.descriptors) else Points(*(part[:0] for part in example))


def pack(vectors: NDArray[Any]) -> list[bytes]:
    return [row.tobytes() for row in narrow(vectors)]


def unpack(packed: Sequence[bytes]) -> NDArray[np.float32]:
    return widen(np.frombuffer(b"".join(packed), STORED).reshape(len(packed), -1))


def widen(stored: NDArray[np.float16]) -> NDArray[np.float32]:
    return _converted(stored, np.float32, cv2.CV_32F)


def narrow(vectors: NDArray[Any]) -> NDArray[np.float16]:
    return _converted(vectors, STORED, cv2.CV_16F)


def _converted(array: NDArray[Any], dtype: DTypeLike, depth: int) -> NDArray[Any]:
    """OpenCV converts float16 with the processor's instructions, 25 times as fast as NumPy."""
    if array.size <= 4:  # which it would take for a scalar
        return array.astype(dtype)
    converted: NDArray[Any] = cv2.multiply(array, np.ones(1), dtype=depth)
    return converted


def select_ids(
    connection: Connection,
    *conditions: ColumnElement[bool],
    column: Column[int] = images.c.id,
    **bound: object,
) -> Ids:
    """Sorted image ids. They travel as one string, which is several times faster than rows."""
    listing = func.aggregate_strings(cast(column, Text), ",")
    text = connection.scalar(select(listing).where(*conditions), bound)
    return np.sort(np.fromstring(text or "", np.int64, sep=","))


def read_points(connection: Connection, space: Space, ids: Sequence[int]) -> Located:
    """The present images among `ids`, in order of id."""
    return joined(
        [
            _located(space, connection.execute(_BY_ID, {**_bound(space), "ids": chunk}).all())
            for chunk in chunks(sorted(ids))
        ]
    )


def stream_points(database: Database, space: Space, ids: Ids) -> Iterator[Located]:
    """The same for very many ids, without holding the rows or a read transaction."""
    for start in range(0, len(ids), 10_000):
        with database.read() as connection:
            located = read_points(connection, space, ids[start : start + 10_000].tolist())
        if len(located.ids):
            yield located


def _bound(space: Space) -> dict[str, object]:
    return {"features": space.features, "model": space.model_id}


def _located(space: Space, rows: Sequence[Row[int, bytes, bytes]]) -> Located:
    # A row lacks a part only if it arrived after `space` stopped being the active one.
    rows = [r for r in rows if r[1] is not None and (space.model_id is None or r[2] is not None)]
    if not rows:
        return NOTHING
    ids, vectors, encoded = zip(*rows, strict=True)
    empty = np.empty((len(rows), 0), np.float32)
    return Located(
        np.array(ids),
        Points(unpack(vectors), empty if space.model_id is None else unpack(encoded)),
    )


def _of_picture(column: Column[bytes], which: ColumnElement[bool]) -> ScalarSelect[bytes]:
    own = column.table.c.picture_id == images.c.picture_id
    return select(column).where(own, which).scalar_subquery()


# Subqueries, which leave the planner no choice. It takes a model or a feature set that is newer
# than its statistics for a single row, and would join by reading all of it for each image.
_BY_ID = (
    select(
        images.c.id,
        _of_picture(descriptors.c.vector, descriptors.c.features == bindparam("features")),
        _of_picture(posteriors.c.vector, posteriors.c.model_id == bindparam("model")),
    )
    .where(present.is_(True), AmongIds(images.c.id))
    .order_by(images.c.id)
)
