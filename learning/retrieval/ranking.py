"""The order of search results: the same class first and, within it, the closest look."""

from typing import NamedTuple, Protocol

import numpy as np
from numba import njit
from numpy.typing import NDArray

from learning.core.gaussians import Floats
from learning.core.kernels import squared_distances
from learning.model import Model

_FLOOR = 0.01  # even a sure model may be wrong about a class
_MAX_REACH = 0.25
_CODE_WEIGHT = 0.5


class Points(NamedTuple):
    """Images as the search sees them."""

    descriptors: NDArray[np.float32]  # (n, D)
    codes: NDArray[np.float32]  # (n, m); m = 0 with no model, or to rank by appearance

    def row(self, index: int) -> "Points":
        return Points(self.descriptors[index : index + 1], self.codes[index : index + 1])


class Ranker(Protocol):
    """All that ranking needs of a model."""

    @property
    def reach(self) -> float: ...


def copy_reach(descriptors: Floats) -> float:
    """The distance within which two images of this collection are taken for copies."""
    sample = descriptors[:: len(descriptors) // 2000 + 1]
    distances = squared_distances(sample[::4], sample)
    nearest = np.sqrt(np.partition(distances, 1, axis=1)[:, 1])
    return float(np.clip(0.8 * np.median(nearest), 1e-3, _MAX_REACH))


def score(model: Ranker | None, query: Points, candidates: Points) -> NDArray[np.float32]:
    """How close each candidate is to the one query: 1 if identical, and falling toward 0."""
    return final_scores(compare(model, query, candidates))


def compare(model: Ranker | None, query: Points, candidates: Points) -> NDArray[np.float32]:
    """(2, n): each candidate's distance, plain and stretched. Candidates may come in parts."""
    if [part.shape[1] for part in query] != [part.shape[1] for part in candidates]:
        raise ValueError("The query and the candidates come from different features or models.")
    compared = np.empty((2, len(candidates.descriptors)), np.float32)
    parts = (query.descriptors[0], query.codes[0], *candidates)
    descriptor, code, descriptors, codes = (np.ascontiguousarray(p, np.float32) for p in parts)
    _compare(descriptor, code, descriptors, codes, 1.0 if model is None else model.reach, compared)
    return compared


def final_scores(compared: Floats) -> NDArray[np.float32]:
    """Scores for all the candidates together, in which no class demotes one that stands out.

    A small crop is far from its original and may seem of another class, but little is as near.
    """
    plain, stretched = compared
    if len(plain) > 3:
        stretched = np.where(plain < 0.9 * np.partition(plain, 3)[3], plain, stretched)
    return np.asarray(1 / (1 + stretched), np.float32)


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _compare(
    descriptor: Floats, code: Floats, descriptors: Floats, codes: Floats, reach: float, out: Floats
) -> None:
    """Divide each distance by the probability of sharing a class, except between copies."""
    for row in range(len(descriptors)):
        square, same_class = np.float32(0), np.float32(0)
        for i in range(len(descriptor)):
            square += (descriptors[row, i] - descriptor[i]) ** 2
        for i in range(len(code)):
            same_class += codes[row, i] * code[i]
        out[0, row] = distance = float(np.sqrt(square))
        if len(code):
            copy = 1 / (1 + (distance / reach) ** 12)
            distance *= (_FLOOR + (1 - _FLOOR) * min(float(same_class), 1.0)) ** (copy - 1)
        out[1, row] = distance


def index_vector(model: Model | None, points: Points) -> NDArray[np.float32]:
    """Vectors for the index. Their nearest to a query's `aim` hold the best of `score`."""
    if model is None:
        return points.descriptors
    # With codes padded to one length, distance ranks them by their inner product with the aim.
    padding = np.sqrt(np.maximum(1 - (points.codes**2).sum(axis=1, keepdims=True), 0))
    parts = [points.descriptors, _CODE_WEIGHT * points.codes, _CODE_WEIGHT * padding]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def query_vector(model: Model | None, points: Points) -> NDArray[np.float32]:
    """Where in the index to look for these queries."""
    if model is None:
        return points.descriptors
    codes = points.codes / np.maximum(points.codes.max(axis=1, keepdims=True), _FLOOR)
    parts = [points.descriptors, _CODE_WEIGHT * codes, np.zeros((len(codes), 1))]
    return np.concatenate(parts, axis=1, dtype=np.float32)
