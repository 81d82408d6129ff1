"""How the local traits vary together across a picture: a log-Euclidean region covariance."""

import numpy as np

from features import traits
from features.kernels import Floats

_UPPER = np.triu_indices(len(traits.NAMES), 1)
_UPPER_FLAT = np.ravel_multi_index(_UPPER, (len(traits.NAMES),) * 2)
SPREAD_NAMES = tuple(f"{name}_spread" for name in traits.NAMES)
PAIR_NAMES = tuple(
    f"{traits.NAMES[i]}_with_{traits.NAMES[j]}" for i, j in zip(*_UPPER, strict=True)
)
# Variances below this are compression noise, which the logarithm would blow up.
FLOOR = 0.03


def log_covariance(maps: Floats) -> tuple[Floats, Floats, Floats]:
    """The traits' means, then the diagonal and upper triangle of their covariance's logarithm.

    Covariances lie on a curved space; after the matrix logarithm, straight distances compare them.
    """
    means = maps.mean(axis=1)
    centred = maps - means[:, None]
    variances, axes = np.linalg.eigh(centred @ centred.T)
    logarithm = (axes * np.log1p(variances / (FLOOR * maps.shape[1]))) @ axes.T
    return means, logarithm.diagonal(), logarithm.take(_UPPER_FLAT)
