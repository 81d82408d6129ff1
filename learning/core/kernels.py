"""Distances and the kernels built on them."""

from typing import NamedTuple

import numpy as np

from learning.types import Floats, Integers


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


def nearest_neighbours(rows: Floats, count: int, of: Integers | None = None) -> Integers:
    """The (count, n) nearest other rows of each row, or of those in `of`; the nearest first."""
    own = np.arange(len(rows)) if of is None else of
    distances = squared_distances(rows if of is None else rows[of], rows)
    found = [own]
    for _ in range(min(count, len(rows) - 1)):
        distances[np.arange(len(own)), found[-1]] = np.inf
        found.append(distances.argmin(axis=1))
    return np.array(found[1:])


def largest(values: Floats, count: int) -> Integers:
    """The columns (n, count) of each row's largest values, which are overwritten."""
    found = []
    for _ in range(min(count, values.shape[1])):  # quicker than a partition, for a few
        found.append(values.argmax(axis=1))
        values[np.arange(len(values)), found[-1]] = -np.inf
    return np.array(found).T


def lift(blocks: Floats) -> Floats:
    """(V, n, k) -> (V, n, k + 2): the coordinates, then 1, then minus half the squared length."""
    lifted = np.ones((*blocks.shape[:2], blocks.shape[2] + 2), np.float32)
    lifted[..., :-2], lifted[..., -1] = blocks, np.einsum("vnk,vnk->vn", blocks, blocks) / -2
    return lifted


def as_landmarks(lifted: Floats, shares: Floats, gamma: float) -> Floats:
    """(V, k + 2, M), such that `lift(x) @ landmarks` is log(share) - gamma |x - z|² / 2."""
    landmarks = np.ascontiguousarray(lifted.transpose(0, 2, 1)) * np.float32(gamma)
    landmarks[:, [-2, -1]] = landmarks[:, [-1, -2]]
    landmarks[:, -2] += np.log(shares)[:, None]
    return landmarks


def block_kernel(
    lifted: Floats, landmarks: Floats, product: tuple[float, Floats] | None = None
) -> Floats:
    """A weighted sum of Gaussian kernels, one on each block of columns: (n, M).

    A `product` adds one more term: a factor times the others, each raised to a power (V,).
    """
    out = np.empty((lifted.shape[1], landmarks.shape[2]), np.float32)
    for start in range(0, len(out), 64):  # few enough rows to stay in the cache
        logs = lifted[:, start : start + 64] @ landmarks
        whole = product[0] * np.exp(np.einsum("v,vnm->nm", product[1], logs)) if product else 0
        out[start : start + 64] = np.exp(logs, out=logs).sum(axis=0) + whole
    return out
