"""From files' bytes to everything that is stored about them, with one decode, on any executor."""

from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from app.collection import Collection, needs_extra
from app.observability import timed
from app.settings import Settings
from app.store.database import chunks
from app.store.pictures import PictureFacts
from app.store.vectors import pack
from app.store.words import Fields
from features.image.decode import PictureError, decode
from features.image.thumbnail import thumbnail
from features.local.keypoints import extract_keypoints
from features.phash import fingerprint
from features.registry import load


class Extraction(NamedTuple):
    facts: PictureFacts
    descriptor: bytes
    thumbnail: bytes
    keypoints: bytes
    embedded: Fields


class Extracted(NamedTuple):
    pictures: dict[str, Extraction]
    failures: dict[str, str]  # why each other file is no picture


def extract_all(collection: Collection, features: str, files: Mapping[str, bytes]) -> Extracted:
    """The result has the keys of `files`."""
    return extract_on(collection.pool(_extractors), features, collection.settings.max_pixels, files)


def extract_on(
    executor: Executor, features: str, max_pixels: int, files: Mapping[str, bytes]
) -> Extracted:
    whole = Extracted({}, {})
    if files:
        parts = map(dict, chunks(list(files.items()), load(features).batch_size))
        with timed("extract"):
            for part in executor.map(partial(_extract, features, max_pixels), parts):
                whole.pictures.update(part.pictures)
                whole.failures.update(part.failures)
    return whole


def _extract(features: str, max_pixels: int, files: Mapping[str, bytes]) -> Extracted:
    decoded, pictures, failures = {}, {}, {}
    for key, data in files.items():
        try:
            decoded[key] = decode(data, max_pixels=max_pixels, embedded=True)
        except PictureError as error:
            failures[key] = str(error)
    vectors = pack(load(features).describe(list(decoded.values()))) if decoded else []
    for (key, each), vector in zip(decoded.items(), vectors, strict=True):
        size = len(files[key])
        facts = PictureFacts(each.media_type, size, each.width, each.height, fingerprint(each))
        pictures[key] = Extraction(
            facts, vector, thumbnail(each), extract_keypoints(each.pixels), each.embedded
        )
    return Extracted(pictures, failures)


def _extractors(settings: Settings) -> Executor:
    """Where pictures are decoded in bulk. Its size bounds the memory that this takes."""
    threads = ThreadPoolExecutor(settings.threads, "extract")
    if not settings.dask_scheduler:
        return threads
    with needs_extra("cluster"):
        from app.ingest.dask_executor import Cluster
    return Cluster(settings.dask_scheduler, nearby=threads)
