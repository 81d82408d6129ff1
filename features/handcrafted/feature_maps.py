"""Twenty feature maps of colour, contrast, structure and position, on a grid over the picture."""

import cv2
import numpy as np

from features.handcrafted import derivatives as d
from features.handcrafted.derivatives import GRID, pool_derivatives
from features.handcrafted.planes import Planes
from features.jit import Bytes, Floats, kernel

COLOR = ("lightness", "redness", "yellowness")
CONTRAST = (
    "red_edges",
    "yellow_edges",
    "fine_edges",
    "coarse_edges",
    "dark_specks",
    "light_specks",
    "light_lines",
    "bends",
)
STRUCTURE = (
    "fine_parallel",
    "coarse_parallel",
    "fine_square",
    "coarse_square",
    "lighter_below",
    "upright",
    "aligned",
)
# Their covariance with the other maps is the layout: what lies low, and what lies at the rim.
POSITION = ("low", "rim")
NAMES = (*COLOR, *CONTRAST, *STRUCTURE, *POSITION)

_Y, _X = np.meshgrid(np.linspace(-1, 1, GRID), np.linspace(-1, 1, GRID), indexing="ij")
_POSITION_MAPS = np.array([_Y, 2 * np.hypot(_X, _Y)], np.float32).reshape(len(POSITION), -1)
# Multiplying by this on both sides averages each cell with those up to three away.
_BOX_FILTER = cv2.blur(np.eye(GRID, dtype=np.float32), (1, 7))
_GAUSSIANS = {
    sigma: np.asarray(cv2.GaussianBlur(np.eye(GRID), (1, 0), 1, sigmaY=sigma), np.float32)
    for sigma in (1, 2, 4)
}
_F = np.float32  # a bare Python number would turn a kernel's arithmetic into float64


def pool(planes: Planes) -> Floats:
    """(4, CHANNELS, GRID, GRID): the derivatives of fine and coarse grey, of red and of yellow."""
    colors = np.empty((2, *planes.rgb.shape[:2]), np.float32)
    _opponent_colors(planes.rgb.ravel(), colors[0].ravel(), colors[1].ravel())
    pooled = np.empty((4, d.CHANNELS, GRID, GRID), np.float32)
    for plane, out in zip((*planes.pyramid[:2], *colors), pooled, strict=True):
        pool_derivatives(plane, out)
    return pooled


def compute(pooled: Floats) -> Floats:
    """(maps, cells), each map scaled to vary by roughly 1 within a photograph."""
    smoothed = _BOX_FILTER @ pooled[:2, : d.DY] @ _BOX_FILTER.T
    maps = np.empty((len(NAMES), GRID * GRID), np.float32)
    cells = pooled.reshape(4, d.CHANNELS, -1)
    _color_and_contrast(cells, maps)
    _structure(cells, smoothed.reshape(2, d.DY, -1), maps[len(COLOR) + len(CONTRAST) :])
    maps[-len(POSITION) :] = _POSITION_MAPS
    return maps


def blur(maps: Floats, sigma: int) -> Floats:
    """A Gaussian blur of (..., GRID, GRID), by 1, 2 or 4 cells."""
    return _GAUSSIANS[sigma] @ maps @ _GAUSSIANS[sigma].T


@kernel
def _opponent_colors(rgb: Bytes, red: Floats, yellow: Floats) -> None:
    """Red against green and yellow against blue, relative to brightness, to ignore shade."""
    for i in range(len(red)):
        r, g, b = _F(rgb[3 * i]), _F(rgb[3 * i + 1]), _F(rgb[3 * i + 2])
        gain = _F(400) / (r + g + b + _F(96))
        red[i], yellow[i] = (r - g) * gain, ((r + g) / _F(2) - b) * gain


@kernel
def _color_and_contrast(cells: Floats, out: Floats) -> None:
    fine, coarse, red, yellow = cells[0], cells[1], cells[2], cells[3]
    for i in range(out.shape[1]):
        out[0, i] = fine[d.VALUE, i] / _F(64)
    for row, tint in enumerate((red[d.VALUE], yellow[d.VALUE])):
        for i in range(len(tint)):
            out[1 + row, i] = tint[i] / (_F(3) * np.sqrt(abs(tint[i]) + _F(2)))
    strengths = (
        red[d.MAGNITUDE],
        yellow[d.MAGNITUDE],
        fine[d.MAGNITUDE],
        coarse[d.MAGNITUDE],
        fine[d.DARK],
        fine[d.LIGHT],
        coarse[d.LIGHT],
        fine[d.CURVATURE],
    )
    for row, strength in enumerate(strengths):
        gain = _F(2 if row < 2 else 1)  # colour edges are the weaker
        for i in range(len(strength)):
            # Close to log(1 + x), but made of square roots, which vectorise.
            root = np.sqrt(np.sqrt(np.sqrt(_F(1) + gain * strength[i])))
            out[len(COLOR) + row, i] = _F(6.5) * (root - _F(1))


@kernel
def _structure(cells: Floats, smoothed: Floats, out: Floats) -> None:
    """Orientation coherence (Kass and Witkin, 1987): the edges' arrangement, at any contrast."""
    fine, coarse, count = cells[0], cells[1], out.shape[1]
    harmonics = (
        (fine, d.COS2),
        (smoothed[1], d.COS2),
        (smoothed[0], d.COS4),
        (smoothed[1], d.COS4),
    )
    for row, (pooled, channel) in enumerate(harmonics):
        gain, x, y = _F(3 if row < 2 else 4), pooled[channel], pooled[channel + 1]
        for i in range(count):
            length = np.sqrt(x[i] * x[i] + y[i] * y[i])
            out[row, i] = gain * length / (pooled[d.MAGNITUDE, i] + _F(0.5))
    cosine = sine = _F(0)  # the grid that the whole picture's edges follow, if there is one
    for i in range(count):
        cosine += fine[d.COS4, i]
        sine += fine[d.SIN4, i]
        out[4, i] = _F(2) * coarse[d.DY, i] / (coarse[d.MAGNITUDE, i] + _F(1))
    norm = _F(np.sqrt(cosine * cosine + sine * sine) + 0.1 * count)
    for i in range(count):
        gain = _F(2) / (fine[d.MAGNITUDE, i] + _F(0.5))
        out[5, i] = gain * fine[d.COS2, i]
        out[6, i] = gain * (fine[d.COS4, i] * cosine + fine[d.SIN4, i] * sine) / norm
