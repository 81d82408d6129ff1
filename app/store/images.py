"""Writing rows of `images`, each stamped with the revision that tells other processes."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, insert, update

from app.store.database import State
from app.store.tables import Presence, images

Columns = Mapping[str, Any]


def insert_images(connection: Connection, state: State, rows: Sequence[Columns]) -> list[int]:
    """Add `rows`, which all name the same columns, and give their ids."""
    if not rows:
        return []
    stamp = {"revision": state.revision, "content_revision": state.revision}
    adding = insert(images).values(presence=Presence.PRESENT, **stamp).returning(images.c.id)
    # Ids rise in the order of the rows, whatever order they are returned in.
    return sorted(connection.scalars(adding, rows))


def update_images(connection: Connection, state: State, changes: Mapping[int, Columns]) -> None:
    """Set columns, by image id."""
    by_columns: dict[frozenset[str], list[Columns]] = {}
    for image_id, columns in changes.items():
        by_columns.setdefault(frozenset(columns), []).append({"image": image_id, **columns})
    for names, rows in by_columns.items():
        stamp = {"revision": state.revision}
        if names & {"picture_id", "presence"}:
            stamp["content_revision"] = state.revision
        connection.execute(
            update(images).where(images.c.id == bindparam("image")).values(stamp), rows
        )
