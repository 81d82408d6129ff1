"""Block matching: how well small squares of two pictures correlate, and the warp that they want."""

import cv2
import numpy as np
from numpy.typing import NDArray

from features.jit import Bytes, Floats, kernel
from features.local.detector import vertex

Mask = NDArray[np.bool_]

BLOCK = 8
# The planes of a comparison, each with a value for every block.
CORRELATION, SHIFT_X, SHIFT_Y, FIRST_ENERGY, SECOND_ENERGY = range(5)


def detail(grey: Bytes, halve: bool = False) -> Floats:
    """A band of frequencies: without the lighting, and without noise or a printer's dots."""
    smooth = cv2.GaussianBlur((cv2.pyrDown(grey) if halve else grey).astype(np.float32), (3, 3), 0)
    return np.asarray(smooth - cv2.blur(smooth, (7, 7)), np.float32)


def compare_blocks(first: Floats, second: Floats, reach: int) -> Floats:
    """(5, rows, columns): for each block of `first`, its best fit within `reach` pixels."""
    padded = cv2.copyMakeBorder(second, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    return _compare(first, np.asarray(padded, np.float32), reach)


@kernel
def _block_products(first: Floats, second: Floats, dx: int, dy: int, out: Floats) -> None:
    """Per block, the means of first * second and of second * second, the second being shifted."""
    width = first.shape[1]
    sums = np.empty((2, width), np.float32)
    for row in range(out.shape[1]):
        sums[:] = 0
        for y in range(row * BLOCK, (row + 1) * BLOCK, 4):
            a0, a1, a2, a3 = first[y], first[y + 1], first[y + 2], first[y + 3]
            b0, b1 = second[y + dy, dx:], second[y + dy + 1, dx:]
            b2, b3 = second[y + dy + 2, dx:], second[y + dy + 3, dx:]
            for x in range(width):
                sums[0, x] += a0[x] * b0[x] + a1[x] * b1[x] + a2[x] * b2[x] + a3[x] * b3[x]
                sums[1, x] += b0[x] * b0[x] + b1[x] * b1[x] + b2[x] * b2[x] + b3[x] * b3[x]
        for column in range(out.shape[2]):
            cross = energy = np.float32(0)
            for x in range(BLOCK):
                cross += sums[0, column * BLOCK + x]
                energy += sums[1, column * BLOCK + x]
            out[0, row, column], out[1, row, column] = cross / BLOCK**2, energy / BLOCK**2


@kernel
def _compare(first: Floats, padded: Floats, reach: int) -> Floats:
    rows, columns, span = first.shape[0] // BLOCK, first.shape[1] // BLOCK, 2 * reach + 1
    out, sums = np.zeros((5, rows, columns), np.float32), np.empty((2, rows, columns), np.float32)
    scores = np.empty((span, span, rows, columns), np.float32)
    _block_products(first, first, np.int64(0), np.int64(0), sums)  # type: ignore[arg-type]
    for row in range(rows):
        for column in range(columns):
            out[FIRST_ENERGY, row, column] = sums[1, row, column]
    for dy in range(span):
        for dx in range(span):
            _block_products(first, padded, dx, dy, sums)
            for row in range(rows):
                for column in range(columns):
                    both = out[FIRST_ENERGY, row, column] * sums[1, row, column]
                    scores[dy, dx, row, column] = sums[0, row, column] / np.sqrt(both + 1e-4)
                    if dx == reach and dy == reach:
                        out[SECOND_ENERGY, row, column] = sums[1, row, column]
    for row in range(rows):
        for column in range(columns):
            score, x, y, best = scores[:, :, row, column], reach, reach, -2.0
            for dy in range(span):
                for dx in range(span):
                    # Along an edge or a regular pattern, the least shift wins.
                    value = score[dy, dx] - 0.004 * ((dx - reach) ** 2 + (dy - reach) ** 2)
                    if value > best:
                        x, y, best = dx, dy, value
            shift_x, shift_y = float(x - reach), float(y - reach)
            if 0 < x < span - 1:
                shift_x += min(max(vertex(score[y, x - 1], score[y, x], score[y, x + 1]), -1), 1)
            if 0 < y < span - 1:
                shift_y += min(max(vertex(score[y - 1, x], score[y, x], score[y + 1, x]), -1), 1)
            out[CORRELATION, row, column] = score[y, x]
            out[SHIFT_X, row, column], out[SHIFT_Y, row, column] = shift_x, shift_y
    return out


@kernel
def fit_shifts(first: Floats, compared: Floats, usable: Mask) -> NDArray[np.float64]:
    """The small homography that best explains the blocks' shifts, by reweighted least squares.

    It acts on coordinates that run from -1 to 1 across `first`. A block on an edge speaks only for
    the direction across that edge.
    """
    rows, columns = usable.shape
    # One equation for each direction of each block: eight coefficients, the shift, and a weight.
    equations, count = np.zeros((10, 2 * usable.size), np.float32), 0
    tensors = np.empty((3, columns * BLOCK), np.float32)
    for row in range(rows):
        tensors[:] = 0
        for y in range(row * BLOCK, (row + 1) * BLOCK - 1):
            for x in range(columns * BLOCK - 1):
                falling = first[y + 1, x + 1] - first[y, x]
                rising = first[y, x + 1] - first[y + 1, x]
                gx, gy = falling + rising, falling - rising
                tensors[0, x] += gx * gx
                tensors[1, x] += gy * gy
                tensors[2, x] += gx * gy
        for column in range(columns):
            trust = compared[CORRELATION, row, column] - 0.45
            if trust <= 0 or not usable[row, column]:
                continue
            xx = yy = xy = 1e-6
            for x in range(column * BLOCK, (column + 1) * BLOCK - 1):
                xx, yy, xy = xx + tensors[0, x], yy + tensors[1, x], xy + tensors[2, x]
            spread = np.sqrt((xx - yy) ** 2 + 4 * xy * xy) + 1e-9
            coherence, doubled = spread / (xx + yy), (xx - yy) / spread  # cos of twice the angle
            c, s = np.sqrt(abs(1 + doubled) / 2), np.copysign(np.sqrt(abs(1 - doubled) / 2), xy)
            u, v, weight = (2 * column + 1) / columns - 1, (2 * row + 1) / rows - 1, trust * trust
            for _ in range(2):
                a, b, e = c * columns * BLOCK / 2, s * rows * BLOCK / 2, equations[:, count]
                e[0], e[1], e[2], e[3], e[4], e[5] = a * u, a * v, a, b * u, b * v, b
                e[6], e[7] = -(a * u + b * v) * u, -(a * u + b * v) * v
                e[8] = c * compared[SHIFT_X, row, column] + s * compared[SHIFT_Y, row, column]
                e[9] = weight
                c, s, weight, count = -s, c, weight * (1 - coherence) ** 2, count + 1
    change, system, weights = np.zeros(9), np.empty((8, 9)), np.empty(count, np.float32)
    for tolerance in (3.0, 1.5, 1.0, 0.7):
        for k in range(count):
            error = -equations[8, k]
            for i in range(8):
                error += equations[i, k] * np.float32(change[i])
            weights[k] = equations[9, k] / (1 + (error / tolerance) ** 2) ** 2
        for i in range(8):
            for j in range(9):
                total = np.float32(0)
                for k in range(count):
                    total += weights[k] * equations[i, k] * equations[j, k]
                system[i, j] = total
            system[i, i] += usable.size * (0.05 if i < 6 else 0.2)
        _solve(system, change)
    for i in (0, 4, 8):
        change[i] += 1
    return change.reshape(3, 3)


@kernel
def _solve(system: NDArray[np.float64], out: NDArray[np.float64]) -> None:
    """Gauss-Jordan, for a positive definite matrix. LAPACK would make numba import SciPy."""
    for pivot in range(len(system)):
        for row in range(len(system)):
            factor = system[row, pivot] / system[pivot, pivot] * (row != pivot)
            for column in range(system.shape[1]):
                system[row, column] -= factor * system[pivot, column]
    for row in range(len(system)):
        out[row] = system[row, -1] / system[row, row]
