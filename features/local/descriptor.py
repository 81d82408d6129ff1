"""Each point's direction, and histograms of the gradients around it, as in SIFT (Lowe, 2004).

A patch is a small fixed grid whatever the point's size, and gradients are binned by their
projections, with no arctangent. Points lie along the last axis, so every loop vectorises over them.
"""

import numpy as np

from features.jit import Floats, kernel
from features.local.detector import SIGMA, X, Y, vertex
from features.local.scale_space import STEPS

CELLS = 4
BINS = 8
LENGTH = CELLS * CELLS * BINS
RADIUS = 5.5  # of a patch, in units of its point's scale
DIRECTION_RADIUS = 4.0
SHARPER = 1
_SIDE = 16
_DIRECTION_SIDE = 11
_DIRECTIONS = 24

# The descriptor of the mirrored patch is this permutation of the plain one.
MIRRORED = np.arange(LENGTH).reshape(CELLS, CELLS, BINS)[::-1, :, -np.arange(BINS)].ravel()


def orient(octaves: list[Floats], points: Floats, rival: float) -> tuple[Floats, Floats]:
    """The points and their angles. One whose second direction is `rival` as strong comes twice."""
    upright = np.zeros(len(points), np.float32)
    patches = _patches(octaves, points, upright, DIRECTION_RADIUS, _DIRECTION_SIDE, 0)
    best, second = _dominant(_direction_histograms(patches), rival)
    twice = second >= 0
    return np.concatenate([points, points[twice]]), np.concatenate([best, second[twice]])


def describe(octaves: list[Floats], points: Floats, angles: Floats) -> Floats:
    """(n, LENGTH), of unit length: RootSIFT (Arandjelović and Zisserman, 2012)."""
    histograms = _cell_histograms(_patches(octaves, points, angles, RADIUS, _SIDE, SHARPER))
    histograms /= histograms.sum(axis=0) + 1e-9
    return np.sqrt(histograms, out=histograms).T


def _patches(
    octaves: list[Floats], points: Floats, angles: Floats, radius: float, side: int, sharper: int
) -> Floats:
    patches = np.empty((side, side, len(points)), np.float32)
    level = np.rint(STEPS * np.log2(points[:, SIGMA])).astype(np.intp) - sharper
    level = np.clip(level, 0, STEPS * len(octaves) - 1)
    for number, levels in enumerate(octaves):
        _sample(levels, number, points, angles, level, 2 * radius / (side - 1), patches)
    return patches


