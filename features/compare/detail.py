"""Which of two copies of a picture holds more real detail.

Pixels, bytes and sharpness all mislead: enlarging adds pixels, and compression adds edges. So the
first question is whether one copy can be made from the other, by a common resampling filter and
its own quantisation. Failing that, the better copy has the details that the other has lost.
"""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from features.compare.jpeg import BLOCK, Quantisation, blocks_of, coefficients_of

FILTERS = tuple(Image.Resampling[n] for n in ("BICUBIC", "LANCZOS", "BILINEAR", "BOX", "NEAREST"))
WINDOW = 384  # only the busiest part is looked at
MAX_MISFIT, SMALLER_FIRST = 1.0, 0.02
# Rounding to a step leaves errors that are spread evenly, with a deviation of 0.29 steps.
EVEN_SPREAD, SPREAD_TOLERANCE, OUTSIDE_TOLERANCE = 0.29, 0.08, 0.07
ROUNDING = 0.45  # the error, in grey levels, of resampling in whole numbers
VISIBLE = 6  # a coefficient's size
SLIGHT_LOSS, CLEAR_LOSS = 0.01, 0.03  # shares of the visible coefficients
EMPTY_OCTAVE = 0.33  # photographs have about half the amplitude of the octave below

Box = tuple[float, float, float, float]


class Copy(NamedTuple):
    grey: Image.Image
    quantisation: Quantisation | None


def made_from(first: Copy, second: Copy) -> int:
    """1 if the second was made from the first, -1 for the reverse, and 0 if neither shows."""
    forward, backward = _misfit(second, first.grey), _misfit(first, second.grey)
    if first.grey.size == second.grey.size and 3 * min(forward, backward) < max(forward, backward):
        forward, backward = forward / 2, backward / 2  # clipping spoils even the true fit
    # If each explains the other, the larger has nothing more to show.
    favour = SMALLER_FIRST * np.sign(second.grey.width - first.grey.width)
    return int(np.sign(backward - forward + favour)) if min(forward, backward) < MAX_MISFIT else 0


def more_detailed(first: Image.Image, second: Image.Image, margin: float = SLIGHT_LOSS) -> int:
    """1 for the first, -1 for the second, and 0 for pictures of one size within the margin."""
    if first.width * first.height < second.width * second.height:
        return -more_detailed(second, first, margin)
    if min(second.size) < BLOCK:
        return int(first.size != second.size)
    box = busiest(second)
    large, small = (
        coefficients_of(blocks_of(window(each, second.size, box, Image.Resampling.LANCZOS)))[:, 1:]
        for each in (first, second)
    )
    sizes = np.abs(large), np.abs(small)
    visible = np.maximum(*sizes) > VISIBLE
    kept, lost = (int(np.sum(visible & (b < a / 3))) for a, b in (sizes, sizes[::-1]))
    lead = (kept - lost) / (visible.sum() + 20)
    if first.size == second.size:
        return int(np.sign(lead)) if abs(lead) > margin else 0
    return -1 if lead < -CLEAR_LOSS and _looks_enlarged(first, second.width / first.width) else 1


def _misfit(copy: Copy, source: Image.Image) -> float:
    """Below 1 if `copy` looks like `source`, resampled and rounded."""
    grey, quantisation = copy
    if min(grey.size) < BLOCK:
        return np.inf
    if quantisation:
        grey, source = quantisation.as_stored(grey), quantisation.as_stored(source)
    elif grey.size == source.size:
        return np.inf
    box = busiest(grey)
    blocks = blocks_of(grey.crop(box))
    filters = FILTERS[:1] if grey.size == source.size else FILTERS
    errors = [blocks_of(window(source, grey.size, box, each)) - blocks for each in filters]
    if not quantisation:
        error = min(float(np.sqrt(np.square(each).mean())) for each in errors)
        return max(error / ROUNDING - 1, 0)
    steps = np.array(quantisation.steps, np.float32)
    # A coefficient that was rounded to zero was small anyway, and clipping disturbs a whole block.
    unclipped = ((blocks > 0) & (blocks < 255)).all(axis=1, keepdims=True)
    telling = np.abs(coefficients_of(blocks)) > np.maximum(steps / 2, 1.5)
    telling &= unclipped | (np.sum(telling & unclipped) < 200)
    if telling.sum() < 20:
        return np.inf
    steps = np.broadcast_to(steps, telling.shape)[telling]
    offsets = np.abs([coefficients_of(each + 128)[telling] for each in errors])
    outside = np.mean(offsets > steps / 2 + (1 if grey.size == source.size else 2), axis=1)
    # A later, finer copy lies within the steps too, but near their middles.
    bunching = np.maximum(EVEN_SPREAD - np.sqrt(np.square(offsets / steps).mean(axis=1)), 0)
    best = np.square(offsets).sum(axis=1).argmin()
    return float(outside[best] / OUTSIDE_TOLERANCE + bunching[best] / SPREAD_TOLERANCE)


def busiest(grey: Image.Image) -> tuple[int, int, int, int]:
    """The window with the most edges, on the grid of blocks."""
    width, height = min(grey.width, WINDOW), min(grey.height, WINDOW)
    small = np.asarray(grey.reduce(BLOCK), np.float32)
    edges = np.abs(cv2.Laplacian(small, -1))
    sums = cv2.boxFilter(edges, -1, (WINDOW // BLOCK,) * 2, anchor=(0, 0))
    fitting = sums[: (grey.height - height) // BLOCK + 1, : (grey.width - width) // BLOCK + 1]
    top, left = (BLOCK * int(at) for at in np.unravel_index(fitting.argmax(), fitting.shape))
    return left, top, left + width, top + height


def window(
    source: Image.Image, size: tuple[int, int], box: Box, resample: Image.Resampling
) -> Image.Image:
    """The part `box` of `source`, as it is when the whole is resized to `size`."""
    left, top, right, bottom = box
    (wide, tall), (width, height) = source.size, size
    part = left * wide / width, top * tall / height, right * wide / width, bottom * tall / height
    return source.resize((int(right - left), int(bottom - top)), resample, part)


def _looks_enlarged(grey: Image.Image, scale: float) -> bool:
    """Whether the spectrum falls away beyond what a picture `scale` times as wide can hold."""
    pixels = np.asarray(grey.crop(busiest(grey)), np.float32)
    height, width = pixels.shape[0] // 2 * 2, pixels.shape[1] // 2 * 2
    power = np.square(cv2.dct(np.ascontiguousarray(pixels[:height, :width])))
    frequency = np.maximum(np.arange(height)[:, None] / height, np.arange(width) / width) / scale
    below, above = (power[(frequency > a) & (frequency < b)] for a, b in ((0.5, 0.9), (1.05, 1.5)))
    return not (above.size and below.size) or bool(above.mean() < EMPTY_OCTAVE**2 * below.mean())
