"""Groups of images that are the same file, or the same picture resized or saved again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.images.queries import Image, read_images
from app.progress import Progress, silent
from app.store.database import Connection, Space, read_state
from app.store.duplicates import fingerprint_rows, read_groups, save_groups
from app.store.listings import read_sources
from app.store.vectors import STORED, stream_points, widen
from features.registry import load

MAX_DIFFERENT_BITS = 7
SORTINGS = 24
LEEWAY = (1.4, 0.45)  # on the descriptors' distance, with no bit different and with the most
TIE_SORTINGS = 4  # this many in a row break ties alike
WINDOW = 3
SHOWN_PER_GROUP = 100


@dataclass
class Group:
    exact: bool  # all are the same file, byte for byte
    size: int
    images: list[Image]  # the most pixels first and, of those, the largest file


@dataclass
class GroupPage:
    items: list[Group]
    total: int
    stale: bool  # images have come since the groups were found


def find_duplicates(collection: Collection, progress: Progress = silent) -> int:
    """Find and store the groups, and give their number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    database = collection.database
    with database.read() as connection:
        state = read_state(connection)
        rows = np.concatenate([np.empty((0, 3), np.int64), *fingerprint_rows(connection)])
    # One image stands for each picture.
    _, first, picture_of = np.unique(rows[:, 1], return_index=True, return_inverse=True)
    prints = rows[first, 2].view(np.uint64)
    pairs = _similar_fingerprints(prints, progress)
    bits = np.bitwise_count(prints[pairs[:, 0]] ^ prints[pairs[:, 1]])
    distances = _distances(collection, state.features, rows[first, 0][pairs])
    # Fingerprints ignore colour, and descriptors hardly tell one page of text from another,
    # so the less the one agrees, the more the other must.
    pairs = pairs[distances < np.interp(bits, (0, MAX_DIFFERENT_BITS), LEEWAY)]
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first), len(first)))
    group_of = connected_components(graph, directed=False)[1][picture_of]
    shared = np.bincount(group_of)[group_of] > 1
    members = zip(group_of[shared].tolist(), rows[shared, 0].tolist(), strict=True)
    with database.write(revise=False) as (connection, _):
        save_groups(connection, state, members)
    return len(np.unique(group_of[shared]))


def list_duplicates(collection: Collection, limit: int | None = None, offset: int = 0) -> GroupPage:
    """The stored groups, without the images that have gone or changed since."""
    with collection.database.read() as connection:
        state = read_state(connection)
        groups, total, stale = read_groups(connection, state, limit, offset)
        items = []
        for exact, ids in groups:
            shown = read_images(collection, connection, state, ids[: limit and SHOWN_PER_GROUP])
            items.append(Group(exact, len(ids), _best_first(connection, shown)))
    return GroupPage(items, total, stale)


def _best_first(connection: Connection, copies: dict[int, Image]) -> list[Image]:
    """People keep the first, so a scan's TIFF must come before the JPEG made from it."""
    sizes = {i: source.size for i, source in read_sources(connection, list(copies)).items()}
    return sorted(copies.values(), key=lambda c: (-c.width * c.height, -sizes.get(c.id, 0)))


def _similar_fingerprints(prints: NDArray[np.uint64], progress: Progress) -> NDArray[np.intp]:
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
        progress(0.7 * sorting / SORTINGS, "Comparing fingerprints")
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


def _distances(collection: Collection, features: str, pairs: NDArray[Any]) -> NDArray[Any]:
    """Between the descriptors of pairs of image ids, where 1 is as far as copies usually lie."""
    ids = np.unique(pairs)
    feature_set = load(features)
    vectors = np.full((len(ids), len(feature_set.names)), np.nan, STORED)
    for located in stream_points(collection.database, Space(features, None), ids):
        vectors[ids.searchsorted(located.ids)] = located.points.descriptors
    distances = [
        np.linalg.norm(widen(vectors[part[:, 0]]) - widen(vectors[part[:, 1]]), axis=1)
        for part in np.array_split(ids.searchsorted(pairs), len(pairs) // 10_000 + 1)
    ]
    return np.asarray(np.concatenate(distances) / feature_set.duplicate_distance)
