"""The region covariance (Tuzel, Porikli and Meer, 2006): how feature maps vary together."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from features.jit import Floats

# Variances below this are compression noise, which the logarithm would blow up.
FLOOR = 0.03
# Covariances saturate beyond this, so that many small agreements outweigh one large difference.
_SATURATION = np.float32(0.2)


def names(maps: Sequence[str], prefix: str = "") -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those of the diagonal and of the upper triangle."""
    pairs = tuple(f"{prefix}{one}_with_{other}" for one, other in combinations(maps, 2))
    return tuple(f"{prefix}{name}_spread" for name in maps), pairs


def log_covariance(maps: Floats, floor: float = FLOOR) -> tuple[Floats, Floats, Floats]:
    """The maps' means, then the diagonal and upper triangle of their covariance's logarithm.

    Euclidean distances then give the log-Euclidean metric (Arsigny et al., 2006). The triangle
    saturates.
    """
    maps = maps.reshape(len(maps), -1)
    means = np.add.reduce(maps, axis=1) / maps.shape[1]
    centred = maps - means[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
    logarithm = (eigenvectors * np.log1p(eigenvalues / (floor * maps.shape[1]))) @ eigenvectors.T
    upper = logarithm.take(_upper(len(maps)))
    return means, logarithm.diagonal(), upper / (np.abs(upper) + _SATURATION)


@cache
def _upper(size: int) -> np.ndarray:
    return np.flatnonzero(~np.tri(size, dtype=bool))
