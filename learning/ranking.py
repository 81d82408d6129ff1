"""The order of search results: the same class first and, within it, the closest look."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.gaussians import Floats
from learning.model import Model


class Points(NamedTuple):
    """Images as the search sees them."""

    descriptors: NDArray[np.float32]  # (n, D)
    codes: NDArray[np.float32]  # (n, m); m = 0 with no model, or to rank by appearance


def blend(distances: Floats, same_class: Floats | None) -> Floats:
    """Scores from 0 to 1, for descriptor distances and probabilities of sharing a class."""
    look = 1 / (1 + distances)
    if same_class is None:
        return look
    return look * (same_class + 0.01) ** 0.25 / 1.01


def score(model: Model | None, query: Points, candidates: Points) -> NDArray[np.float32]:
    """How close each candidate is to the one query, from 0 to 1."""
    gaps = candidates.descriptors - query.descriptors
    distances = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    same_class = candidates.codes @ query.codes[0] if query.codes.size else None
    return np.asarray(blend(distances, same_class), np.float32)


def locate(model: Model | None, points: Points) -> NDArray[np.float32]:
    """Vectors whose Euclidean neighbours hold the best of `score`, for the index."""
    if model is None:
        return points.descriptors
    return np.concatenate([points.descriptors, 0.5 * points.codes], axis=1, dtype=np.float32)
