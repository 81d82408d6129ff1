"""Local ternary patterns (Tan and Triggs, 2010), at three scales.

The bins are the rotation-invariant uniform patterns of Ojala, Pietikäinen and Mäenpää (2002):
spots, line ends, corners and edges, and one bin for all the rest.
"""

import numpy as np

from features.handcrafted.planes import BORDER, Planes
from features.jit import Bytes, Floats, kernel

# By pyramid level: how many grey levels lighter or darker than the centre a neighbour must be.
THRESHOLDS = {0: 2.0, 2: 12.0, 3: 12.0}
BINS = 10  # 0 to 8 neighbours in one unbroken arc, or a non-uniform pattern
NAMES = tuple(
    f"pattern{level}_{sign}_{index}"
    for level in THRESHOLDS
    for sign in ("lighter", "darker")
    for index in (*range(BINS - 1), "mixed")
)
_BIN_OF_CODE = np.array(
    [
        code.bit_count() if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 else BINS - 1
        for code in range(256)
    ],
    np.uint8,
)
_MAX_ROWS = 32  # rows sampled from a level


def histograms(planes: Planes) -> Floats:
    """Normalised and square-rooted, in the order of `NAMES`."""
    shares = np.zeros((len(THRESHOLDS), 2, BINS), np.float32)
    codes = np.empty(planes.grey.shape[1], np.uint8)
    for (level, threshold), out in zip(THRESHOLDS.items(), shares, strict=True):
        _count(planes.pyramid[level], threshold, codes, out)
    return shares.ravel()


@kernel
def _count(level: Floats, threshold: float, codes: Bytes, out: Floats) -> None:
    side = len(level) - 2 * BORDER - 2
    rows = range(BORDER, BORDER + side, max((side + 2) // _MAX_ROWS, 1))
    for darker in range(2):
        sign, shares = np.float32(1 - 2 * darker), out[darker]
        for y in rows:
            above, here, below = level[y, BORDER:], level[y + 1, BORDER:], level[y + 2, BORDER:]
            for x in range(side):
                limit = sign * here[x + 1] + np.float32(threshold)
                codes[x] = (
                    (sign * above[x] > limit)
                    | (sign * above[x + 1] > limit) << 1
                    | (sign * above[x + 2] > limit) << 2
                    | (sign * here[x + 2] > limit) << 3
                    | (sign * below[x + 2] > limit) << 4
                    | (sign * below[x + 1] > limit) << 5
                    | (sign * below[x] > limit) << 6
                    | (sign * here[x] > limit) << 7
                )
            for x in range(side):
                shares[_BIN_OF_CODE[codes[x]]] += np.float32(1)
        for index in range(BINS):
            shares[index] = np.sqrt(shares[index] / (len(rows) * side))
