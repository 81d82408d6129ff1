"""A kernel for picture descriptors that adapts itself to the rows at hand, without labels."""

import numpy as np
from scipy.linalg import lapack

from learning.core.kernels import mean_squared_distance, squared_distances
from learning.core.scatter import shrink
from learning.types import Floats, Integers

_SLICES = 10
_SHRINKAGE = 0.15
_SHARPNESS = 1.4  # two unrelated rows get about exp(-1.4)
_WHOLE_SHARE = 0.25


def spaced(size: int, count: int) -> Integers:
    """At most `count` evenly spaced numbers below `size`: a sample that needs no seed."""
    count = min(count, size)
    return np.asarray((2 * np.arange(count) + 1) * size // (2 * max(count, 1)), np.intp)


def neighbours(rows: Floats, count: int, of: Integers | None = None) -> Integers:
    """The (count, n) nearest other rows of each row, or of those in `of`; the nearest first."""
    own = np.arange(len(rows)) if of is None else of
    distances = squared_distances(rows if of is None else rows[of], rows)
    found = [own]
    for _ in range(min(count, len(rows) - 1)):
        distances[np.arange(len(own)), found[-1]] = np.inf
        found.append(distances.argmin(axis=1))
    return np.array(found[1:])


def likeness(rows: Floats, vectors: Integers, gaps: Floats, typical: Integers) -> Floats:
    """Kernel values (n, M), from 0 to 1, of (n, D) rows against those numbered in `vectors`.

    One RBF kernel on the whole row, plus one on each run of neighbouring columns. A run is roughly
    one aspect of a picture, so a match in texture still counts where the colours differ. Each run
    is whitened by the scatter of `gaps`, differences that mean little, and its width is set by the
    spread of the `typical` rows.
    """
    rows = rows - rows[typical].mean(axis=0)
    # Or one stray row's long gap would blind the kernel to the very way in which that row differs.
    gaps = gaps / (np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-12)
    whole = np.zeros((len(rows), len(vectors)), rows.dtype)
    parts, spreads = np.zeros_like(whole), []
    slices = min(_SLICES, rows.shape[1])
    for part, noise in zip(*(np.array_split(a, slices, axis=1) for a in (rows, gaps)), strict=True):
        root = np.linalg.cholesky(shrink(noise.T @ noise, _SHRINKAGE))
        white = part @ lapack.dtrtri(root / root[0, 0], lower=True)[0].T.astype(rows.dtype)
        spreads.append(2 * float(np.square(part[typical]).sum()) / len(typical) + 1e-12)
        exponents = squared_distances(white, white[vectors])
        exponents *= -_SHARPNESS / mean_squared_distance(white[typical])
        whole += spreads[-1] * exponents
        parts += spreads[-1] ** 0.5 * np.exp(exponents, out=exponents)
    parts *= (1 - _WHOLE_SHARE) / float(np.sqrt(spreads).sum())
    return np.asarray(parts + _WHOLE_SHARE * np.exp(whole / sum(spreads)))
