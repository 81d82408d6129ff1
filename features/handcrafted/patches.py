"""Patches of feature maps, coded by the filters that answer them best (Coates and Ng, 2011)."""

import numpy as np

from features.jit import Floats, kernel

_THRESHOLD = np.float32(1.2)  # times the root mean square of a patch's responses


@kernel
def cut_patches(maps: Floats, side: int, step: int, centre: bool, floor: float) -> Floats:
    """(maps, n, n) -> (maps * side * side, patches), each divided by its length plus a floor."""
    count, area = (maps.shape[1] - side) // step + 1, side * side
    places = count * count
    patches, pixels = np.empty((len(maps) * area, places), np.float32), maps.ravel()
    means, squares = np.empty(places, np.float32), np.full(places, floor, np.float32)
    for first in range(0, len(patches), area):
        for place in range(places):
            means[place] = 0
        for row in range(first, first + area):
            for y in range(count):
                line = row // area * maps.shape[1] + row // side % side + y * step
                start = line * maps.shape[2] + row % side
                for x in range(count):  # unsigned indices are not checked for being negative
                    patches[row, np.uint64(y * count + x)] = pixels[np.uint64(start + x * step)]
            for place in range(places if centre else 0):
                means[place] += patches[row, place] / np.float32(area)
        for row in range(first, first + area):
            for place in range(places):
                patches[row, place] -= means[place]
                squares[place] += patches[row, place] * patches[row, place]
    for place in range(places):
        squares[place] = np.float32(1) / np.sqrt(squares[place])
    for row in range(len(patches)):
        for place in range(places):
            patches[row, place] *= squares[place]
    return patches


@kernel
def thresholds(responses: Floats) -> Floats:
    """For (filters, patches), by how much a response must stand out to count, in each patch."""
    filters, places = responses.shape
    squares = np.zeros(places, np.float32)
    for row in range(filters):  # a loop over the rows themselves would not vectorise
        for place in range(places):
            squares[place] += responses[row, place] * responses[row, place]
    for place in range(places):
        squares[place] = _THRESHOLD * np.sqrt(squares[place] / np.float32(filters))
    return squares


@kernel
def signed_means(responses: Floats) -> Floats:
    """(filters, 2): the mean excess over the thresholds, upward and downward."""
    filters, places = responses.shape
    limits, means = thresholds(responses), np.empty((filters, 2), np.float32)
    for row in range(filters):
        up = down = zero = np.float32(0)
        for place in range(places):
            up += max(responses[row, place] - limits[place], zero)
            down += max(-responses[row, place] - limits[place], zero)
        means[row, 0], means[row, 1] = up / places, down / places
    return means
