"""Classes: their names, and renaming and merging them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from app.store.database import Database, State, chunks
from app.store.label_history import note_renaming
from app.store.tables import classes, collection, labels


class Classes(NamedTuple):
    names: dict[int, str]  # a merged class has the name of the one that it joined
    merged_into: dict[int, int]


def read_classes(database: Database, state: State) -> Classes:
    return _read_classes(database, state.uid, state.classes_revision)


def find_classes(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    return {
        name: class_id
        for chunk in chunks(list(set(names)))
        for name, class_id in connection.execute(_NAMED, {"names": chunk})
    }


def ensure_classes(connection: Connection, state: State, names: set[str]) -> dict[str, int]:
    """Within a write, the id of each class, made if need be."""
    ids = find_classes(connection, names)
    if new := [{"name": name} for name in sorted(names - set(ids))]:
        adding = insert(classes).returning(classes.c.name, classes.c.id)
        ids |= dict(connection.execute(adding, new).all())
        _announce(connection, state)
    return ids


def rename_class(connection: Connection, state: State, class_id: int, name: str) -> None:
    note_renaming(connection, class_id, name)
    connection.execute(update(classes).where(classes.c.id == class_id).values(name=name))
    _announce(connection, state)


def merge_class(connection: Connection, state: State, source: int, target: int) -> None:
    """An image that is not of the source may be of the target, so that denial does not carry."""
    note_renaming(connection, source, None)
    own, theirs = (labels.c.class_id == class_id for class_id in (source, target))
    holders = select(labels.c.image_id).correlate(None)
    if connection.scalar(select(exists().where(theirs, labels.c.positive))):
        connection.execute(delete(labels).where(own, ~labels.c.positive))
    denied = theirs & ~labels.c.positive & labels.c.image_id.in_(holders.where(own))
    connection.execute(delete(labels).where(denied))
    connection.execute(delete(labels).where(own, labels.c.image_id.in_(holders.where(theirs))))
    connection.execute(update(labels).where(own).values(class_id=target))
    joining = (classes.c.id == source) | (classes.c.merged_into == source)
    connection.execute(update(classes).where(joining).values(name=None, merged_into=target))
    _announce(connection, state)


def _announce(connection: Connection, state: State) -> None:
    connection.execute(update(collection).values(classes_revision=state.revision))


@lru_cache(maxsize=2)
def _read_classes(database: Database, uid: str, revision: int) -> Classes:
    with database.read() as connection:
        rows = connection.execute(select(classes)).all()
    names = {row.id: row.name for row in rows}
    merged = {row.id: row.merged_into for row in rows if row.merged_into}
    return Classes(names | {source: names[target] for source, target in merged.items()}, merged)


_NAMED = select(*classes.c["name", "id"]).where(classes.c.name.in_(bindparam("names")))
