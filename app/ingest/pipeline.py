"""Taking pictures in, for uploads and scans alike: slow work first, then one short transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from sqlalchemy import Connection, insert

from app.collection import Collection
from app.ingest.extract import Extraction, extract_all
from app.observability import timed
from app.store.database import State, read_state
from app.store.models import encode_rest
from app.store.pictures import find_pictures
from app.store.tables import descriptors, pictures

BATCH_FILES = 256
BATCH_BYTES = 96 << 20

T = TypeVar("T")


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """`items` in groups whose files fit in memory together."""
    batch: list[T] = []
    size = 0
    for item in items:
        if batch and (len(batch) == BATCH_FILES or size + size_of(item) > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += size_of(item)
    if batch:
        yield batch


class Intake:
    """Making one decodes the files, given by digest, that are new, and stores their blobs."""

    def __init__(self, collection: Collection, files: Mapping[str, bytes], *, keep: bool) -> None:
        self._collection, self._files, self._keep = collection, files, keep
        self._extracted: dict[str, Extraction | str] = {}
        with collection.database.read() as connection:
            self._state = read_state(connection)
            known = find_pictures(connection, files, self._state.features)
        self._prepare(known)

    @contextmanager
    def commit(self) -> Iterator[tuple[Connection, State, dict[str, int | str]]]:
        """A write in which each digest has a picture's id, or the reason why it is no picture."""
        database = self._collection.database
        with timed("store"), database.write() as (connection, state):
            known = find_pictures(connection, self._files, state.features)
            if switched := state.features != self._state.features:
                self._extracted.clear()
            # A delete or a change of feature set may have undone some of the preparation.
            if switched or state.purged_revision > self._state.revision:
                self._state = state
                self._prepare(known)
            outcomes = self._insert(connection, known)
            encode_rest(database, connection, state.model_id)
            yield connection, state, outcomes

    def _prepare(self, known: Mapping[str, tuple[int, bool]]) -> None:
        collection = self._collection
        described = {digest for digest, (_, ready) in known.items() if ready}
        new = {
            digest: data
            for digest, data in self._files.items()
            if digest not in described and digest not in self._extracted
        }
        self._extracted |= extract_all(
            collection.extractors, self._state.features, collection.settings.max_pixels, new
        )
        collection.wait_for(self._store_blobs, list(self._files))

    def _store_blobs(self, digest: str) -> None:
        extraction = self._extracted.get(digest)
        if isinstance(extraction, Extraction):
            self._collection.blobs.put("thumbnails", digest, extraction.thumbnail)
        if self._keep and not isinstance(extraction, str):
            self._collection.blobs.put("originals", digest, self._files[digest])

    def _insert(
        self, connection: Connection, known: Mapping[str, tuple[int, bool]]
    ) -> dict[str, int | str]:
        ids = {digest: picture_id for digest, (picture_id, _) in known.items()}
        good = {d: each for d, each in self._extracted.items() if isinstance(each, Extraction)}
        if new := [{"digest": d, **each.columns} for d, each in good.items() if d not in ids]:
            adding = insert(pictures).returning(pictures.c.digest, pictures.c.id)
            ids |= dict(connection.execute(adding, new).all())
        if rows := [
            {"picture_id": ids[digest], "features": self._state.features, "vector": each.descriptor}
            for digest, each in good.items()
            if not known.get(digest, (0, False))[1]
        ]:
            connection.execute(insert(descriptors), rows)
        return {**ids, **{d: each for d, each in self._extracted.items() if isinstance(each, str)}}
