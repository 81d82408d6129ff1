"""Reading the last part of each descriptor, which for `semantic` is the picture's embedding."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection, LargeBinary, func, select

from app.store.tables import descriptors, images, present
from app.store.vectors import STORED, Ids, unpack
from learning.types import Floats32


def new_embeddings(
    connection: Connection, features: str, first_column: int, after: int
) -> Iterator[tuple[int, Ids, Floats32]]:
    """In batches: the last descriptor's id, and the pictures' ids and embeddings.

    Descriptors are numbered under the write lock, so none can appear below the last one seen.
    """
    tail = func.substr(descriptors.c.vector, first_column * STORED.itemsize + 1, type_=LargeBinary)
    page = select(descriptors.c.id, descriptors.c.picture_id, tail)
    page = page.where(descriptors.c.features == features).order_by(descriptors.c.id).limit(5_000)
    while rows := connection.execute(page.where(descriptors.c.id > after)).all():
        ids, picture_ids, vectors = zip(*rows, strict=True)
        yield (after := ids[-1]), np.array(picture_ids), unpack(vectors)


def pictures_shown(connection: Connection, since: int) -> Ids:
    """(n, 2): the id and picture of each present image whose picture came after a revision."""
    query = select(images.c.id, images.c.picture_id)
    rows = connection.execute(query.where(images.c.content_revision > since, present.is_(True)))
    return np.array([*map(tuple, rows)], np.int64).reshape(-1, 2)
