"""How the local traits vary together across a picture: a log-Euclidean region covariance."""

import numpy as np

from features.handcrafted import feature_maps
from features.jit import Floats

_UPPER = np.triu_indices(len(feature_maps.NAMES), 1)
_UPPER_FLAT = np.ravel_multi_index(_UPPER, (len(feature_maps.NAMES),) * 2)
SPREAD_NAMES = tuple(f"{name}_spread" for name in feature_maps.NAMES)
PAIR_NAMES = tuple(
    f"{feature_maps.NAMES[i]}_with_{feature_maps.NAMES[j]}" for i, j in zip(*_UPPER, strict=True)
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
