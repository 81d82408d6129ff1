"""An image's own file, and the smaller pictures made from it."""

import os
from contextlib import suppress
from pathlib import Path

from app.collection import Collection
from app.errors import Conflict
from app.images.queries import no_image
from app.store.listings import Source, read_sources
from app.store.pictures import digest_of
from features.image.decode import decode
from features.image.thumbnail import thumbnail

PREVIEW_SIDE = 1600


def find_source(collection: Collection, image_id: int) -> Source:
    with collection.database.read() as connection:
        if source := read_sources(connection, [image_id]).get(image_id):
            return source
    raise no_image(image_id)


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
        cause = error.strerror or "it is not there"
        raise Conflict(f"The file of {source.name} cannot be read: {cause}.") from error
    raise Conflict(f"The file of {source.name} has changed since it was scanned: scan again.")


def read_file(collection: Collection, image_id: int) -> tuple[Source, bytes]:
    source = find_source(collection, image_id)
    try:
        return source, read_original(collection, source)
    except Conflict:
        # It may have been deleted, or sent again, this very moment.
        if find_source(collection, image_id) == source:
            raise
        return read_file(collection, image_id)


def stored_thumbnail(collection: Collection, image_id: int) -> bytes | None:
    with suppress(FileNotFoundError):
        return collection.blobs.get("thumbnails", find_source(collection, image_id).digest)
    return None


def draw_thumbnail(collection: Collection, image_id: int) -> bytes:
    """Replace a thumbnail that was lost."""
    source, data = read_file(collection, image_id)
    drawn = thumbnail(decode(data, max_pixels=collection.settings.max_pixels))
    with suppress(OSError):  # a full disk is no reason not to show it
        collection.blobs.put("thumbnails", source.digest, drawn)
    return drawn


def read_preview(collection: Collection, image_id: int) -> bytes:
    """A screen-sized JPEG, since browsers show no TIFF; the thumbnail if the drive is away."""
    try:
        _, data = read_file(collection, image_id)
    except Conflict:
        return stored_thumbnail(collection, image_id) or draw_thumbnail(collection, image_id)
    picture = decode(data, side=PREVIEW_SIDE * 2 // 3, max_pixels=collection.settings.max_pixels)
    return thumbnail(picture, PREVIEW_SIDE)
