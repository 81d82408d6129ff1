"""The CFS-EM paper's 40 features: 16 Gabor moments, 6 colour moments and 18 of water-filling."""

import numpy as np

from features.handcrafted import color, gabor, waterfilling
from features.handcrafted.planes import Planes, make_planes
from features.jit import Bytes, Floats

NAMES = (*gabor.NAMES, *color.MOMENT_NAMES, *waterfilling.NAMES)
BLOCKS = {"texture": 16, "colour": 6, "edges": 18}

# Extremes and fork counts jump when one edge pixel changes, so they weigh least.
_WEIGHTS = np.repeat(
    np.array([0.36, 1.0, 0.7, 2.1, 0.03, 0.12, 0.04], np.float32),
    [len(gabor.NAMES), 1, 1, 4, 4, waterfilling.BINS, waterfilling.BINS],
)


def describe(square: Bytes) -> Floats:
    planes = make_planes(square)
    return describe_planes(planes, planes.grey)


def describe_planes(planes: Planes, edge_source: Bytes) -> Floats:
    """Logarithms and square roots make a difference mean as much in faint pictures as in bold."""
    moments = color.hsv_moments(planes.hsv)
    parts = (
        np.log1p(2 * gabor.gabor_moments(planes)),
        moments[:2],
        np.sqrt(moments[2:] + np.float32(0.01)),
        np.log1p(waterfilling.water_filling(edge_source)),
    )
    return np.concatenate(parts) * _WEIGHTS
