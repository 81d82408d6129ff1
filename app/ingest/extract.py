"""From files' bytes to everything that is stored about them, on any executor."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from app.observability import timed
from app.store.database import chunks
from app.store.vectors import pack
from features.image.decode import Picture, PictureError, decode
from features.image.thumbnail import thumbnail
from features.phash import fingerprint
from features.registry import load


class Extraction(NamedTuple):
    columns: dict[str, int | str]  # of its row in `pictures`
    descriptor: bytes
    thumbnail: bytes


def extract_all(
    executor: Executor, features: str, max_pixels: int, files: Mapping[str, bytes]
) -> dict[str, Extraction | str]:
    """By the keys of `files`: each file's extraction, or why it is no picture."""
    if not files:
        return {}
    parts = chunks(list(files.values()), load(features).batch_size)
    with timed("extract"):
        results = executor.map(partial(extract, features, max_pixels), parts)
        return dict(zip(files, (each for part in results for each in part), strict=True))


def extract(features: str, max_pixels: int, files: Sequence[bytes]) -> list[Extraction | str]:
    decoded = [_decoded(data, max_pixels) for data in files]
    pictures = [each for each in decoded if isinstance(each, Picture)]
    vectors = iter(pack(load(features).describe(pictures)) if pictures else ())
    return [
        Extraction(_columns(each, len(data)), next(vectors), thumbnail(each))
        if isinstance(each, Picture)
        else each
        for each, data in zip(decoded, files, strict=True)
    ]


def _decoded(data: bytes, max_pixels: int) -> Picture | str:
    try:
        return decode(data, max_pixels=max_pixels)
    except PictureError as error:
        return str(error)


def _columns(picture: Picture, size: int) -> dict[str, int | str]:
    return {
        "media_type": picture.media_type,
        "size": size,
        "width": picture.width,
        "height": picture.height,
        "fingerprint": fingerprint(picture),
    }
