"""A Gaussian scale space (Lowe, 2004). Unlike SIFT's, it does not start by doubling the picture."""

import numpy as np

from features.jit import Bytes, Floats, kernel

STEPS = 3  # levels from one octave to the next
SIGMAS = (2 ** (np.arange(STEPS + 2) / STEPS)).astype(np.float32)  # of an octave's levels
_SMALLEST_SIDE = 12
_BLUR_OF_PICTURES = 0.5

_steps = np.sqrt(np.diff(SIGMAS**2, prepend=_BLUR_OF_PICTURES**2))
_weights = np.exp(-0.5 * (np.arange(-4, 5) / _steps[:, None]) ** 2)
_TAPS = (_weights / _weights.sum(axis=1, keepdims=True))[:, 4:].astype(np.float32)


def scale_space(grey: Bytes) -> list[Floats]:
    """Octaves of shape (levels, height, width). Each takes every second pixel of the one before."""
    octaves: list[Floats] = []
    base = grey.astype(np.float32)
    while min(base.shape) >= _SMALLEST_SIDE:
        levels = np.empty((len(SIGMAS), *base.shape), np.float32)
        if octaves:
            levels[0] = base
        else:
            _blur(base, levels[0], _TAPS[0])
        for level in range(1, len(SIGMAS)):
            _blur(levels[level - 1], levels[level], _TAPS[level])
        octaves.append(levels)
        base = levels[STEPS, ::2, ::2]
    return octaves


@kernel
def _blur(source: Floats, target: Floats, taps: Floats) -> None:
    """Nine taps down and then across, a row at a time, so that the row stays in the cache."""
    height, width = source.shape
    t0, t1, t2, t3, t4 = taps[0], taps[1], taps[2], taps[3], taps[4]
    row = np.empty(width + 8, np.float32)
    for y in range(height):
        a1, a2, a3, a4 = max(y - 1, 0), max(y - 2, 0), max(y - 3, 0), max(y - 4, 0)
        last = height - 1
        b1, b2, b3, b4 = min(y + 1, last), min(y + 2, last), min(y + 3, last), min(y + 4, last)
        for x in range(width):
            row[x + 4] = (
                t0 * source[y, x]
                + t1 * (source[a1, x] + source[b1, x])
                + t2 * (source[a2, x] + source[b2, x])
                + t3 * (source[a3, x] + source[b3, x])
                + t4 * (source[a4, x] + source[b4, x])
            )
        for x in range(4):
            row[x], row[width + 4 + x] = row[4], row[width + 3]
        for x in range(width):
            target[y, x] = (
                t0 * row[x + 4]
                + t1 * (row[x + 3] + row[x + 5])
                + t2 * (row[x + 2] + row[x + 6])
                + t3 * (row[x + 1] + row[x + 7])
                + t4 * (row[x] + row[x + 8])
            )
