"""Weighted scatter matrices, and the eigenproblem that every discriminant method solves."""

from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow parts on first use

from learning.types import Floats


class Scatters(NamedTuple):
    """Both are divided by the total weight."""

    mean: Floats  # (D,)
    between_root: Floats  # (C, D); the between-class scatter is its transpose times itself
    within: Floats  # (D, D)


def scatters(features: Floats, memberships: Floats) -> Scatters:
    """Scatters of (n, D) features under soft (n, C) memberships; a row's sum is its weight."""
    shares = memberships.astype(np.float64) / memberships.sum(dtype=np.float64)
    row_shares, class_shares = shares.sum(axis=1), shares.sum(axis=0)
    mean = row_shares @ features
    centred = features - mean
    between_root = shares.T @ centred / np.sqrt(np.maximum(class_shares, 1e-300))[:, None]
    centred *= np.sqrt(row_shares)[:, None]
    return Scatters(mean, between_root, centred.T @ centred - between_root.T @ between_root)


def shrink(scatter: Floats, shrinkage: float, floor: float = 1e-12) -> Floats:
    """Blend with the sphere of equal trace: a ridge that does not depend on the units."""
    sphere = max(float(np.trace(scatter)) / len(scatter), floor)
    shrunk: Floats = (1 - shrinkage) * scatter + shrinkage * sphere * np.eye(len(scatter))
    return shrunk


def solve(spread_root: Floats, within: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """Solve R'R a = λ W a for R = `spread_root` (r, D) and W = `within` shrunk by (0, 1].

    Returns the directions (D, min(r, D)), scaled so that a'Wa = 1, and their λ, largest first.
    """
    if not 0 < shrinkage <= 1:
        raise ValueError(f"shrinkage must be above 0 and at most 1, not {shrinkage}")
    # With one example a class W is zero, and the classes' spread is the only scale there is.
    floor = 1e-4 * float(np.square(spread_root).sum()) / len(within) + 1e-12
    lower = scipy.linalg.cholesky(shrink(within, shrinkage, floor), lower=True, check_finite=False)
    whitened = scipy.linalg.solve_triangular(lower, spread_root.T, lower=True, check_finite=False)
    axes, lengths, _ = np.linalg.svd(whitened, full_matrices=False)
    return scipy.linalg.solve_triangular(
        lower, axes, lower=True, trans="T", check_finite=False
    ), lengths**2
