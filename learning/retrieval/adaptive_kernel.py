"""A block kernel for picture descriptors, fitted to the rows at hand without labels."""

import numpy as np
import scipy  # which loads its slow parts on first use

from learning.core.kernels import as_landmarks, block_kernel, lift, mean_squared_distance
from learning.core.scatter import shrink
from learning.types import Floats, Integers

_BLOCKS = 10
_SHRINKAGE = 0.15
_GAMMA = 2.8  # two unrelated rows get about exp(-1.4)
_WHOLE_SHARE = 0.25


def spaced(size: int, count: int) -> Integers:
    """At most `count` evenly spaced numbers below `size`: a sample that needs no seed."""
    count = min(count, size)
    return np.asarray((2 * np.arange(count) + 1) * size // (2 * max(count, 1)), np.intp)


def adaptive_kernel(rows: Floats, landmarks: Integers, noise: Floats, typical: Integers) -> Floats:
    """Kernel values (n, M), from 0 to 1, of (n, D) rows against those numbered in `landmarks`.

    One Gaussian on the whole row, plus one on each block of neighbouring columns, so that a match
    in texture counts where the colours differ. Each block is whitened by the scatter of `noise`,
    differences that mean little, and scaled by the spread of the `typical` rows.
    """
    rows, count = rows - rows[typical].mean(axis=0), min(_BLOCKS, rows.shape[1])
    # Or one outlier's long difference would blind the kernel to the very way in which it differs.
    noise = noise / (np.linalg.norm(noise, axis=1, keepdims=True) + 1e-12)
    blocks = np.zeros((count, len(rows), -(-rows.shape[1] // count)), np.float32)
    spreads = np.empty(count, np.float32)
    parts = zip(*(np.array_split(a, count, axis=1) for a in (rows, noise)), strict=True)
    for block, (part, gaps) in enumerate(parts):
        root = np.linalg.cholesky(shrink(gaps.T @ gaps, _SHRINKAGE))
        white = part @ scipy.linalg.lapack.dtrtri(root / root[0, 0], lower=True)[0].T.astype(
            rows.dtype
        )
        blocks[block, :, : part.shape[1]] = white / mean_squared_distance(white[typical]) ** 0.5
        spreads[block] = np.square(part[typical]).sum() + 1e-12
    shares = (1 - _WHOLE_SHARE) * np.sqrt(spreads) / np.sqrt(spreads).sum()
    lifted, powers = lift(blocks), spreads / spreads.sum()
    whole = _WHOLE_SHARE / float(np.prod(shares**powers)), powers
    return block_kernel(lifted, as_landmarks(lifted[:, landmarks], shares, _GAMMA), whole)
