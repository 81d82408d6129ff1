"""Gabor texture (Manjunath and Ma, 1996): the mean and deviation of each filter's magnitude.

With four orientations, their formulas give a round envelope when the scales are 2.24 apart.
That ratio is used here, because a round envelope makes every filter separable.
"""

import math

import numpy as np

from features.handcrafted.planes import BORDER, Planes
from features.jit import Floats, kernel

ANGLES = (0, 45, 90, 135)  # of the wave's direction, clockwise from the x axis
NAMES = tuple(
    f"gabor_{scale}_{angle}_{moment}"
    for scale in ("fine", "coarse")
    for moment in ("mean", "std")
    for angle in ANGLES
)
_SINE = math.sin(math.pi / (2 * len(ANGLES)))
# In cycles a pixel. The coarse filters run on the half-size picture.
FREQUENCIES = (0.3, 2 * 0.3 * (1 - _SINE) / (1 + _SINE))
ROW_STEP = 2  # magnitudes vary slowly, so every other row is enough

_TAPS = 2 * BORDER + 1
# The (vertical, horizontal) rows of `_taps` whose products add up to the four filters.
_PAIRS = np.array([(0, 0), (0, 1), (0, 2), (1, 0), (2, 0), (3, 3), (4, 4), (3, 4), (4, 3)])


def _taps(frequency: float) -> Floats:
    """The envelope, then its products with the cosine and sine of an axial and a diagonal wave."""
    x = np.arange(-BORDER, BORDER + 1)
    bandwidth = _SINE * frequency / math.sqrt(2 * math.log(2))
    envelope = np.exp(-2 * (np.pi * bandwidth * x) ** 2)
    axial, diagonal = 2 * np.pi * frequency * x, math.sqrt(2) * np.pi * frequency * x
    waves = [np.ones(_TAPS), np.cos(axial), np.sin(axial), np.cos(diagonal), np.sin(diagonal)]
    return np.asarray(waves * envelope / envelope.sum(), np.float32)


_BANK = [_taps(frequency) for frequency in FREQUENCIES]


def gabor_moments(planes: Planes) -> Floats:
    """The 16 numbers of `NAMES`, in grey levels."""
    moments = np.zeros((len(_BANK), 2, len(ANGLES)), np.float32)
    for level, taps, out in zip(planes.pyramid, _BANK, moments, strict=False):
        width = level.shape[1]
        _moments(
            level, taps, np.empty((5, width), np.float32), np.empty((9, width), np.float32), out
        )
    return moments.ravel()


@kernel
def _moments(level: Floats, taps: Floats, lines: Floats, parts: Floats, out: Floats) -> None:
    rows, width = (level.shape[0] - 2 * BORDER) // ROW_STEP, level.shape[1] - 2 * BORDER
    # Each filter's DC response, to flat grey, which is taken off below.
    axial_dc = diagonal_dc = np.float32(0)
    for tap in range(_TAPS):
        axial_dc += taps[1, tap]
        diagonal_dc += taps[3, tap]
    diagonal_dc *= diagonal_dc
    for row in range(rows):
        _convolve(level[row * ROW_STEP :], taps, lines, parts)
        for x in range(width):
            flat = parts[0, x] * axial_dc
            parts[1, x] -= flat
            parts[3, x] -= flat
        for x in range(width):
            cosines, sines = parts[5, x] - parts[0, x] * diagonal_dc, parts[6, x]
            parts[5, x], parts[6, x] = cosines - sines, cosines + sines
        for x in range(width):
            parts[7, x], parts[8, x] = parts[7, x] + parts[8, x], parts[7, x] - parts[8, x]
        for angle, (real, imaginary) in enumerate(((1, 2), (5, 7), (3, 4), (6, 8))):
            total = energy = np.float32(0)
            for x in range(width):
                square = parts[real, x] * parts[real, x] + parts[imaginary, x] * parts[imaginary, x]
                total += np.sqrt(square)
                energy += square
            out[0, angle] += total / (rows * width)
            out[1, angle] += energy / (rows * width)
    for angle in range(len(ANGLES)):
        out[1, angle] = np.sqrt(max(out[1, angle] - out[0, angle] * out[0, angle], 0))


@kernel
def _convolve(rows: Floats, taps: Floats, lines: Floats, parts: Floats) -> None:
    """One row of the nine separable products."""
    for wave in range(len(taps)):
        for x in range(rows.shape[1]):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += taps[wave, tap] * rows[tap, x]
            lines[wave, x] = total
    for pair in range(len(_PAIRS)):
        line, across, part = lines[_PAIRS[pair, 0]], taps[_PAIRS[pair, 1]], parts[pair]
        for x in range(rows.shape[1] - 2 * BORDER):
            total = np.float32(0)
            for tap in range(_TAPS):
                total += across[tap] * line[x + tap]
            part[x] = total