@kernel
def _sample(
    levels: Floats,
    octave: int,
    points: Floats,
    angles: Floats,
    level: np.ndarray,
    spacing: float,
    patches: Floats,
) -> None:
    """Fills in the patches of the points that belong to this octave, bilinearly."""
    _, height, width = levels.shape
    side = len(patches)
    across = (np.arange(side * side) % side - (side - 1) / 2).astype(np.float32)
    down = (np.arange(side * side) // side - (side - 1) / 2).astype(np.float32)
    at, right, lower = np.empty(side * side, np.uint32), across.copy(), across.copy()
    flat = patches.reshape(side * side, len(points))
    zero, x_limit, y_limit = np.float32(0), np.float32(width - 1.01), np.float32(height - 1.01)
    one, stride = np.uint64(1), np.uint64(width)
    for point in range(len(points)):
        if level[point] // STEPS != octave:
            continue
        pixels = levels[level[point] % STEPS].reshape(-1)
        shrink = np.float32(1 / (1 << octave))
        step = np.float32(spacing) * points[point, SIGMA] * shrink
        cos, sin = step * np.cos(angles[point]), step * np.sin(angles[point])
        x0, y0 = points[point, X] * shrink, points[point, Y] * shrink
        for i in range(side * side):
            x = min(max(x0 + cos * across[i] - sin * down[i], zero), x_limit)
            y = min(max(y0 + sin * across[i] + cos * down[i], zero), y_limit)
            column, row = np.floor(x), np.floor(y)
            at[i] = np.int32(row * np.float32(width) + column)
            right[i], lower[i] = x - column, y - row
        for i in range(side * side):
            a, b = pixels[at[i]], pixels[at[i] + one]
            c, d = pixels[at[i] + stride], pixels[at[i] + stride + one]
            top = a + right[i] * (b - a)
            flat[i, point] = top + lower[i] * (c + right[i] * (d - c) - top)


@kernel
def _direction_histograms(patches: Floats) -> Floats:
    side, _, count = patches.shape
    out = np.zeros((_DIRECTIONS, count), np.float32)
    gx, gy, least = np.empty((3, count), np.float32)
    turns = np.arange(_DIRECTIONS) * (2 * np.pi / _DIRECTIONS)
    cos, sin = np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32)
    middle = (side - 1) / 2
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            square = ((x - middle) ** 2 + (y - middle) ** 2) / middle**2
            if square > 0.85:
                continue
            weight = np.float32(np.exp(-2 * square))
            for i in range(count):
                gx[i] = weight * (patches[y, x + 1, i] - patches[y, x - 1, i])
                gy[i] = weight * (patches[y + 1, x, i] - patches[y - 1, x, i])
                least[i] = np.float32(0.75) * np.sqrt(gx[i] * gx[i] + gy[i] * gy[i])
            for turn in range(_DIRECTIONS):
                c, s = cos[turn], sin[turn]
                for i in range(count):
                    out[turn, i] += max(c * gx[i] + s * gy[i] - least[i], np.float32(0))
    return out


@kernel
def _dominant(histograms: Floats, rival: float) -> Floats:
    """(2, n): the angles of the two highest peaks; -1 where the second is too low."""
    bins, count = histograms.shape
    angles = np.zeros((2, count), np.float32)
    for i in range(count):
        first = second = 0.0
        for turn in range(bins):
            before, peak = histograms[turn - 1, i], histograms[turn, i]
            after = histograms[turn + 1 - bins, i]
            if peak > before and peak >= after and peak > second:
                angle = (turn + vertex(before, peak, after)) % bins * (2 * np.pi / bins)
                if peak > first:
                    first, second, angles[0, i], angles[1, i] = peak, first, angle, angles[0, i]
                else:
                    second, angles[1, i] = peak, angle
        if second <= rival * first:
            angles[1, i] = -1
    return angles


@kernel
def _cell_histograms(patches: Floats) -> Floats:
    side, _, count = patches.shape
    inner = side - 2
    out = np.zeros((CELLS, CELLS * BINS * count), np.float32)
    row = np.empty((CELLS, BINS * count), np.float32)
    binned = np.empty(BINS * count, np.float32)
    gx, gy, least = np.empty((3, count), np.float32)
    turns = np.arange(BINS) * (2 * np.pi / BINS)
    cos, sin = np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32)
    for y in range(inner):
        row[:] = 0
        for x in range(inner):
            for i in range(count):
                dx = patches[y + 1, x + 2, i] - patches[y + 1, x, i]
                dy = patches[y + 2, x + 1, i] - patches[y, x + 1, i]
                length = np.sqrt(dx * dx + dy * dy)
                gx[i], gy[i], least[i] = dx, dy, np.float32(0.6) * length
            for turn in range(BINS):
                c, s, target = cos[turn], sin[turn], binned[turn * count :]
                for i in range(count):
                    target[i] = max(c * gx[i] + s * gy[i] - least[i], np.float32(0))
            _share(binned, (x + 0.5) / inner, row)
        _share(row.reshape(-1), (y + 0.5) / inner, out)
    return out.reshape(LENGTH, count)


@kernel
def _share(values: Floats, place: float, cells: Floats) -> None:
    """Adds `values` to the two cells nearest `place`, which runs from 0 to 1."""
    for cell in range(CELLS):
        weight = np.float32(1 - abs(place * CELLS - 0.5 - cell))
        if weight > 0:
            for i in range(len(values)):
                cells[cell, i] += weight * values[i]
