"""The default feature set: the paper's 40 numbers, widened with colour, texture and layout."""

import numpy as np

from features.handcrafted import color, feature_maps, ltp, paper, region_covariance
from features.handcrafted.planes import BORDER, split
from features.jit import Bytes, Floats

# Each block's names and weight, in the order of `describe`.
_BLOCKS = (
    (paper.NAMES, 0.13),
    (color.BORDER_NAMES, 0.45),
    (color.COHERENCE_NAMES, 0.17),
    (ltp.NAMES, 0.4),
    ((*feature_maps.COLOR, *feature_maps.CONTRAST), 0.065),
    (feature_maps.STRUCTURE, 0.19),
    (region_covariance.SPREAD_NAMES, 0.11),
    (region_covariance.PAIR_NAMES, 0.115),
)
NAMES = tuple(name for names, _ in _BLOCKS for name in names)
DUPLICATE_DISTANCE = 0.25

_WEIGHTS = np.array([weight for names, weight in _BLOCKS for _ in names], np.float32)
# Pairs saturate beyond this, so that many small agreements outweigh one large difference.
_KNEE = np.float32(0.2)


def describe(square: Bytes) -> Floats:
    planes = split(square)
    # Water-filling is the dearest block and here tells least, so it floods the half-size picture.
    edge_source = planes.levels[1][BORDER:-BORDER, BORDER:-BORDER].astype(np.uint8)
    means, spreads, pairs = region_covariance.log_covariance(feature_maps.trait_maps(planes))
    parts = (
        paper.measure(planes, edge_source),
        color.palette(planes.hsv).ravel(),
        ltp.pattern_shares(planes),
        means[: -len(feature_maps.PLACE)],
        spreads,
        pairs / (np.abs(pairs) + _KNEE),
    )
    return np.concatenate(parts, dtype=np.float32) * _WEIGHTS
