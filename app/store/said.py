"""Storing what files and their sidecars say once their images exist, and reading keywords."""

from collections.abc import Mapping

from sqlalchemy import Connection, Text, cast, delete, exists, insert, select

from app.store.among import AmongIds
from app.store.database import State, chunks
from app.store.images import update_images
from app.store.tables import images, present
from app.store.words import (
    Fields,
    embedded,
    index_words,
    insert_embedded,
    read_embedded,
    sidecars,
    unread,
)


def any_unread(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(present.is_(True), unread))))


def fill_embedded(connection: Connection, state: State, by_digest: Mapping[str, Fields]) -> None:
    for chunk in chunks(insert_embedded(connection, by_digest)):
        showing = select(images.c.id).where(AmongIds(images.c.picture_id))
        _reindex(connection, state, list(connection.scalars(showing, {"ids": chunk})))


def sidecar_stamps(connection: Connection) -> dict[bytes, tuple[int, str]]:
    """By the path of each present image that has a sidecar: its id, and the sidecar's stamp."""
    query = select(images.c.path, *sidecars.c["image_id", "stamp"]).join_from(sidecars, images)
    return {
        path: (i, stamp) for path, i, stamp in connection.execute(query.where(present.is_(True)))
    }


def save_sidecars(
    connection: Connection, state: State, by_image: Mapping[int, tuple[str, Fields] | None]
) -> None:
    """Each sidecar's stamp and fields, or None where it is gone."""
    connection.execute(
        delete(sidecars).where(AmongIds(sidecars.c.image_id)), {"ids": list(by_image)}
    )
    if rows := [{"image_id": i, "stamp": s[0], "fields": s[1]} for i, s in by_image.items() if s]:
        connection.execute(insert(sidecars), rows)
    _reindex(connection, state, list(by_image))


def read_keywords(connection: Connection) -> dict[int, list[str]]:
    """Of each present image that has some."""
    own, beside = (
        cast(each.c.fields, Text).contains('"keywords"') for each in (embedded, sidecars)
    )
    pictures = select(embedded.c.picture_id).where(own)
    inside = select(images.c.id).where(images.c.picture_id.in_(pictures))
    both = inside.union(select(sidecars.c.image_id).where(beside))
    ids = list(
        connection.scalars(select(images.c.id).where(images.c.id.in_(both), present.is_(True)))
    )
    return {
        image_id: said["keywords"]
        for chunk in chunks(ids)
        for image_id, said in read_embedded(connection, chunk).items()
        if said.get("keywords")
    }


def _reindex(connection: Connection, state: State, ids: list[int]) -> None:
    update_images(connection, state, {image_id: {} for image_id in ids})
    index_words(connection, ids)
