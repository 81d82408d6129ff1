"""Every picture's text-image embedding in one byte a number, which words are compared with exactly.

Words lie far from all pictures in this space, where approximate indexes lose their way.
"""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from app.store.database import Connection, Database, State
from app.store.embeddings import new_embeddings, pictures_shown
from app.store.vectors import Ids
from learning.types import Floats32

_lock = threading.Lock()


@dataclass(frozen=True)
class Embeddings:
    """Rows are only ever appended, so a search that holds an older one needs no lock."""

    centre: Floats32  # a few columns are large in every picture, and would use up the range
    codes: NDArray[np.int8]  # (room, width)
    scales: Floats32
    row_of_picture: Ids  # -1 where it is not described yet
    picture_of_image: Ids
    size: int = 0
    last_descriptor: int = 0
    revision: int = 0

    def rows(self, ids: Ids) -> Ids:
        """Of images; -1 for those that are not described yet."""
        pictures = self.picture_of_image.take(ids, mode="clip")
        return np.asarray(self.row_of_picture.take(pictures, mode="clip"))

    def vectors(self, rows: Ids) -> Floats32:
        return np.asarray(self.codes[rows] * self.scales[rows, None] + self.centre)

    def cosines(self, rows: Ids, query: Floats32) -> Floats32:
        query = np.ascontiguousarray(query, np.float32)
        return np.asarray(
            _products(self.codes, rows, query) * self.scales[rows] + self.centre @ query
        )


def read_embeddings(
    database: Database, connection: Connection, state: State, features: str, columns: range
) -> Embeddings:
    """Up to date with all that is stored. `columns` are the embedding's in the descriptor."""
    with _lock:
        held = _held(database, state.uid, features, len(columns))
        now = held[0]
        for last, pictures, vectors in new_embeddings(
            connection, features, columns.start, now.last_descriptor
        ):
            now = _appended(replace(now, last_descriptor=last), pictures, vectors)
        if now.revision < state.revision:
            ids, pictures = pictures_shown(connection, now.revision).T
            shown = _with_room(now.picture_of_image, ids.max(initial=0) + 2, 0)
            shown[ids] = pictures
            now = replace(now, picture_of_image=shown, revision=state.revision)
        held[0] = now
    return now


@lru_cache(maxsize=1)
def _held(database: Database, uid: str, features: str, width: int) -> list[Embeddings]:
    empty = np.empty((0, width), np.int8), np.empty(0, np.float32)
    return [Embeddings(np.zeros(width, np.float32), *empty, np.full(1, -1), np.zeros(1, np.int64))]


def _appended(old: Embeddings, pictures: Ids, vectors: Floats32) -> Embeddings:
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    centre = old.centre if old.size else vectors.mean(axis=0)
    new, size = slice(old.size, old.size + len(vectors)), old.size + len(vectors)
    codes, scales = _with_room(old.codes, size, 0), _with_room(old.scales, size, 0)
    scales[new] = np.abs(vectors - centre).max(axis=1) / 127 + 1e-12
    codes[new] = np.rint((vectors - centre) / scales[new, None])
    rows = _with_room(old.row_of_picture.copy(), pictures.max() + 2, -1)
    rows[pictures] = np.arange(old.size, size)
    return replace(old, centre=centre, codes=codes, scales=scales, row_of_picture=rows, size=size)


def _with_room(array: NDArray[Any], length: int, filler: int) -> NDArray[Any]:
    """Growing by half keeps the total copying linear."""
    if len(array) >= length:
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if filler:
        larger[len(array) :] = filler
    return larger


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _products(codes: NDArray[np.int8], rows: Ids, query: Floats32) -> Floats32:
    products = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        code, total = codes[rows[place]], np.float32(0)
        for column in range(len(query)):
            total += np.float32(code[column]) * query[column]
        products[place] = total
    return products
