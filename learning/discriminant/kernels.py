"""Distances and the kernels built on them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

_SLICES = 10
_SHARPNESS = 2.0  # a row typically gets exp(-2) against an unrelated one
_WHOLE_SHARE = 0.25


def squared_distances(rows: Floats, vectors: Floats) -> Floats:
    """(n, D), (m, D) -> (n, m), in the precision of the arguments."""
    distances: Floats = rows @ (-2 * vectors.T)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", vectors, vectors)
    return np.maximum(distances, 0, out=distances)


def mean_squared_distance(rows: Floats) -> float:
    """Between two rows drawn at random: the unit of kernel widths. 1 if all rows are equal."""
    return float(2 * rows.var(axis=0, dtype=np.float64).sum()) or 1.0


class Kernel(NamedTuple):
    """exp(-|x - z|² / width), or with a degree the polynomial (x·z / width + 1) ** degree."""

    width: float
    degree: int = 0

    def __call__(self, rows: Floats, vectors: Floats) -> Floats:
        """(n, D), (m, D) -> (n, m)."""
        if self.degree:
            return (rows @ vectors.T / self.width + 1) ** self.degree
        return np.asarray(np.exp(squared_distances(rows, vectors) / -self.width))


def sliced_rbf(rows: Floats, vectors: NDArray[np.intp]) -> Floats:
    """Kernel values (n, M), from 0 to 1, of (n, D) rows against those numbered in `vectors`.

    One RBF kernel on the whole row, plus one on each run of neighbouring columns. A run is roughly
    one aspect of a picture, so a match in texture still counts where the colours differ.
    """
    rows = rows - rows.mean(axis=0)
    whole = np.zeros((len(rows), len(vectors)), rows.dtype)
    parts, spreads = np.zeros_like(whole), []
    for part in np.array_split(rows, _SLICES, axis=1):
        spread = 2 * float(np.einsum("ij,ij->", part, part)) / len(part) + 1e-20
        distances = squared_distances(part, part[vectors])
        whole += distances
        distances *= -_SHARPNESS / spread
        distances += float(np.log(spread)) / 2
        parts += np.exp(distances, out=distances)
        spreads.append(spread)
    whole *= -_SHARPNESS / sum(spreads)
    parts *= (1 - _WHOLE_SHARE) / float(np.sqrt(spreads).sum())
    return np.asarray(parts + _WHOLE_SHARE * np.exp(whole, out=whole))
