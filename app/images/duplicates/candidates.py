"""Pairs of pictures that are worth comparing, found without looking at all pairs."""

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.progress import Progress
from app.store.verdicts import note_searched, read_verdicts, save_verdicts, unsearched

MAX_DIFFERENT_BITS = 7
SORTINGS = 24
TIE_SORTINGS = 4  # this many in a row break ties alike
WINDOW = 3
BATCH = 1_000
MAX_RELATED = 8  # a template or a watermark relates a picture to thousands


def similar_fingerprints(prints: NDArray[np.uint64], progress: Progress) -> NDArray[np.intp]:
    """Pairs of rows that differ in few bits, in n log n time however many look alike.

    Sorting with the bits shuffled puts such a pair side by side whenever its differing bits come
    late; over many shuffles that is nearly sure to happen.
    """
    random = np.random.default_rng(0)
    count = len(prints)
    byte_columns = np.ascontiguousarray(prints.view(np.uint8).reshape(-1, 8).T)
    bits_of_byte = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.uint64)
    found = np.empty(0, np.intp)
    for sorting in range(SORTINGS):
        progress(sorting / SORTINGS, "Comparing fingerprints")
        weights = (np.uint64(1) << random.permutation(64).astype(np.uint64)).reshape(8, 8)
        shuffled = sum(
            (bits_of_byte @ w)[column] for w, column in zip(weights, byte_columns, strict=True)
        )
        # Ties fall anew a few times, or colour variants would keep their copies apart for good.
        if sorting % TIE_SORTINGS == 0:
            ties = random.permutation(count)
        order = ties[np.argsort(np.take(shuffled, ties), kind="stable")]
        ordered, codes = prints[order], [found]
        for gap in range(1, WINDOW + 1):
            close = np.bitwise_count(ordered[gap:] ^ ordered[:-gap]) <= MAX_DIFFERENT_BITS
            one, other = order[gap:][close], order[:-gap][close]
            codes.append(np.minimum(one, other) * count + np.maximum(one, other))
        found = np.sort(np.concatenate(codes))
        found = found[np.diff(found, prepend=-1) > 0]  # many times faster than np.unique
    return np.column_stack(np.divmod(found, max(count, 1)))


def search_keypoints(collection: Collection, progress: Progress) -> None:
    """Store the pairs whose keypoints agree, as crops' do. Each picture is looked up once."""
    database = collection.database
    with database.read() as connection:
        pending = unsearched(connection, None)
        known = set(read_verdicts(connection)) if pending else set()
    for start in range(0, len(pending), BATCH):
        progress(start / len(pending), "Looking for edited versions")
        batch = pending[start : start + BATCH]
        with database.read() as connection:
            pairs = {
                (min(one, other), max(one, other))
                for _, one in batch
                for other in collection.keypoints.related(connection, one)[:MAX_RELATED]
            }
        with database.write(revise=False) as (connection, _):
            save_verdicts(connection, dict.fromkeys(pairs - known))
            note_searched(connection, *batch[-1])
        known |= pairs
