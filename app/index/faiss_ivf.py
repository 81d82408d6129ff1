"""Approximate neighbours from FAISS: principal components at two bits each, in inverted lists."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from app.index.filter_cache import Selection
from app.store.vectors import Ids

COMPONENTS = 192
TRAINING_ROWS_PER_LIST = 40
ADDED_AT_ONCE = 20_000
# How many images a search looks at for each neighbour that it returns.
SCANNED_PER_NEIGHBOUR = 100

Rows = Callable[[NDArray[np.intp] | slice], NDArray[np.float32]]


class Neighbours:
    def __init__(self, index: Any) -> None:
        self.index = index
        self.lists: int = faiss.extract_index_ivf(index).nlist

    @classmethod
    def build(cls, ids: Ids, vectors: Rows) -> "Neighbours":
        """Index `ids`; `vectors` gives their rows a part at a time, so that memory stays small."""
        lists = max(1, min(math.isqrt(len(ids)), len(ids) // TRAINING_ROWS_PER_LIST))
        rows = np.random.default_rng(0).permutation(len(ids))[: lists * TRAINING_ROWS_PER_LIST]
        sample = vectors(np.sort(rows))
        pairs = min(COMPONENTS, *sample.shape) // 2
        index = faiss.index_factory(sample.shape[1], f"PCAR{2 * pairs},IVF{lists},PQ{pairs}x4fsr")
        inverted: Any = faiss.downcast_index(faiss.extract_index_ivf(index))
        for clustering in (inverted.cp, inverted.pq.cp):
            clustering.niter, clustering.min_points_per_centroid = 8, 1
        index.train(sample)
        for start in range(0, len(ids), ADDED_AT_ONCE):
            part = slice(start, start + ADDED_AT_ONCE)
            index.add_with_ids(vectors(part), ids[part])
        return cls(index)

    @classmethod
    def open(cls, path: Path) -> "Neighbours":
        return cls(faiss.read_index(str(path)))

    def save(self, path: Path) -> None:
        # Through Python, so that a full disk is an OSError.
        path.write_bytes(faiss.serialize_index(self.index).data)

    def search(self, vectors: NDArray[np.float32], count: int, among: Selection | None) -> Ids:
        """The sorted union of each vector's `count` nearest ids."""
        total = self.index.ntotal
        # The fewer images match, the farther off the nearest of them lie.
        spread = math.cbrt(total / len(among.ids)) if among else 1
        options = faiss.SearchParametersIVF()
        options.nprobe = math.ceil(
            min(1, SCANNED_PER_NEIGHBOUR * count * spread / total) * self.lists
        )
        if among:
            # Named, since `options` does not keep it alive.
            selector = faiss.IDSelectorBitmap(len(among.bitmap), faiss.swig_ptr(among.bitmap))
            options.sel = selector
        # Requests bring their own threads.
        faiss.omp_set_num_threads(1)
        while True:
            found = self.index.search(vectors, count, params=options)[1]
            # A filter's matches may all lie far from the query.
            if found[:, -1].min() >= 0 or options.nprobe >= self.lists:
                return np.unique(found[found >= 0])
            options.nprobe *= 4
