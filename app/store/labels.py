"""Classes, and the labels by which people assign images to them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from app.store.among import AmongIds
from app.store.database import Database, State, chunks
from app.store.images import update_images
from app.store.tables import absent, classes, collection, images, labels, present


class Classes(NamedTuple):
    names: dict[int, str]  # a merged class has the name of the one that it joined
    merged_into: dict[int, int]


def read_classes(database: Database, state: State) -> Classes:
    return _read_classes(database, state.uid, state.classes_revision)


def labels_of(connection: Connection, ids: Sequence[int]) -> dict[int, list[str]]:
    """The class names of each image that has some."""
    found: dict[int, list[str]] = {}
    for chunk in chunks(ids):
        for image_id, name in connection.execute(_OF_IMAGES, {"ids": chunk}):
            found.setdefault(image_id, []).append(name)
    return found


def set_labels(
    connection: Connection, state: State, wanted: Mapping[int, Sequence[str]]
) -> list[int]:
    """Within a write, replace images' labels. Gives the ids of those that changed."""
    before = labels_of(connection, list(wanted))
    unique = {image_id: list(dict.fromkeys(names)) for image_id, names in wanted.items()}
    changes = {i: names for i, names in unique.items() if names != before.get(i, [])}
    ids = class_ids(connection, state, [name for names in changes.values() for name in names])
    for chunk in chunks([image_id for image_id in changes if image_id in before]):
        connection.execute(_CLEAR, {"ids": chunk})
    if rows := [
        {"image_id": image_id, "class_id": ids[name], "position": position}
        for image_id, names in changes.items()
        for position, name in enumerate(names)
    ]:
        connection.execute(insert(labels), rows)
    update_images(connection, state, {image_id: {} for image_id in changes})
    return list(changes)


def find_classes(connection: Connection, names: Sequence[str]) -> dict[str, int]:
    return {
        name: class_id
        for chunk in chunks(list(set(names)))
        for name, class_id in connection.execute(_NAMED, {"names": chunk})
    }


def class_ids(connection: Connection, state: State, names: Sequence[str]) -> dict[str, int]:
    """Within a write, the id of each class, made if need be."""
    ids = find_classes(connection, names)
    if new := [{"name": name} for name in sorted(set(names) - set(ids))]:
        adding = insert(classes).returning(classes.c.name, classes.c.id)
        ids |= dict(connection.execute(adding, new).all())
        _announce(connection, state)
    return ids


def rename_class(connection: Connection, state: State, class_id: int, name: str) -> None:
    connection.execute(update(classes).where(classes.c.id == class_id).values(name=name))
    _announce(connection, state)


def merge_class(connection: Connection, state: State, source: int, target: int) -> None:
    moving = labels.c.class_id == source
    has_target = select(labels.c.image_id).where(labels.c.class_id == target).correlate(None)
    connection.execute(delete(labels).where(moving, labels.c.image_id.in_(has_target)))
    connection.execute(update(labels).where(moving).values(class_id=target))
    joining = (classes.c.id == source) | (classes.c.merged_into == source)
    connection.execute(update(classes).where(joining).values(name=None, merged_into=target))
    _announce(connection, state)


def merged_into(connection: Connection) -> dict[int, int]:
    merged = select(classes.c.id, classes.c.merged_into).where(classes.c.name.is_(None))
    return dict(connection.execute(merged).all())


def count_labels(connection: Connection) -> Counter[int]:
    """Present images by class. Subtracting the few absent ones spares a join for every label."""
    every, missing = (Counter(dict(connection.execute(q).all())) for q in (_COUNTS, _HIDDEN))
    return every - missing


def labelled_images(connection: Connection) -> list[tuple[int, int]]:
    """The id and the class of each label on a present image."""
    query = (
        select(labels.c.image_id, labels.c.class_id)
        .join_from(labels, images)
        .where(present.is_(True))
    )
    return [(image_id, class_id) for image_id, class_id in connection.execute(query)]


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
_OF_IMAGES = (
    select(labels.c.image_id, classes.c.name)
    .join_from(labels, classes)
    .where(AmongIds(labels.c.image_id))
    .order_by(labels.c.position)
)
_CLEAR = delete(labels).where(AmongIds(labels.c.image_id))
_COUNTS = select(labels.c.class_id, func.count()).group_by(labels.c.class_id)
_HIDDEN = _COUNTS.where(labels.c.image_id.in_(select(images.c.id).where(absent)))
