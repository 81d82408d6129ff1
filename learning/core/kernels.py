"""Distances and the kernels built on them."""

from typing import NamedTuple

import numpy as np

from learning.types import Floats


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
