"""Water-filling (Zhou, Rui and Huang, 1999): each connected run of Canny edges is flooded.

This is a reconstruction from other papers' descriptions, not checked against the original.
"""

from typing import cast

import cv2
import numpy as np

from features.jit import Bytes, Floats, Integers, kernel

# Filling times are binned by octave: 1-2, 3-4, 5-8, ... and above 64.
BINS = 7
NAMES = (
    "max_fill_time",
    "forks_at_max_fill_time",
    "max_forks",
    "fill_time_at_max_forks",
    *(f"fill_time_count_{index}" for index in range(BINS)),
    *(f"fill_time_forks_{index}" for index in range(BINS)),
)
_CANNY_THRESHOLDS = (10, 30)  # low, so that faint structure counts too
_DRY, _WET = 255, 1


def water_filling(grey: Bytes) -> Floats:
    """The 18 numbers of `NAMES` for the picture's Canny edges."""
    summary = np.zeros(len(NAMES), np.float32)
    _summarise(flood(np.asarray(cv2.Canny(grey, *_CANNY_THRESHOLDS), np.uint8)), summary)
    return summary


def flood(edges: Bytes) -> Integers:
    """Water amount, filling time, forks and loops for each component of a 0/255 edge map."""
    framed = cast(Bytes, cv2.copyMakeBorder(edges, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0))
    components = np.empty((edges.size // 2 + 1, 4), np.int32)
    count = _flood(framed.ravel(), framed.shape[1], np.empty(edges.size, np.int32), components)
    return components[:count]


@kernel
def _flood(cells: Bytes, width: int, queue: Integers, components: Integers) -> int:
    count = 0
    for start in range(cells.size):
        if cells[start] != _DRY:
            continue
        cells[start], queue[0] = _WET, start
        head, tail, front_end, time, forks, links = 0, 1, 1, 1, 0, 0
        while head < tail:
            if head == front_end:
                front_end, time = tail, time + 1
            here, before = queue[head], tail
            head += 1
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    there = here + dy * width + dx
                    if there == here or not cells[there]:
                        continue
                    # Water cuts a corner only where it cannot go round: else corners would fork.
                    if dx and dy and (cells[here + dx] or cells[there - dx]):
                        continue
                    links += 1
                    if cells[there] == _DRY:
                        cells[there], queue[tail] = _WET, there
                        tail += 1
            forks += max(tail - before - 1, 0)
        components[count, 0], components[count, 1] = tail, time
        components[count, 2], components[count, 3] = forks, links // 2 - tail + 1
        count += 1
    return count


@kernel
def _summarise(components: Integers, out: Floats) -> None:
    for row in range(len(components)):
        time, forks = components[row, 1], components[row, 2]
        if time > out[0]:
            out[0], out[1] = time, forks
        if forks > out[2] or row == 0:
            out[2], out[3] = forks, time
        octave = 0
        while octave < BINS - 1 and time > 2 << octave:
            octave += 1
        out[4 + octave] += 1
        out[4 + BINS + octave] += forks
    for octave in range(BINS):
        out[4 + BINS + octave] /= max(out[4 + octave], 1)
