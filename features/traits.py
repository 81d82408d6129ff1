"""Twenty local traits of colour, texture, structure and place, on a grid over the picture."""

import cv2
import numpy as np

from features.derivatives import (
    BEND,
    CHANNELS,
    COS2,
    COS4,
    DARK,
    DOWN,
    GRID,
    LIGHT,
    SIN2,
    SIN4,
    SLOPE,
    pool_derivatives,
)
from features.kernels import Bytes, Floats, kernel
from features.planes import BORDER, Planes

NAMES = (
    "lightness",
    "redness",
    "yellowness",
    "red_edges",
    "yellow_edges",
    "fine_edges",
    "coarse_edges",
    "dark_specks",
    "light_specks",
    "light_lines",
    "bends",
    "lit_from_below",
    "upright",
    "fine_parallel",
    "coarse_parallel",
    "fine_square",
    "coarse_square",
    "aligned",
    "depth",
    "rim",
)
_Y, _X = np.mgrid[-1 : 1 : GRID * 1j, -1 : 1 : GRID * 1j]
_PLACES = np.array([_Y, 2 * np.hypot(_X, _Y)], np.float32).reshape(2, -1)
WINDOW = 7
_WINDOW = cv2.blur(np.eye(GRID, dtype=np.float32), (1, WINDOW))


def trait_maps(planes: Planes) -> Floats:
    """(traits, cells), each trait scaled to vary by about 1 within a photograph."""
    colors = np.empty((3, *planes.levels[1].shape), np.float32)
    maps = np.empty((len(NAMES), GRID * GRID), np.float32)
    pooled = np.empty((4, CHANNELS, GRID, GRID), np.float32)
    _opponent_colors(planes.rgb, colors, maps)
    for plane, out in zip((*planes.levels[:2], *colors[1:]), pooled, strict=True):
        pool_derivatives(plane, out)
    around = _WINDOW @ pooled[:2, :DOWN] @ _WINDOW.T
    _compose(pooled.reshape(4, CHANNELS, -1), around.reshape(2, DOWN, -1), maps)
    maps[-2:] = _PLACES
    return maps


@kernel
def _opponent_colors(rgb: Bytes, colors: Floats, maps: Floats) -> None:
    side = len(rgb)
    for y in range(side):
        row = rgb[y].ravel()
        grey, red, yellow = (
            colors[0, y + BORDER, BORDER:],
            colors[1, y + BORDER, BORDER:],
            colors[2, y + BORDER, BORDER:],
        )
        for x in range(side):
            r, g, b = np.float32(row[3 * x]), np.float32(row[3 * x + 1]), np.float32(row[3 * x + 2])
            gain = np.float32(400) / (r + g + b + np.float32(96))
            grey[x] = np.float32(0.299) * r + np.float32(0.587) * g + np.float32(0.114) * b
            red[x], yellow[x] = (r - g) * gain, ((r + g) * np.float32(0.5) - b) * gain
    for c in range(3):
        plane = colors[c]
        for i in range(BORDER, BORDER + side):
            plane[i, BORDER - 1], plane[i, BORDER + side] = (
                plane[i, BORDER + 1],
                plane[i, BORDER + side - 2],
            )
        for i in range(BORDER - 1, BORDER + side + 1):
            plane[BORDER - 1, i], plane[BORDER + side, i] = (
                plane[BORDER + 1, i],
                plane[BORDER + side - 2, i],
            )
        for y in range(GRID):
            upper, lower, out = (
                plane[BORDER + 2 * y, BORDER:],
                plane[BORDER + 2 * y + 1, BORDER:],
                maps[c, y * GRID :],
            )
            for x in range(GRID):
                out[x] = (
                    upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                ) * np.float32(0.25)


@kernel
def _compose(pooled: Floats, around: Floats, maps: Floats) -> None:
    fine, coarse = pooled[0], pooled[1]
    cells = maps.shape[1]
    for i in range(cells):
        maps[0, i] /= np.float32(64)
    for c in range(1, 3):
        for i in range(cells):
            maps[c, i] /= np.float32(3) * np.sqrt(abs(maps[c, i]) + np.float32(2))
    _compress(pooled[2, SLOPE], 2.0, maps[3])
    _compress(pooled[3, SLOPE], 2.0, maps[4])
    _compress(fine[SLOPE], 1.0, maps[5])
    _compress(coarse[SLOPE], 1.0, maps[6])
    _compress(fine[DARK], 1.0, maps[7])
    _compress(fine[LIGHT], 1.0, maps[8])
    _compress(coarse[LIGHT], 1.0, maps[9])
    _compress(fine[BEND], 1.0, maps[10])
    _agreement(fine, np.int64(COS2), np.int64(3), maps[13])
    _agreement(around[1], np.int64(COS2), np.int64(3), maps[14])
    _agreement(around[0], np.int64(COS4), np.int64(4), maps[15])
    _agreement(around[1], np.int64(COS4), np.int64(4), maps[16])
    cosine = sine = np.float32(0)
    for i in range(cells):
        cosine += fine[COS4, i]
        sine += fine[SIN4, i]
    gain = np.float32(2 / (np.sqrt(cosine * cosine + sine * sine) + 0.1 * cells))
    for i in range(cells):
        maps[11, i] = np.float32(2) * coarse[DOWN, i] / (coarse[SLOPE, i] + np.float32(1))
    for i in range(cells):
        inverse = np.float32(1) / (fine[SLOPE, i] + np.float32(0.5))
        maps[12, i] = np.float32(2) * fine[COS2, i] * inverse
        maps[17, i] = gain * (fine[COS4, i] * cosine + fine[SIN4, i] * sine) * inverse


@kernel
def _compress(values: Floats, gain: float, out: Floats) -> None:
    """Close to log(1 + gain * value), but made of square roots, which vectorise."""
    for i in range(len(out)):
        root = np.sqrt(np.sqrt(np.sqrt(np.float32(1) + np.float32(gain) * values[i])))
        out[i] = np.float32(6.5) * (root - np.float32(1))


@kernel
def _agreement(pooled: Floats, cosine: int, gain: int, out: Floats) -> None:
    """0 where the edges' angles cancel out, `gain` where they all agree."""
    for i in range(len(out)):
        x, y = pooled[cosine, i], pooled[cosine + 1, i]
        out[i] = np.float32(gain) * np.sqrt(x * x + y * y) / (pooled[SLOPE, i] + np.float32(0.5))
