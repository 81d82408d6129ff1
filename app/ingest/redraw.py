"""Bringing back what was erased of a picture while no image showed it."""

from collections.abc import Sequence
from contextlib import suppress

from app.collection import Collection
from app.errors import Conflict
from app.images.files import read_original
from app.store.database import chunks
from app.store.listings import Source, read_sources
from app.store.loose_blobs import note_loose
from app.store.said import fill_embedded
from app.store.words import Fields
from features.image.decode import PictureError, decode
from features.image.thumbnail import thumbnail


def redraw(collection: Collection, ids: Sequence[int]) -> None:
    """For images that lack a thumbnail, draw it and read what their file says.

    If that fails, the thumbnail is drawn when it is asked for, and a job reads the rest.
    """

    def draw(source: Source) -> Fields | None:
        with suppress(FileNotFoundError):
            collection.blobs.get("thumbnails", source.digest)
            return None
        with suppress(Conflict, PictureError):
            data, limit = read_original(collection, source), collection.settings.max_pixels
            picture = decode(data, max_pixels=limit, embedded=True)
            collection.blobs.put("thumbnails", source.digest, thumbnail(picture))
            return picture.embedded
        return None

    for chunk in chunks(ids, 256):
        with collection.database.read() as connection:
            sources = {each.digest: each for each in read_sources(connection, chunk).values()}
        note_loose(collection.database, "thumbnails", list(sources))
        drawn = zip(sources, collection.wait_for(draw, list(sources.values())), strict=True)
        if said := {digest: fields for digest, fields in drawn if fields is not None}:
            with collection.database.write() as (connection, state):
                fill_embedded(connection, state, said)
