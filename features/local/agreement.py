"""How far two aligned pictures agree: in their detail, in light and dark, and in colour."""

from typing import NamedTuple

import numpy as np

from features.jit import Bytes, Floats, kernel
from features.local.blocks import CORRELATION, FIRST_ENERGY, SECOND_ENERGY, Mask

_NOISE = 4.0  # the energy at which a block counts half
_MAX_CAST = (0.0, 0.06, 0.1)  # that lighting can explain, from green to red and from blue to yellow


class Agreement(NamedTuple):
    """The first three are shares of the blocks in which either picture has detail."""

    loose: float  # as two photos of one object agree
    close: float  # as two copies of one picture agree
    middle: float  # loosely, away from the edges, where a frame would be
    blocks: float  # how many agree loosely
    mean: float  # the correlation


def agree(compared: Floats, usable: Mask) -> Agreement:
    return Agreement(*_agreement(compared, usable))


@kernel
def _agreement(compared: Floats, usable: Mask) -> tuple[float, float, float, float, float]:
    rows, columns = usable.shape
    loose = close = middle = mean = 0.0
    total = inner = 1e-6
    for row in range(rows):
        for column in range(columns):
            energy = max(compared[FIRST_ENERGY, row, column], compared[SECOND_ENERGY, row, column])
            weight = usable[row, column] * energy / (energy + _NOISE)
            correlation = compared[CORRELATION, row, column]
            agreed = weight * min(max((correlation - 0.5) / 0.3, 0), 1)
            total, loose, mean = total + weight, loose + agreed, mean + weight * correlation
            close += weight * min(max((correlation - 0.8) / 0.12, 0), 1)
            if max(abs((row + 0.5) / rows - 0.5), abs((column + 0.5) / columns - 0.5)) < 0.27:
                inner, middle = inner + weight, middle + agreed
    # An empty middle does not speak against a match.
    return loose / total, close / total, (middle + 1) / (inner + 1), loose, mean / total


@kernel
def compare_colours(first: Bytes, second: Bytes, usable: Mask) -> tuple[float, float]:
    """How light and dark correlate, and how far the hues differ after a change of white balance.

    The pictures have two pixels across each block.
    """
    values, sums, count = np.empty((4 * usable.size, 2, 3)), np.zeros((2, 3)), 0
    for y in range(first.shape[0]):
        for x in range(first.shape[1]):
            if not usable[y // 2, x // 2]:
                continue
            for which in range(2):
                pixel, value = second[y, x] if which else first[y, x], values[count, which]
                red, green, blue = float(pixel[0]), float(pixel[1]), float(pixel[2])
                value[0] = red + green + blue + 90  # so that noise gives black no hue
                value[1] = (red - green) / value[0]
                value[2] = (red + green - 2 * blue) / (1.7 * value[0])
                for channel in range(3):
                    sums[which, channel] += value[channel]
            count += 1
    cross = one = other = tint = 1e-6
    for i in range(count):
        a, b = values[i, 0, 0] - sums[0, 0] / count, values[i, 1, 0] - sums[1, 0] / count
        cross, one, other, square = cross + a * b, one + a * a, other + b * b, 0.0
        for hue in (1, 2):
            cast = min(max((sums[1, hue] - sums[0, hue]) / count, -_MAX_CAST[hue]), _MAX_CAST[hue])
            square += (values[i, 1, hue] - values[i, 0, hue] - cast) ** 2
        tint += np.sqrt(square)
    return cross / np.sqrt(one * other), tint / max(count, 1)
