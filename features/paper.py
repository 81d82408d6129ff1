"""The 40 numbers of the CFS-EM paper: 16 of texture, 6 of colour and 18 of edge structure."""

import numpy as np

from features import color, gabor, waterfilling
from features.kernels import Bytes, Floats
from features.planes import Planes, split

NAMES = (*gabor.NAMES, *color.MOMENT_NAMES, *waterfilling.NAMES)


def describe(square: Bytes) -> Floats:
    return measure(split(square))


def measure(planes: Planes) -> Floats:
    return np.concatenate(
        [
            np.sqrt(gabor.gabor_moments(planes)) * 0.4,
            color.hsv_moments(planes.hsv) * 1.5,
            np.log1p(waterfilling.water_filling(planes.grey)) * 0.05,
        ]
    )
