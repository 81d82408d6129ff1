"""A plane's gradient (Scharr, 2000) and second derivatives, averaged over a grid of cells."""

import numpy as np

from features.handcrafted.planes import BORDER
from features.jit import Floats, kernel

GRID = 32
# MAGNITUDE    the gradient's length
# COS2, SIN2   that length at twice the gradient's angle: adds up where edges are parallel
# COS4, SIN4   at four times the angle: adds up where they are parallel or at right angles
# DY           the gradient's downward part
# DARK, LIGHT  the Laplacian's positive and negative parts: dark and light lines and specks
# CURVATURE    the size of the second derivative along the edge
# VALUE        the plane itself
CHANNELS = 10
MAGNITUDE, COS2, SIN2, COS4, SIN4, DY, DARK, LIGHT, CURVATURE, VALUE = range(CHANNELS)
# A fixed distance between channels lets the compiler see that they do not overlap, and vectorise.
_STRIDE = 128


@kernel
def pool_derivatives(plane: Floats, out: Floats) -> None:
    """Fill `out` (CHANNELS, GRID, GRID) from a bordered plane of 64 or 128 pixels."""
    side = len(plane) - 2 * BORDER
    cell = side // GRID
    sums, scale = np.empty(CHANNELS * _STRIDE, np.float32), np.float32(1 / (cell * cell))
    for row in range(GRID):
        sums[:] = 0
        for y in range(BORDER + row * cell, BORDER + (row + 1) * cell):
            left = BORDER - 1
            _add_row(plane[y - 1, left:], plane[y, left:], plane[y + 1, left:], side, sums)
        for channel in range(CHANNELS):
            line, cells = sums[channel * _STRIDE :], out[channel, row]
            if cell == 4:
                for x in range(side // 2):
                    line[x] = line[2 * x] + line[2 * x + 1]
            for x in range(GRID):
                cells[x] = (line[2 * x] + line[2 * x + 1]) * scale


@kernel
def _add_row(above: Floats, here: Floats, below: Floats, side: int, sums: Floats) -> None:
    two, zero = np.float32(2), np.float32(0)
    for x in range(min(side, _STRIDE)):
        nw, n, ne = above[x], above[x + 1], above[x + 2]
        w, centre, e = here[x], here[x + 1], here[x + 2]
        sw, s, se = below[x], below[x + 1], below[x + 2]
        # Scharr's weights, which favour no direction, and Sobel's for the second derivatives.
        dx = np.float32(3 / 32) * (ne + se - nw - sw) + np.float32(10 / 32) * (e - w)
        dy = np.float32(3 / 32) * (sw + se - nw - ne) + np.float32(10 / 32) * (s - n)
        laplacian = (nw + ne + sw + se) / two - two * centre
        stretch, shear = w + e - n - s, (nw + se - ne - sw) / two
        energy = dx * dx + dy * dy
        magnitude, inverse = np.sqrt(energy), np.float32(1) / (energy + np.float32(1e-6))
        cosine, sine = (dx * dx - dy * dy) * inverse, two * dx * dy * inverse
        sums[MAGNITUDE * _STRIDE + x] += magnitude
        sums[COS2 * _STRIDE + x] += magnitude * cosine
        sums[SIN2 * _STRIDE + x] += magnitude * sine
        sums[COS4 * _STRIDE + x] += magnitude * (cosine * cosine - sine * sine)
        sums[SIN4 * _STRIDE + x] += magnitude * two * cosine * sine
        sums[VALUE * _STRIDE + x] += centre
        sums[DY * _STRIDE + x] += dy
        sums[DARK * _STRIDE + x] += max(laplacian, zero)
        sums[LIGHT * _STRIDE + x] += max(-laplacian, zero)
        sums[CURVATURE * _STRIDE + x] += abs(laplacian - stretch * cosine - shear * sine)
