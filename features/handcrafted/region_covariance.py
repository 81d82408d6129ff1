"""The region covariance (Tuzel, Porikli and Meer, 2006): how the feature maps vary together."""

import numpy as np

from features.handcrafted import feature_maps
from features.jit import Floats

_UPPER = np.triu_indices(len(feature_maps.NAMES), 1)
_UPPER_FLAT = np.ravel_multi_index(_UPPER, (len(feature_maps.NAMES),) * 2)
DIAGONAL_NAMES = tuple(f"{name}_spread" for name in feature_maps.NAMES)
OFF_DIAGONAL_NAMES = tuple(
    f"{feature_maps.NAMES[i]}_with_{feature_maps.NAMES[j]}" for i, j in zip(*_UPPER, strict=True)
)
# Variances below this are compression noise, which the logarithm would blow up.
FLOOR = 0.03


def log_covariance(maps: Floats) -> tuple[Floats, Floats, Floats]:
    """The maps' means, then the diagonal and upper triangle of their covariance's logarithm.

    Euclidean distances then give the log-Euclidean metric (Arsigny et al., 2006).
    """
    means = maps.mean(axis=1)
    centred = maps - means[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
    logarithm = (eigenvectors * np.log1p(eigenvalues / (FLOOR * maps.shape[1]))) @ eigenvectors.T
    return means, logarithm.diagonal(), logarithm.take(_UPPER_FLAT)
