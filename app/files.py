"""An image's own file, and the smaller pictures made from it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import bindparam, select

from app.catalog import no_image
from app.collection import Collection
from app.errors import Conflict
from app.store.pictures import digest_of
from app.store.tables import images, pictures, present
from features.decoding import decode
from features.thumbnails import thumbnail

PREVIEW_SIDE = 1600


class Source(NamedTuple):
    name: str
    path: bytes | None
    digest: str
    media_type: str
    size: int


SOURCES = (
    select(*images.c["name", "path"], *pictures.c["digest", "media_type", "size"])
    .join_from(images, pictures)
    .where(present)
)
_BY_ID = SOURCES.where(images.c.id == bindparam("id"))


def find_source(collection: Collection, image_id: int) -> Source:
    with collection.database.read() as connection:
        row = connection.execute(_BY_ID, {"id": image_id}).first()
    if row is None:
        raise no_image(image_id)
    return Source(*row)


def read_original(collection: Collection, source: Source) -> bytes:
    try:
        if source.path is None:
            return collection.blobs.get("originals", source.digest)
        path = Path(os.fsdecode(source.path))
        # Whatever has taken the file's place since the scan is not ours to hand out.
        if (
            path.stat().st_size == source.size
            and digest_of(data := path.read_bytes()) == source.digest
        ):
            return data
    except OSError as error:
        raise Conflict(f"The file of {source.name} cannot be read: {error.strerror}.") from error
    raise Conflict(f"The file of {source.name} has changed since it was scanned: scan again.")


def read_thumbnail(collection: Collection, image_id: int) -> bytes:
    source = find_source(collection, image_id)
    with suppress(FileNotFoundError):
        if stored := collection.blobs.get("thumbnails", source.digest):
            return stored
    data = read_original(collection, source)
    drawn = thumbnail(decode(data, max_pixels=collection.settings.max_pixels))
    collection.blobs.put("thumbnails", source.digest, drawn)
    return drawn


def read_preview(collection: Collection, image_id: int) -> bytes:
    """A screen-sized JPEG, since browsers show no TIFF; the thumbnail if the drive is away."""
    try:
        data = read_original(collection, find_source(collection, image_id))
    except Conflict:
        return read_thumbnail(collection, image_id)
    picture = decode(data, side=PREVIEW_SIDE * 2 // 3, max_pixels=collection.settings.max_pixels)
    return thumbnail(picture, PREVIEW_SIDE)
