"""Approximate neighbours: principal components at four bits each, in inverted lists.

FAISS clusters the lists. Its own search sets up tables for each list, and takes far longer.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.index.base import Shortlist, Vectors
from app.index.depth import POOL
from app.index.filter_cache import Selection
from app.store.vectors import Ids
from features.jit import Bytes, kernel

COMPONENTS = 192
WIDTH = COMPONENTS // 2  # of a code in bytes; a constant, or the scan would be half as fast
TRAINING_ROWS_PER_LIST = 24
ADDED_AT_ONCE = 4_096
# Of the squared length that the components leave out, neighbours share a part with the query.
LEFT_OUT_WEIGHT = 0.5
# A search for n neighbours looks at this many images times the root of n and the depth, at least.
SCANNED = 300
# It goes on until the farther half of its lists brought no more than this share of them.
LATE_SHARE = 0.2
GREAT_DEPTH = 32
QUERY_LENGTH = 650  # in integers. No code is longer than 49, so products fit in 16 bits

Rows = Callable[[NDArray[np.intp] | slice], Vectors]
_TYPES = "i8", "i8", "f4", "f4", "f4", "u1"  # the widest first, so that all are aligned
_NO_FILTER = np.zeros(0, np.uint8)


class Neighbours(NamedTuple):
    """An image is its list's centroid plus `scale * (code - 7.5)`. All arrays are flat."""

    starts: Ids  # of each list, and the end of the last
    ids: Ids
    axes: Vectors  # (components, dimensions)
    centroids: Vectors  # (lists, components)
    terms: Vectors  # (images, 2): the scale, and what a squared distance owes to the image alone
    codes: Bytes  # (images, components / 2): the first half of the components in the low bits

    @classmethod
    def build(cls, ids: Ids, vectors: Rows) -> "Neighbours":
        """Index `ids`; `vectors` gives their rows a part at a time, so that memory stays small."""
        import faiss  # slow to import

        random = np.random.default_rng(0)
        lists = max(1, min(2 * math.isqrt(len(ids)), len(ids) // (2 * TRAINING_ROWS_PER_LIST)))
        sample = vectors(np.sort(random.permutation(len(ids))[: lists * TRAINING_ROWS_PER_LIST]))
        mean = sample.mean(axis=0)
        some = sample[:: len(sample) // 10_000 + 1] - mean
        principal = np.linalg.eigh(some.T @ some)[1][:, -COMPONENTS:]
        # Turned at random, so that one scale suits all components.
        turn = np.linalg.qr(random.normal(size=(COMPONENTS, COMPONENTS)))[0]
        axes = principal @ turn[: principal.shape[1]].astype(np.float32)
        clusters = faiss.Kmeans(COMPONENTS, lists, niter=6, min_points_per_centroid=1)
        clusters.train(sample @ axes)
        centroids: Any = clusters.centroids
        parts = [
            _encode(vectors(slice(start, start + ADDED_AT_ONCE)), mean, axes, centroids)
            for start in range(0, len(ids), ADDED_AT_ONCE)
        ]
        homes, codes, terms = map(np.concatenate, zip(*parts, strict=True))
        order = homes.argsort(kind="stable")
        starts = homes[order].searchsorted(np.arange(lists + 1))
        arrays = starts, ids[order], axes.T, centroids, terms[order], codes[order]
        return cls(*(a.astype(t, copy=False).ravel() for a, t in zip(arrays, _TYPES, strict=True)))

    def save(self, path: Path) -> None:
        """The arrays' sizes in bytes, and then the arrays."""
        sizes = np.array([array.nbytes for array in self])
        with path.open("wb") as file:
            file.writelines(array.data for array in (sizes, *self))

    @classmethod
    def read(cls, data: Bytes) -> "Neighbours":
        sizes = data[: (header := 8 * len(_TYPES))].view(np.int64)
        if header + sizes.sum() != len(data):
            raise ValueError("the lists are damaged")
        parts = np.split(data[header:], sizes.cumsum()[:-1])
        return cls(*map(np.ndarray.view, parts, _TYPES))

    def search(self, among: Selection | None, vector: Vectors, count: int, depth: int) -> Shortlist:
        # The fewer images match, the farther off the nearest of them lie.
        spread = math.cbrt(len(self.ids) / len(among.ids)) if among else 1
        scanned = int(SCANNED * math.sqrt(count) * depth * spread)
        # A depth that is great, or covers all lists, has to make up for the estimates' errors.
        covering = int(SCANNED * math.sqrt(POOL) * depth / len(self.ids))
        count *= max(1, depth // GREAT_DEPTH, covering)
        query, gaps = _locate(self.axes, self.centroids, vector)
        bitmap = among.bitmap if among else _NO_FILTER
        stored = self.starts, self.ids, self.centroids, self.terms, self.codes
        ids, distances = _scan(*stored, bitmap, query, gaps, gaps.argsort(), count, scanned)
        order = distances.argsort()
        return ids[order], distances[order]


def _encode(rows: Vectors, mean: Vectors, axes: Vectors, centroids: Vectors) -> tuple[Any, ...]:
    centred, origin = rows - mean, mean @ axes
    points, centres = centred @ axes, centroids - origin
    scores = points @ centres.T
    scores -= _squares(centres) / 2
    homes = scores.argmax(axis=1)
    rest = points - centres[homes]
    # The best step for 16 levels of a normal distribution is a third of its deviation (Max, 1960).
    squares = _squares(rest)
    steps = np.sqrt(squares / rest.shape[1]) / 3 + 1e-12
    levels = np.clip(np.floor(rest / steps[:, None]), -8, 7) + 0.5
    # So that an image is at no distance from itself, and inner products are unbiased.
    scales = squares / (np.einsum("ij,ij->i", levels, rest) + 1e-20)
    own = squares + LEFT_OUT_WEIGHT * (_squares(centred) - _squares(points))
    low, high = np.split((levels + 7.5).astype(np.uint8), 2, axis=1)
    return homes, low | high << 4, np.column_stack([scales, own])


def _squares(rows: Vectors) -> Any:
    return np.einsum("ij,ij->i", rows, rows)


@kernel
def _locate(axes: Vectors, centroids: Vectors, vector: Vectors) -> tuple[Vectors, Vectors]:
    """The vector's components, and its squared distance from each centroid."""
    query = np.empty(COMPONENTS, np.float32)
    for row in range(COMPONENTS):
        axis, total = axes[row * len(vector) :], np.float32(0)
        for i in range(len(vector)):
            total += axis[i] * vector[i]
        query[row] = total
    gaps = np.empty(len(centroids) // COMPONENTS, np.float32)
    for row in range(len(gaps)):
        centroid, total = centroids[row * COMPONENTS :], np.float32(0)
        for i in range(COMPONENTS):
            total += (centroid[i] - query[i]) ** 2
        gaps[row] = total
    return query, gaps


@kernel
def _scan(
    starts: Ids,
    ids: Ids,
    centroids: Vectors,
    terms: Vectors,
    codes: Bytes,
    bitmap: Bytes,
    query: Vectors,
    gaps: Vectors,
    order: Ids,
    count: int,
    least_scanned: int,
) -> Shortlist:
    """The nearest `count`, from the lists in `order`. They are kept in a heap, farthest first."""
    found, distances = np.empty(count, np.int64), np.full(count, 1e30, np.float32)
    taken = np.zeros(len(order) + 1, np.int64)  # into the heap, from the first so many lists
    scanned, total = 0, 0
    for place, home in enumerate(order):
        first, end = starts[home], starts[home + 1]
        centroid, own = centroids[home * COMPONENTS :], codes[first * WIDTH : end * WIDTH]
        estimates = _estimate(query, centroid, gaps[home], own, terms[2 * first :])
        for row in range(end - first):
            if estimates[row] < distances[0]:
                image = ids[first + row]
                byte = image >> 3
                if not len(bitmap) or (byte < len(bitmap) and bitmap[byte] >> (image & 7) & 1):
                    _replace_farthest(found, distances, image, estimates[row])
                    total += 1
        taken[place + 1] = total
        scanned += end - first
        is_settled = total >= count and total - taken[(place + 1) // 2] <= LATE_SHARE * count
        if is_settled and scanned >= least_scanned:
            break
    filled = distances < 1e29
    return found[filled], distances[filled]


@kernel
def _estimate(
    query: Vectors, centroid: Vectors, gap: float, codes: Bytes, terms: Vectors
) -> Vectors:
    """The squared distances of one list's images."""
    rest, estimates = np.empty(COMPONENTS, np.int16), np.empty(len(codes) // WIDTH, np.float32)
    unit, total = np.float32(math.sqrt(gap) / QUERY_LENGTH + 1e-12), 0
    for i in range(COMPONENTS):
        rest[i] = np.int32(np.rint((query[i] - centroid[i]) / unit))
        total += rest[i]
    low, high, start = rest[:WIDTH], rest[WIDTH:], np.int16(-15 * total // 2)
    for row in range(len(estimates)):
        code, product = codes[row * WIDTH :], np.int16(0)
        for i in range(WIDTH):  # the sum may overflow on the way, and comes back
            product = np.int16(product + low[i] * (code[i] & 15) + high[i] * (code[i] >> 4))
        estimates[row] = np.int16(product + start)
    for row in range(len(estimates)):
        estimates[row] = gap + terms[2 * row + 1] - (unit + unit) * terms[2 * row] * estimates[row]
    return estimates


@kernel
def _replace_farthest(ids: Ids, distances: Vectors, new: int, distance: float) -> None:
    place, child = 0, 1
    while child < len(ids):
        child += child + 1 < len(ids) and distances[child + 1] > distances[child]
        if distances[child] <= distance:
            break
        ids[place], distances[place] = ids[child], distances[child]
        place, child = child, 2 * child + 1
    ids[place], distances[place] = new, distance
