"""Taking pictures in: `prepare` does the slow work, and `commit` is one short transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeVar

from app.collection import Collection
from app.ingest.extract import Extraction, extract_all
from app.observability import timed
from app.store.blob_leases import any_leased, lease_blobs
from app.store.database import Connection, State, read_state
from app.store.guesses import encode_rest
from app.store.keypoints import insert_keypoints
from app.store.loose_blobs import note_loose
from app.store.pictures import find_pictures, insert_descriptors, insert_pictures
from app.store.words import insert_embedded

BATCH_FILES = 256
BATCH_BYTES = 96 << 20

T = TypeVar("T")


class Prepared(NamedTuple):
    """Files whose new pictures are extracted and whose blobs are stored. Keys are digests."""

    files: Mapping[str, bytes]
    keep_originals: bool
    state: State  # from before the work began
    pictures: dict[str, Extraction]
    failures: dict[str, str]


class Transaction(NamedTuple):
    """An open write, in which each prepared file has either a stored picture or a failure."""

    connection: Connection
    state: State
    picture_ids: dict[str, int]
    failures: dict[str, str]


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


def prepare(
    collection: Collection,
    files: Mapping[str, bytes],
    *,
    keep_originals: bool,
    earlier: Prepared | None = None,
) -> Prepared:
    """Extract the files that are new and store the blobs. What `earlier` extracted is reused."""
    with collection.database.read() as connection:
        state = read_state(connection)
        known = find_pictures(connection, files, state.features)
    reused = earlier.pictures if earlier and earlier.state.features == state.features else {}
    new = {d: data for d, data in files.items() if d not in known and d not in reused}
    pictures, failures = extract_all(collection, state.features, new)
    pictures |= reused

    def store_blobs(digest: str) -> None:
        if digest in pictures:
            collection.blobs.put("thumbnails", digest, pictures[digest].thumbnail)
        if keep_originals and digest not in failures:
            collection.blobs.put("originals", digest, files[digest])

    if keep_originals:
        note_loose(collection.database, "originals", files.keys() - failures.keys())
    else:
        note_loose(collection.database, "thumbnails", pictures)
    collection.wait_for(store_blobs, list(files))
    return Prepared(files, keep_originals, state, pictures, failures)


@contextmanager
def commit(collection: Collection, batch: Prepared) -> Iterator[Transaction]:
    """Store the batch's pictures, in a write to which the caller adds their images.

    If a delete or a change of feature set has undone some of the preparation, this leaves the
    lock and prepares again. It then holds the blobs' lease, so that deletes cannot starve it.
    """
    database, files, leased = collection.database, batch.files, False
    with ExitStack() as lease:
        while True:
            with timed("store"), database.write() as (connection, state):
                others = files.keys() - batch.pictures.keys() - batch.failures.keys()
                ids = find_pictures(connection, others, state.features)
                whole = state.features == batch.state.features and len(ids) == len(others)
                purged = state.purged_revision > batch.state.revision
                blobs_safe = leased or not (purged or any_leased(connection, files))
                if not files or (whole and blobs_safe):
                    facts = {digest: each.facts for digest, each in batch.pictures.items()}
                    vectors = {digest: each.descriptor for digest, each in batch.pictures.items()}
                    ids |= insert_pictures(connection, facts)
                    insert_embedded(
                        connection, {d: each.embedded for d, each in batch.pictures.items()}
                    )
                    insert_descriptors(connection, state.features, vectors)
                    found = {ids[digest]: each.keypoints for digest, each in batch.pictures.items()}
                    insert_keypoints(connection, state, found)
                    encode_rest(database, connection, state)
                    yield Transaction(connection, state, ids, batch.failures)
                    return
            if not leased:
                lease.enter_context(lease_blobs(database, files, erasing=False))
                leased = True
            batch = prepare(collection, files, keep_originals=batch.keep_originals, earlier=batch)
