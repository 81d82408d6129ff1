"""Patches of feature maps, coded by the filters that answer them best (Coates and Ng, 2011)."""

import numpy as np

from features.jit import Floats, kernel

_THRESHOLD = np.float32(1.2)  # times the root mean square of a patch's responses


@kernel
def cut_patches(maps: Floats, side: int, step: int, centre: bool, floor: float) -> Floats:
    """(maps, n, n) -> (maps * side * side, patches), each divided by its length plus a floor."""
    count = (maps.shape[1] - side) // step + 1
    patches = np.empty((len(maps) * side * side, count * count), np.float32)
    means, squares = np.zeros(count * count, np.float32), np.full(count * count, floor, np.float32)
    for row, values in enumerate(patches):
        part = maps[row // (side * side), row // side % side :, row % side :]
        for y in range(count):
            for x in range(count):
                values[y * count + x] = part[y * step, x * step]
        if centre:
            means += values
        if centre and (row + 1) % (side * side) == 0:
            means /= np.float32(side * side)
            for own in range(row + 1 - side * side, row + 1):
                for place in range(len(means)):
                    patches[own, place] -= means[place]
            means[:] = 0
    for values in patches:
        for place in range(len(values)):
            squares[place] += values[place] * values[place]
    gains = np.float32(1) / np.sqrt(squares)
    for values in patches:
        for place in range(len(values)):
            values[place] *= gains[place]
    return patches


@kernel
def thresholds(responses: Floats) -> Floats:
    """For (filters, patches), by how much a response must stand out to count, in each patch."""
    squares = np.zeros(responses.shape[1], np.float32)
    for values in responses:
        for place in range(len(values)):
            squares[place] += values[place] * values[place]
    for place in range(len(squares)):
        squares[place] = _THRESHOLD * np.sqrt(squares[place] / np.float32(len(responses)))
    return squares


@kernel
def signed_means(responses: Floats) -> Floats:
    """(filters, 2): the mean excess over the thresholds, upward and downward."""
    limits, means = thresholds(responses), np.empty((len(responses), 2), np.float32)
    for row, values in enumerate(responses):
        up = down = zero = np.float32(0)
        for place in range(len(values)):
            up += max(values[place] - limits[place], zero)
            down += max(-values[place] - limits[place], zero)
        means[row, 0], means[row, 1] = up / len(values), down / len(values)
    return means
