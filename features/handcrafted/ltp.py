"""Local ternary patterns: how much of each scale is spot, line end, corner, edge or clutter."""

import numpy as np

from features.handcrafted.planes import BORDER, Planes
from features.jit import Bytes, Floats, kernel

# By pyramid level: how many grey levels lighter or darker than the centre a neighbour must be.
THRESHOLDS = {0: 2.0, 2: 12.0, 3: 12.0}
KINDS = 10  # 0 to 8 neighbours in one unbroken arc, or a broken ring; turning changes neither
NAMES = tuple(
    f"pattern{level}_{sign}_{kind}"
    for level in THRESHOLDS
    for sign in ("lighter", "darker")
    for kind in (*range(KINDS - 1), "mixed")
)
_KIND = np.array(
    [
        code.bit_count() if (code ^ (code >> 1 | code << 7 & 255)).bit_count() <= 2 else KINDS - 1
        for code in range(256)
    ],
    np.uint8,
)
_MAX_ROWS = 32  # rows sampled from a level


def pattern_shares(planes: Planes) -> Floats:
    """The square root of each pattern's share, in the order of `NAMES`."""
    shares = np.zeros((len(THRESHOLDS), 2, KINDS), np.float32)
    codes = np.empty(planes.grey.shape[1], np.uint8)
    for (level, threshold), out in zip(THRESHOLDS.items(), shares, strict=True):
        _count(planes.levels[level], threshold, codes, out)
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
                bar = sign * here[x + 1] + np.float32(threshold)
                codes[x] = (
                    (sign * above[x] > bar)
                    | (sign * above[x + 1] > bar) << 1
                    | (sign * above[x + 2] > bar) << 2
                    | (sign * here[x + 2] > bar) << 3
                    | (sign * below[x + 2] > bar) << 4
                    | (sign * below[x + 1] > bar) << 5
                    | (sign * below[x] > bar) << 6
                    | (sign * here[x] > bar) << 7
                )
            for x in range(side):
                shares[_KIND[codes[x]]] += np.float32(1)
        for kind in range(KINDS):
            shares[kind] = np.sqrt(shares[kind] / (len(rows) * side))
