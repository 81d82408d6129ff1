"""The order of search results: the same class first and, within it, the closest look."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from learning.discriminant.kernels import squared_distances
from learning.gaussians import Floats
from learning.model import Model

_FLOOR = 0.01  # even a sure model may be wrong about a class
_MAX_REACH = 0.25


class Points(NamedTuple):
    """Images as the search sees them."""

    descriptors: NDArray[np.float32]  # (n, D)
    codes: NDArray[np.float32]  # (n, m); m = 0 with no model, or to rank by appearance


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


def blend(distances: Floats, same_class: Floats, reach: float) -> Floats:
    """Stretch each distance by the doubt that the class is the same, except between copies."""
    copy = 1 / (1 + np.clip(distances / reach, 0.1, 10) ** 12)
    likelihood = (1 - _FLOOR) * np.minimum(same_class, 1) + _FLOOR
    return np.asarray(1 / (1 + distances * likelihood ** (copy - 1)))


def score(model: Ranker | None, query: Points, candidates: Points) -> NDArray[np.float32]:
    """How close each candidate is to the one query: 1 if identical, about 0.5 or less if unrelated."""
    gaps = candidates.descriptors - query.descriptors
    distances = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    if model is None or not query.codes.size:
        return np.asarray(1 / (1 + distances), np.float32)
    return np.asarray(blend(distances, candidates.codes @ query.codes[0], model.reach), np.float32)


def locate(model: Model | None, points: Points) -> NDArray[np.float32]:
    """Vectors whose Euclidean neighbours hold the best of `score`, for the index."""
    if model is None:
        return points.descriptors
    return np.concatenate([points.descriptors, 0.5 * points.codes], axis=1, dtype=np.float32)
