"""Rows of `images`. Each write is stamped with the revision that tells other processes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, bindparam, func, insert, literal, select, update

from app.store.database import State, chunks
from app.store.tables import Presence, images, pictures, present
from app.store.text import name_columns
from app.store.words import index_words

Columns = Mapping[str, Any]
AnyRow = Row[*tuple[Any, ...]]
# All that is left of a deleted image is its id, which tells indexes to drop it.
ERASED: Columns = {"picture_id": None, **name_columns("")}
WORDED = {"name", "key", "metadata", "picture_id", "presence"}  # what a document is made from
_UPDATE = update(images).where(images.c.id == bindparam("image"))


def present_rows(
    connection: Connection, by: Literal["id", "key", "basename", "path"], values: Iterable[Any]
) -> dict[int, AnyRow]:
    """By id, the present images that have one of the values."""
    return {
        row.id: row
        for chunk in chunks(list(values))
        for row in connection.execute(_present_by(by), {"values": chunk})
    }


@cache
def _present_by(column: str) -> Select[*tuple[Any, ...]]:
    query = select(*images.c["id", "name", "key", "path", "metadata", "uploaded", "picture_id"])
    return query.where(present, images.c[column].in_(bindparam("values")))


def images_showing(connection: Connection, digests: Iterable[str]) -> dict[str, set[int]]:
    """The present images of each picture that has some."""
    query = (
        select(pictures.c.digest, images.c.id).join_from(pictures, images).where(present.is_(True))
    )
    found: dict[str, set[int]] = {}
    for chunk in chunks(list(digests)):
        for digest, image_id in connection.execute(query.where(pictures.c.digest.in_(chunk))):
            found.setdefault(digest, set()).add(image_id)
    return found


def name_endings(connection: Connection, length: int) -> list[str]:
    """Every distinct ending that file names have."""
    padded = literal(" " * length) + images.c.basename
    ending = func.substr(padded, func.length(images.c.basename) + 1)
    return list(connection.scalars(select(ending).distinct()))


def insert_images(connection: Connection, state: State, rows: Sequence[Columns]) -> list[int]:
    """Add `rows`, which all name the same columns, and give their ids."""
    if not rows:
        return []
    stamp = {"revision": state.revision, "content_revision": state.revision}
    adding = insert(images).values(presence=Presence.PRESENT, **stamp).returning(images.c.id)
    # Ids rise in the order of the rows, whatever order they are returned in.
    ids = sorted(connection.scalars(adding, rows))
    index_words(connection, ids, new=True)
    return ids


def update_images(connection: Connection, state: State, changes: Mapping[int, Columns]) -> None:
    """Set columns, by image id."""
    by_columns: dict[frozenset[str], list[Columns]] = {}
    for image_id, columns in changes.items():
        by_columns.setdefault(frozenset(columns), []).append({"image": image_id, **columns})
    for names, rows in by_columns.items():
        stamp = {"revision": state.revision}
        if names & {"picture_id", "presence"}:
            stamp["content_revision"] = state.revision
        connection.execute(_UPDATE, [{**row, **stamp} for row in rows])
    index_words(connection, [i for i, columns in changes.items() if not WORDED.isdisjoint(columns)])
