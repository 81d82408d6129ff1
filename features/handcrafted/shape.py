"""Shape: where the edges are, and which way they run.

These are oriented gradients (Dalal and Triggs, 2005), with a cell's histogram given by its first
harmonics (Liu et al., 2014), which the pooled derivatives hold already.
"""

import numpy as np

from features.handcrafted import derivatives, region_covariance
from features.handcrafted.derivatives import GRID
from features.handcrafted.feature_maps import blur
from features.jit import Floats

_CELLS = 5
_HARMONICS = ("edges", "upright", "slanting", "square", "skew")
NAMES = tuple(
    f"{name}_row{row}_column{column}"
    for name in _HARMONICS
    for row in range(_CELLS)
    for column in range(_CELLS)
)
CONTOUR_NAMES = region_covariance.names(
    [f"{name}{place}" for place in ("", "_below", "_beside") for name in _HARMONICS[1:]], "contour_"
)


def _tents(cells: int) -> Floats:
    """(cells, GRID): overlapping windows, so that a small shift changes little."""
    width = GRID / cells
    centres = (np.arange(cells) + 0.5) * width - 0.5
    weights = np.maximum(1 - np.abs(np.arange(GRID) - centres[:, None]) / width, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_COARSE, _FINE = _tents(_CELLS), _tents(GRID // 2)


def edge_maps(pooled: Floats) -> Floats:
    """(harmonics, GRID, GRID): edges of grey and of colour, relative to the contrast around."""
    edges = pooled[:, : derivatives.DY].sum(axis=0)
    return np.asarray(edges / (blur(edges[0], 2) + 2))


def outline(edges: Floats) -> Floats:
    """The numbers of `NAMES`."""
    cells = _COARSE @ edges @ _COARSE.T
    return np.asarray(cells / np.sqrt(cells[0] + 0.05)).ravel()


def contours(edges: Floats) -> tuple[Floats, Floats]:
    """How edges go on from one place to the next, wherever they are: straight, curved or not."""
    maps = _FINE @ edges[1:] @ _FINE.T
    shifted = np.concatenate([maps[:, :-1, :-1], maps[:, 1:, :-1], maps[:, :-1, 1:]])
    return region_covariance.log_covariance(shifted, 0.003)[1:]
