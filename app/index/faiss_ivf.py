"""Approximate neighbours from FAISS: principal components at two bits each, in inverted lists."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from app.index.depth import CANDIDATES_PER_RESULT, GROWTH, Shortlist, Vectors, is_cut_short
from app.index.filter_cache import Selection
from app.store.vectors import Ids

COMPONENTS = 192
MAX_CLASS_COMPONENTS = 128
TRAINING_ROWS_PER_LIST = 40
ADDED_AT_ONCE = 20_000
# How many images a search first looks at for each neighbour that it returns.
SCANNED_PER_NEIGHBOUR = 100

Rows = Callable[[NDArray[np.intp] | slice], Vectors]


class Neighbours:
    def __init__(self, index: Any) -> None:
        self.index = index
        self._inverted: Any = faiss.extract_index_ivf(index)
        self._projection = index.chain.at(0)
        self.lists: int = self._inverted.nlist
        stored: Any = self._inverted.invlists
        members = [
            (number, faiss.rev_swig_ptr(stored.get_ids(number), size))
            for number in range(self.lists)
            if (size := stored.list_size(number))
        ]
        self._list_of = np.zeros(max(ids.max() for _, ids in members) + 1, np.uint16)
        for number, ids in members:
            self._list_of[ids] = number

    @classmethod
    def build(cls, ids: Ids, vectors: Rows, classes: int = 0) -> "Neighbours":
        """Index `ids`; `vectors` gives their rows a part at a time, so that memory stays small."""
        lists = max(1, min(math.isqrt(len(ids)), len(ids) // TRAINING_ROWS_PER_LIST))
        rows = np.random.default_rng(0).permutation(len(ids))[: lists * TRAINING_ROWS_PER_LIST]
        sample = vectors(np.sort(rows))
        pairs = min(COMPONENTS + min(classes, MAX_CLASS_COMPONENTS), *sample.shape) // 2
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

    def search(self, among: Selection | None, vector: Vectors, count: int) -> Shortlist:
        total = self.index.ntotal
        # The fewer images match, the farther off the nearest of them lie.
        spread = math.cbrt(total / len(among.ids)) if among else 1
        probed = math.ceil(SCANNED_PER_NEIGHBOUR * count * spread / total * self.lists)
        options = faiss.SearchParametersIVF()
        if among:
            # Named, since `options` does not keep it alive.
            selector = faiss.IDSelectorBitmap(len(among.bitmap), faiss.swig_ptr(among.bitmap))
            options.sel = selector
        # Requests bring their own threads.
        faiss.omp_set_num_threads(1)
        query = self._projection.apply(vector[None])
        while True:
            options.nprobe = min(probed, self.lists)
            distances, ids = (a[0] for a in self._inverted.search(query, count, params=options))
            if probed >= self.lists or (ids[-1] >= 0 and self._surrounds(query, ids, probed)):
                return ids[ids >= 0], distances[ids >= 0]
            probed *= GROWTH

    def _surrounds(self, query: Vectors, ids: Ids, probed: int) -> bool:
        """Whether the best ids lie in the nearer half of the lists that were searched."""
        far = np.ones(self.lists, bool)
        far[self._inverted.quantizer.search(query, probed // 2 + 1)[1]] = False
        return not is_cut_short(far[self._list_of[ids[: len(ids) // CANDIDATES_PER_RESULT + 1]]])
