"""The default feature set: the paper's 40 numbers, widened with colour, texture and layout."""

import numpy as np

from features import color, covariance, paper, patterns, traits
from features.kernels import Bytes, Floats
from features.planes import split

_MEANS = len(traits.NAMES) - 2  # the last two traits are places, the same in every picture
NAMES = (
    *paper.NAMES,
    *color.PALETTE_NAMES,
    *patterns.NAMES,
    *traits.NAMES[:_MEANS],
    *covariance.SPREAD_NAMES,
    *covariance.PAIR_NAMES,
)


def describe(square: Bytes) -> Floats:
    planes = split(square)
    borders, coherence = color.palette(planes.hsv)
    means, spreads, pairs = covariance.log_covariance(traits.trait_maps(planes))
    return np.concatenate(
        [
            paper.measure(planes) * 0.2,
            borders * 0.4,
            coherence * 0.15,
            patterns.pattern_shares(planes) * 0.35,
            means[:11] * 0.06,
            means[11:_MEANS] * 0.17,
            spreads * 0.1,
            np.copysign(np.sqrt(np.abs(pairs)), pairs) * 0.115,
        ]
    )
