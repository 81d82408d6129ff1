"""The order of search results: the same class first and, within it, the closest look."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from learning.core.kernels import squared_distances
from learning.model import Model, pool_merged
from learning.types import Floats, Floats32, Integers

_FLOOR = 0.01  # even a sure model may be wrong about a class
_MAX_DUPLICATE_RADIUS = 0.25
# Suits best results that share the query's class: see `class_emphasis` for the others.
_POSTERIOR_WEIGHT = 0.6


class Points(NamedTuple):
    """Images as the search sees them."""

    descriptors: Floats32  # (n, D)
    posteriors: Floats32  # (n, m); m = 0 with no model, or to rank by appearance

    def take(self, rows: Integers | slice) -> "Points":
        return Points(self.descriptors[rows], self.posteriors[rows])

    def row(self, index: int) -> "Points":
        return self.take(slice(index, index + 1))


class RankingRule(NamedTuple):
    """All that ranking needs of a model; it lets another classifier's posteriors be ranked."""

    duplicate_radius: float
    class_ids: tuple[int, ...] = ()


Ranker = Model | RankingRule


def duplicate_radius(descriptors: Floats) -> float:
    """The distance within which two images of this collection are taken for copies."""
    sample = descriptors[:: len(descriptors) // 2000 + 1]
    distances = squared_distances(sample[::4], sample)
    nearest = np.sqrt(np.partition(distances, 1, axis=1)[:, 1])
    return float(np.clip(0.8 * np.median(nearest), 1e-3, _MAX_DUPLICATE_RADIUS))


def score(model: Ranker | None, query: Points, candidates: Points) -> Floats32:
    """How close each candidate is to the one query: 1 if identical, and falling toward 0."""
    return final_scores(compare(model, query, candidates))


def compare(
    model: Ranker | None, query: Points, candidates: Points, rows: Integers | None = None
) -> Floats32:
    """(2, n): each candidate's distance, plain and stretched. Candidates may come in parts.

    They may be float16, and of them only some `rows` may be wanted: neither makes a copy.
    """
    class_ids, radius = ((), 1.0) if model is None else (model.class_ids, model.duplicate_radius)
    descriptor = np.ascontiguousarray(query.descriptors[0], "f4")
    posterior = np.ascontiguousarray(pool_merged(class_ids, query.posteriors)[0], "f4")
    descriptors, posteriors = (
        part.view(np.uint16) if part.dtype == np.float16 else np.ascontiguousarray(part, "f4")
        for part in candidates
    )
    by_look = model is None and not len(posterior)
    if len(descriptor) != descriptors.shape[1] or not (
        by_look or len(posterior) == posteriors.shape[1]
    ):
        raise ValueError("The query and the candidates come from different features or models.")
    rows = np.arange(len(descriptors)) if rows is None else rows
    compared = np.empty((2, len(rows)), np.float32)
    _compare(descriptor, posterior, descriptors, posteriors, rows, radius, compared)
    return compared


def final_scores(compared: Floats) -> Floats32:
    """Scores for all the candidates together, in which no class demotes one that stands out.

    A small crop is far from its original and may seem of another class, but little is as near.
    """
    plain, stretched = compared
    if len(plain) > 3:
        stretched = np.where(plain < 0.9 * np.partition(plain, 3)[3], plain, stretched)
    return np.asarray(1 / (1 + stretched), np.float32)


@njit(cache=True)
def _widened(value: Any) -> Any:
    """A float32 itself, or one from the bits of a float16, which numba lacks."""
    if isinstance(value, np.float32):
        return value
    bits = np.uint32(np.uint32(value & 0x7FFF) << 13)
    normal = np.uint32(bits + (112 << 23)).view(np.float32)
    small = np.uint32(bits + (113 << 23)).view(np.float32) - np.float32(2**-14)
    size = small if bits < np.uint32(1 << 23) else normal
    return -size if np.int16(value) < np.int16(0) else size


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _compare(
    query: Floats,
    wanted: Floats,
    descriptors: NDArray[Any],
    posteriors: NDArray[Any],
    rows: Integers,
    radius: float,
    out: Floats,
) -> None:
    """Divide each distance by the probability of sharing a class, except between copies."""
    for place, row in enumerate(rows):  # so that memory is asked for many rows at once
        out[0, place] = descriptors[row, 0] + descriptors[row, len(query) // 2]
    for place, row in enumerate(rows):
        square, same_class = np.float32(0), np.float32(0)
        for i in range(len(query)):
            square += (_widened(descriptors[row, i]) - query[i]) ** 2
        for i in range(len(wanted)):
            same_class += _widened(posteriors[row, i]) * wanted[i]
        out[0, place] = distance = float(np.sqrt(square))
        if len(wanted):
            copy = 1 / (1 + (distance / radius) ** 12)
            distance *= (_FLOOR + (1 - _FLOOR) * min(float(same_class), 1.0)) ** (copy - 1)
        out[1, place] = distance


def index_vector(model: Model | None, points: Points) -> Floats32:
    """Vectors for the index. Those nearest a `query_vector` hold the best of `score`."""
    if model is None:
        return points.descriptors
    # Padding to one length makes distance rank by inner product (Bachrach et al., 2014).
    squares = (points.posteriors**2).sum(axis=1, keepdims=True)  # above 1 with several classes
    posteriors = points.posteriors / np.sqrt(np.maximum(squares, 1))
    padding = np.sqrt(np.maximum(1 - squares, 0))
    parts = [points.descriptors, _POSTERIOR_WEIGHT * posteriors, _POSTERIOR_WEIGHT * padding]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def query_vector(model: Model | None, points: Points, emphasis: float = 1) -> Floats32:
    """Where in the index to look for these queries."""
    if model is None:
        return points.descriptors
    posteriors = pool_merged(model.class_ids, points.posteriors)
    posteriors = posteriors / np.maximum(np.linalg.norm(posteriors, axis=1, keepdims=True), _FLOOR)
    posteriors *= _POSTERIOR_WEIGHT * emphasis
    parts = [points.descriptors, posteriors, np.zeros((len(posteriors), 1))]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def class_emphasis(query: Points, compared: Floats) -> float:
    """For `query_vector`, so that the index ranks as `score` does around these results.

    The less likely they are to share the query's class, the more distance a little more is worth.
    """
    rates = np.sort(compared[0] * compared[1])
    size = max(float(np.linalg.norm(query.posteriors)), _FLOOR)
    return float(rates[len(rates) // 2]) * size / _POSTERIOR_WEIGHT**2 if len(rates) else 1
