"""Blobs: maxima of the Hessian's determinant over place and scale (Lindeberg, 1998)."""

import numpy as np

from features.jit import Floats, kernel
from features.local.scale_space import SIGMAS, STEPS

# The columns of an array of points. Place and scale are in the first octave's pixels.
X, Y, SIGMA, STRENGTH = range(4)
LEAST_CONTRAST = 0.4  # the root of the scale-normalised determinant, in grey levels
SIZE_POWER = 0.6
CROWDING_POWER = 0.4
CELLS = 5
MARGIN = 7.0


def detect(octaves: list[Floats], count: int) -> Floats:
    """(n, 4): the `count` points most likely to be found again, best first.

    Large points outlive shrinking and blurring. Points spread over the picture outlive a crop,
    and keep a caption or a watermark from taking every place.
    """
    if not octaves:
        return np.empty((0, 4), np.float32)
    height, width = octaves[0].shape[1:]
    points = np.concatenate(
        [_maxima(levels, LEAST_CONTRAST**2, 2**number) for number, levels in enumerate(octaves)]
    )
    x, y, sigma, strength = points.T
    room = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))
    merit = strength * sigma**SIZE_POWER * np.minimum(room / (MARGIN * sigma), 1) ** 2
    order = np.argsort(-merit)
    cells = (y * (CELLS / height)).astype(np.intp) * CELLS + (x * (CELLS / width)).astype(np.intp)
    merit = merit[order] / _ranks(cells[order], CELLS**2) ** CROWDING_POWER
    return points[order[np.argsort(-merit)[:count]]]


@kernel
def _maxima(levels: Floats, least: float, spacing: int) -> Floats:
    count, height, width = levels.shape
    points = np.empty((height * width // 16, 4), np.float32)
    rows = np.zeros((3, count, width), np.float32)  # of responses: only the last three are kept
    peaks = np.zeros(width // 8 * 8 + 8, np.uint8)
    words = peaks.view(np.uint64)  # peaks are rare, so they are looked for eight at a time
    found, floor = 0, np.float32(least)
    for y in range(height - 2):
        above, row, below = rows[(y + 2) % 3], rows[y % 3], rows[(y + 1) % 3]
        _respond(levels, y + 1, below)
        for at in range(1, STEPS + 1 if y > 1 else 0):
            for x in range(width - 4):
                rival = max(above[at, x + 1], above[at, x + 2], above[at, x + 3], row[at, x + 1])
                rival = max(rival, below[at, x + 1], below[at, x + 2], below[at, x + 3], floor)
                rival = max(rival, row[at, x + 3], row[at - 1, x + 2], row[at + 1, x + 2])
                peaks[x] = row[at, x + 2] > rival
            for word in range(len(words)):
                for x in range(8 * word + 2, 8 * word + 10 if words[word] else 0):
                    if not peaks[x - 2] or found == len(points):
                        continue
                    peak, rival = row[at, x], floor
                    for other in (at - 1, at + 1):
                        rival = max(rival, row[other, x - 1], row[other, x + 1])
                        rival = max(rival, above[other, x], below[other, x])
                    if peak > rival:
                        level = at + vertex(row[at - 1, x], peak, row[at + 1, x])
                        dx = vertex(row[at, x - 1], peak, row[at, x + 1])
                        dy = vertex(above[at, x], peak, below[at, x])
                        points[found, X], points[found, Y] = spacing * (x + dx), spacing * (y + dy)
                        points[found, SIGMA] = spacing * 2 ** (level / STEPS)
                        points[found, STRENGTH] = np.sqrt(peak)
                        found += 1
    return points[:found]


@kernel
def _respond(levels: Floats, y: int, out: Floats) -> None:
    """The scale-normalised determinant along one row, at every level."""
    two, quarter = np.float32(2), np.float32(0.25)
    for level in range(len(levels)):
        # The constant makes up for differences that are taken over whole pixels.
        scale = np.float32((SIGMAS[level] ** 2 + 0.15) ** 2)
        above, row, below = levels[level, y - 1], levels[level, y], levels[level, y + 1]
        for x in range(len(row) - 2):
            xx = row[x] + row[x + 2] - two * row[x + 1]
            yy = above[x + 1] + below[x + 1] - two * row[x + 1]
            xy = quarter * (above[x] - above[x + 2] - below[x] + below[x + 2])
            out[level, x + 1] = scale * (xx * yy - xy * xy)


@kernel
def vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three values has its top, from the middle one."""
    return 0.5 * (after - before) / max(2 * peak - before - after, 1e-9)


@kernel
def _ranks(cells: np.ndarray, count: int) -> Floats:
    """For each point, its place among those of its cell, from 1."""
    seen, ranks = np.zeros(count, np.float32), np.empty(len(cells), np.float32)
    for point in range(len(cells)):
        seen[cells[point]] += 1
        ranks[point] = seen[cells[point]]
    return ranks
