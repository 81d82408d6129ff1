"""An image's own file, and the smaller pictures made from it."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TypeVar

from app.collection import Collection
from app.errors import Conflict
from app.images.queries import no_image
from app.store.blobs import BLOCK, is_whole_jpeg
from app.store.database import OperationalError
from app.store.listings import Source, read_sources
from app.store.loose_blobs import note_loose
from app.store.pictures import digest_of
from features.image.decode import decode
from features.image.thumbnail import preview, thumbnail

T = TypeVar("T")
PREVIEW_SIDE = 1600


def find_source(collection: Collection, image_id: int) -> Source:
    with collection.database.read() as connection:
        if source := read_sources(connection, [image_id]).get(image_id):
            return source
    raise no_image(image_id)


def read_original(collection: Collection, source: Source) -> bytes:
    """The file as it was added, or a Conflict."""
    with _explained(source):
        if source.path is None:
            data = collection.blobs.get("originals", source.digest)
        else:
            with _open_scanned(source, source.path) as file:
                data = file.read()
    if digest_of(data) != source.digest:
        raise _changed(source)
    return data


def open_original(collection: Collection, source: Source) -> IO[bytes]:
    """The same as an open file, whatever its size."""
    with _explained(source), ExitStack() as stack:
        file = stack.enter_context(
            _open_scanned(source, source.path)
            if source.path
            else collection.blobs.open("originals", source.digest)
        )
        if digest_of_file(file) != source.digest:
            raise _changed(source)
        stack.pop_all()
    return file


def digest_of_file(file: IO[bytes]) -> str:
    """Leaves the file at its start."""
    digest = hashlib.sha256()
    while block := file.read(BLOCK):
        digest.update(block)
    file.seek(0)
    return digest.hexdigest()


def read_file(collection: Collection, image_id: int) -> tuple[Source, bytes]:
    return _current(collection, image_id, read_original)


def stream_file(collection: Collection, image_id: int) -> tuple[Source, Iterator[bytes]]:
    """The file in blocks. It is checked first, while a refusal can still be sent."""

    def blocks() -> Iterator[bytes]:
        with file:
            yield b""
            yield from iter(lambda: file.read(BLOCK), b"")

    source, file = _current(collection, image_id, open_original)
    next(started := blocks())  # so that dropping it closes the file
    return source, started


def read_thumbnail(collection: Collection, image_id: int) -> bytes:
    return stored_thumbnail(collection, image_id) or draw_thumbnail(collection, image_id)


def stored_thumbnail(collection: Collection, image_id: int) -> bytes | None:
    with suppress(FileNotFoundError):
        data = collection.blobs.get("thumbnails", find_source(collection, image_id).digest)
        return data if is_whole_jpeg(data) else None
    return None


def draw_thumbnail(collection: Collection, image_id: int) -> bytes:
    """Replace a thumbnail that was lost."""
    source, data = read_file(collection, image_id)
    drawn = thumbnail(decode(data, max_pixels=collection.settings.max_pixels))
    with suppress(OSError, OperationalError):  # a full disk is no reason not to show it
        # The image may have been deleted meanwhile.
        note_loose(collection.database, "thumbnails", [source.digest])
        collection.blobs.put("thumbnails", source.digest, drawn)
    return drawn


def read_preview(collection: Collection, image_id: int) -> bytes:
    """A screen-sized JPEG, since browsers show no TIFF; the thumbnail if the drive is away."""
    try:
        _, data = read_file(collection, image_id)
    except Conflict:
        return read_thumbnail(collection, image_id)
    picture = decode(data, side=PREVIEW_SIDE * 2 // 3, max_pixels=collection.settings.max_pixels)
    return preview(picture, PREVIEW_SIDE)


def _current(
    collection: Collection, image_id: int, read: Callable[[Collection, Source], T]
) -> tuple[Source, T]:
    source = find_source(collection, image_id)
    try:
        return source, read(collection, source)
    except Conflict:
        # It may have been deleted, or sent again, this very moment.
        if find_source(collection, image_id) == source:
            raise
        return _current(collection, image_id, read)


def _open_scanned(source: Source, path: bytes) -> IO[bytes]:
    # Whatever has taken the file's place since the scan is not ours to hand out.
    if os.stat(path).st_size != source.size:
        raise _changed(source)
    return open(path, "rb")


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or "it is not there"
        raise Conflict(f"The file of {source.name} cannot be read: {cause}.") from error


def _changed(source: Source) -> Conflict:
    if source.path:
        return Conflict(f"The file of {source.name} has changed since it was scanned: scan again.")
    return Conflict(f"The stored file of {source.name} is damaged: upload it again.")
