"""How far edges and shades persist, in every direction alike.

Each number is a cross-correlation of two maps, summed over a ring of offsets with the angular
harmonic that cancels a turn of the picture (Liu et al., 2014).
"""

import numpy as np
from numpy.fft import fft2, ifftshift
from numpy.typing import NDArray

from features.handcrafted.derivatives import GRID
from features.jit import Floats

_RADII = (1, 2, 4, 8)  # in cells
_MAPS = ("edges", "shade", "lines", "corners", "mirrored_lines")
# Two maps, and the harmonic: by how many more turns the second goes round with the picture.
_PAIRS = ((0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0), (0, 2, 2), (1, 2, 2), (4, 2, 4), (2, 3, 2))
NAMES = tuple(f"{_MAPS[a]}_to_{_MAPS[b]}_at_{radius}" for a, b, _ in _PAIRS for radius in _RADII)


def _ring(radius: int, harmonic: int) -> NDArray[np.complex64]:
    y, x = np.indices((GRID, GRID)) - GRID // 2
    distances = np.hypot(x, y)
    weights = np.exp(-0.5 * ((distances - radius) / (0.35 * radius + 0.2)) ** 2) * (distances > 0)
    ring = weights / weights.sum() * np.exp(1j * harmonic * np.arctan2(y, x))
    return np.asarray(fft2(ifftshift(ring)), np.complex64).ravel()


_RINGS = np.array([[_ring(radius, harmonic) for radius in _RADII] for *_, harmonic in _PAIRS])
_FIRST, _SECOND, _ = np.array(_PAIRS).T


def correlations(edges: Floats, shade: Floats) -> Floats:
    """The numbers of `NAMES`, within -1..1, from `shape.edge_maps` and a map of local lightness."""
    lines = edges[1] + 1j * edges[2]
    maps = np.array(
        [edges[0] - edges[0].mean(), shade, lines, edges[3] + 1j * edges[4], lines.conj()]
    )
    spectra = fft2(maps, norm="forward").reshape(len(maps), -1)
    products = spectra[_FIRST] * spectra[_SECOND].conj()
    lengths = np.sqrt(np.square(spectra.view(np.float32)).sum(axis=1) + 1e-3)
    sums = (_RINGS @ products[..., None])[..., 0].real
    return np.asarray(sums / (lengths[_FIRST] * lengths[_SECOND])[:, None]).ravel()
