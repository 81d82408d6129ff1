"""The default feature set, `classic-2`: colour, texture, grain, layout, the centre and shape."""

import numpy as np

from features.handcrafted import autocorrelation, color, feature_maps, grain, shape
from features.handcrafted.derivatives import GRID
from features.handcrafted.feature_maps import blur
from features.handcrafted.planes import make_planes
from features.handcrafted.region_covariance import log_covariance, names
from features.jit import Bytes, Floats

# The feature maps that are also described by their fine and their coarse detail, and in the centre.
_IN_BANDS = [0, 1, 2, 3, 5, 6, 7, 8, 11]
_IN_CENTRE = [*_IN_BANDS, 12, 16, 17]
_CENTRE = slice(7, GRID - 7)


def _covariances(
    maps: list[int], prefix: str, *weights: float
) -> list[tuple[tuple[str, ...], float]]:
    return list(zip(names([feature_maps.NAMES[i] for i in maps], prefix), weights, strict=True))


# Each block's parts, with their names and weights, in the order of `describe`. The weights serve
# the search by appearance; a learner weighs the blocks anew.
_PARTS = {
    "colour": [(color.BORDER_NAMES, 0.42), (color.CORRELOGRAM_NAMES, 0.16)],
    "texture": [
        (autocorrelation.NAMES, 0.32),
        *_covariances(_IN_BANDS, "fine_", 0.072, 0.09),
        *_covariances(_IN_BANDS, "coarse_", 0.072, 0.09),
    ],
    "grain": [(grain.GREY_NAMES, 0.6), (grain.COLOUR_NAMES, 0.4)],
    "layout": [
        ((*feature_maps.COLOR, *feature_maps.CONTRAST), 0.11),
        (feature_maps.STRUCTURE, 0.12),
        *_covariances(list(range(len(feature_maps.NAMES))), "", 0.082, 0.09),
    ],
    "centre": _covariances(_IN_CENTRE, "centre_", 0.053, 0.053),
    "shape": [(shape.NAMES, 0.018)],
}
NAMES = tuple(name for parts in _PARTS.values() for part, _ in parts for name in part)
BLOCKS = {block: sum(len(part) for part, _ in parts) for block, parts in _PARTS.items()}

_WEIGHTS = np.array([w for parts in _PARTS.values() for part, w in parts for _ in part], "f4")


def describe(square: Bytes) -> Floats:
    planes = make_planes(square)
    pooled = feature_maps.pool(planes)
    maps, edges = feature_maps.compute(pooled).reshape(-1, GRID, GRID), shape.edge_maps(pooled)
    sharp = maps[_IN_BANDS]
    soft, blurred = blur(sharp, 1), blur(sharp, 4)
    means, *layout = log_covariance(maps)
    parts = (
        color.autocorrelogram(planes.hsv).ravel(),
        autocorrelation.correlations(edges, sharp[0] - blurred[0]),
        *log_covariance(sharp - soft, 0.003)[1:],
        *log_covariance(soft - blurred, 0.005)[1:],
        *grain.histograms(planes),
        means[: -len(feature_maps.POSITION)],
        *layout,
        *log_covariance(maps[_IN_CENTRE, _CENTRE, _CENTRE])[1:],
        shape.contours(edges),
    )
    return np.asarray(np.concatenate(parts, dtype=np.float32) * _WEIGHTS)
