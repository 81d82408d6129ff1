"""Shape: which pieces of contour the picture has, and roughly where.

A piece is 3 x 3 cells of oriented gradients (Dalal and Triggs, 2005), with a cell's histogram given
by its first harmonics (Liu et al., 2014). It is coded by a dictionary of lines, curves and corners,
as a macrofeature (Boureau et al., 2010). `benchmarks.shape_dictionary` learned that from drawings.
"""

from pathlib import Path

import numpy as np

from features.handcrafted import derivatives
from features.handcrafted.derivatives import GRID
from features.handcrafted.feature_maps import blur
from features.handcrafted.patches import cut_patches, thresholds
from features.jit import Floats

DICTIONARY = Path(__file__).with_name("shape.npy")
_PLACES = GRID // 2 - 2  # of a piece, along a side
# By spatial frequency, down and across, how many of the codes' principal components are kept.
_KEPT = np.array([[48, 24, 24], [24, 12, 12], [24, 12, 12]])
NAMES = tuple(
    f"contour{index}_down{down}_across{across}"
    for (down, across), kept in np.ndenumerate(_KEPT)
    for index in range(kept)
)


def _tents(cells: int, length: int) -> Floats:
    """(cells, length): overlapping windows, so that a small shift changes little."""
    width = length / cells
    centres = (np.arange(cells) + 0.5) * width - 0.5
    weights = np.maximum(1 - np.abs(np.arange(length) - centres[:, None]) / width, 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_CELLS, _REGIONS = _tents(GRID // 2, GRID), np.kron(*[_tents(3, _PLACES)] * 2).T.copy()
_DCT = np.cos(np.pi / 3 * np.outer(range(3), (0.5, 1.5, 2.5))) * np.sqrt(
    [[1 / 3], [2 / 3], [2 / 3]]
)
_COSINES = np.kron(_DCT, _DCT).astype(np.float32)
_WANTED = np.arange(_KEPT.max()) < _KEPT.reshape(-1, 1)
# A row for each word of the dictionary: its filter, its offset and its part in the components.
_FILTERS, _OFFSETS, _COMPONENTS = (
    np.ascontiguousarray(part, np.float32) for part in np.hsplit(np.load(DICTIONARY), [45, 46])
)


def edge_maps(pooled: Floats) -> Floats:
    """(harmonics, GRID, GRID): edges of grey and of colour, relative to the contrast around."""
    edges = pooled[:, : derivatives.DY].sum(axis=0)
    return np.asarray(edges / (blur(edges[0], 2) + 2))


def pieces(edges: Floats) -> Floats:
    """(45, places)."""
    cells = _CELLS @ edges @ _CELLS.T
    return cut_patches(cells / np.sqrt(cells[0] + np.float32(0.05)), 3, 1, False, 1.0)


def pool_codes(responses: Floats) -> Floats:
    """(words, places) -> (regions, words)."""
    excess = np.maximum(responses, limits := thresholds(responses))
    excess -= limits
    return np.asarray(np.sqrt(excess @ _REGIONS).T)


def contours(edges: Floats) -> Floats:
    """The numbers of `NAMES`."""
    codes = pool_codes(_FILTERS @ pieces(edges) - _OFFSETS)
    return np.asarray((_COSINES @ codes @ _COMPONENTS)[_WANTED])
