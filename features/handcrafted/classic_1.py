"""`classic-1`: the paper's 40 numbers, widened with colour, texture and layout."""

import numpy as np

from features.handcrafted import color, feature_maps, ltp, paper, region_covariance
from features.handcrafted.planes import BORDER, make_planes
from features.jit import Bytes, Floats

# Each part's names and weight, in the order of `describe`.
_PARTS = (
    (paper.NAMES, 0.13),
    (color.BORDER_NAMES, 0.45),
    (color.CORRELOGRAM_NAMES, 0.17),
    (ltp.NAMES, 0.4),
    ((*feature_maps.COLOR, *feature_maps.CONTRAST), 0.065),
    (feature_maps.STRUCTURE, 0.19),
    *zip(region_covariance.names(feature_maps.NAMES), (0.11, 0.115), strict=True),
)
NAMES = tuple(name for names, _ in _PARTS for name in names)
BLOCKS = {"paper": 40, "colour": 108, "texture": 60, "layout": 228}

_WEIGHTS = np.array([weight for names, weight in _PARTS for _ in names], np.float32)


def describe(square: Bytes) -> Floats:
    planes = make_planes(square)
    # Water-filling is the dearest block and here tells least, so it floods the half-size picture.
    edge_source = planes.pyramid[1][BORDER:-BORDER, BORDER:-BORDER].astype(np.uint8)
    maps = feature_maps.compute(feature_maps.pool(planes))
    means, diagonal, off_diagonal = region_covariance.log_covariance(maps)
    parts = (
        paper.describe_planes(planes, edge_source),
        color.autocorrelogram(planes.hsv).ravel(),
        ltp.histograms(planes),
        means[: -len(feature_maps.POSITION)],
        diagonal,
        off_diagonal,
    )
    return np.concatenate(parts, dtype=np.float32) * _WEIGHTS
