"""Whether two pictures differ only as resampling and compression make them differ.

Those spread small errors over the whole picture. A changed digit or a closed eye is an error in
one place, which stands out from the errors that the same pair has elsewhere.
"""

import math

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray
from PIL import Image

from features.compare.detail import FILTERS
from features.compare.jpeg import Quantisation

Pixels = NDArray[np.uint8]
Plane = NDArray[np.float32]

CELL = 8
MAX_PIXELS = 9_000_000  # a page scanned at 300 dpi, or a 4K screen, is compared unreduced
# Errors grow with local contrast: they count half where that is this many grey levels.
CONTRAST_SCALE = 64
OUTLIER, ROUNDING, MAX_ERROR = 3.0, 0.7, 11.0  # a cell may err by OUTLIER * (typical + ROUNDING)
SPARSE, MAX_SPARSE_ERROR = 0.5, 5.0  # a picture that is mostly flat gets less leeway when resized
MAX_TONE_SHIFT, MAX_TINT = 2.0, 3.5  # in grey levels; colour is stored in coarser steps
MAX_RELATIVE_ERROR = 0.2  # of the picture's own contrast
MAX_SHIFT, MAX_BLUR = 0.5, 1.0  # what a resampling filter does, in pixels and half square pixels
MAX_THUMBNAIL_ERROR = 20.0
FITTED_PIXELS = 40_000


def same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether the smaller (height, width) is the larger one scaled, give or take rounding."""
    (height, width), (tall, wide) = sorted((first[:2], second[:2]), key=np.prod)
    if max(tall - height, wide - width) <= 2:  # a line or two was cut off
        return (height, width) == (tall, wide)
    return abs(height * wide - width * tall) <= tall + wide


def same_pixels(first: Pixels, second: Pixels, quantisation: Quantisation | None = None) -> bool:
    """Compare RGB pictures of one shape, at the size of the second, whose JPEG steps are given."""
    resampled = first.shape != second.shape
    if not resampled and np.array_equal(first, second):
        return True
    height, width = second.shape[:2]
    if min(height, width) < 2 * CELL:  # too few pixels to tell noise from content
        return False
    if (factor := math.ceil(math.sqrt(height * width / MAX_PIXELS))) > 1:
        size = width // factor, height // factor
        first, second = (_resized(each, size) for each in (first, second))
        (width, height), quantisation = size, None
    one, other = (cv2.split(cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb)) for each in (first, second))
    for channel in (1, 2):  # at half the size, as most formats store colour
        a, b = (_smoothed(each[channel], (width // 2, height // 2)) for each in (one, other))
        error = _residual(a, b, True)
        if _tone_shift(a, b) > MAX_TINT or _stands_out(error, a, b, MAX_ERROR):
            return False
    if not resampled:
        return _same_brightness(one[0], other[0], False, MAX_ERROR)
    # Shrunken print shows a changed digit only faintly, so the shrinking is imitated closely.
    sparse = is_sparse(second)
    if not sparse and _same_brightness(one[0], other[0], True, MAX_ERROR):
        return True
    imitation = _imitation(one[0], other[0], quantisation)
    return _same_brightness(imitation, other[0], True, MAX_SPARSE_ERROR if sparse else MAX_ERROR)


def same_opacity(first: Pixels, second: Pixels | None) -> bool:
    if second is None:
        return False
    planes = sorted((first, second), key=np.size, reverse=True)
    large, small = (np.dstack([each] * 3) for each in planes)
    return bool(np.ptp(np.append(*planes)) <= 1) or same_pixels(large, small)


def may_be_same(first: Pixels, second: Pixels) -> bool:
    """A quick look at two thumbnails. It takes the upper half, which a file cut short still has."""
    (height, width), _ = sorted(each.shape[:2] for each in (first, second))
    if min(height, width) < 2 * CELL:
        return True
    one, other = (
        _smoothed(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (width, height))[: height // 2]
        for each in (first, second)
    )
    return bool(_scaled(_residual(one, other, True), one, other)[0].max() < MAX_THUMBNAIL_ERROR)


def is_sparse(pixels: Pixels) -> bool:
    """Whether most of the picture is flat, as a document, a screenshot or a logo is."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return bool(np.mean(cell_max(grey, 4) + cell_max(-grey, 4) <= 3) > SPARSE)


def is_print(pixels: Pixels) -> bool:
    """Whether it is mostly thin strokes on paper, which may have a grain."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    strokes = cv2.absdiff(grey, cv2.medianBlur(grey, 9)).astype(np.float32)
    return bool(np.mean(strokes < 8) > 0.6 and np.square(strokes).mean() > grey.var() / 2)


def _same_brightness(first: MatLike, second: MatLike, resampled: bool, limit: float) -> bool:
    one, other = (_smoothed(each, (second.shape[1], second.shape[0])) for each in (first, second))
    error = _residual(one, other, resampled)
    # Two dark or blank frames are alike in grey levels, and still different pictures.
    return (
        _rms(error) < MAX_RELATIVE_ERROR * cv2.meanStdDev(other)[1].item()
        and _tone_shift(one, other) <= MAX_TONE_SHIFT
        and not _stands_out(error, one, other, limit)
    )


def _imitation(large: MatLike, small: MatLike, quantisation: Quantisation | None) -> MatLike:
    """`large`, shrunk and compressed in whichever common way comes nearest to `small`."""

    def distance(picture: Image.Image) -> float:
        return cv2.norm(np.asarray(picture), small)

    source, size = Image.fromarray(large), (small.shape[1], small.shape[0])
    tries = [source.resize(size, each) for each in FILTERS]
    # Averaging whole blocks pads or drops the last lines instead of stretching the others.
    if (factor := round(source.width / size[0])) > 1:
        tries.append(source.reduce(factor).crop((0, 0, *size)))
    best = min(tries, key=distance)
    return np.asarray(min(best, quantisation.applied(best), key=distance) if quantisation else best)


def _resized(pixels: MatLike, size: tuple[int, int]) -> Pixels:
    filter = cv2.INTER_AREA if size[0] <= pixels.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, size, interpolation=filter), np.uint8)


def _smoothed(plane: MatLike, size: tuple[int, int]) -> Plane:
    resized = _resized(plane, size).astype(np.float32)
    return np.asarray(cv2.GaussianBlur(resized, (7, 7), 1), np.float32)


def _residual(one: Plane, other: Plane, resampled: bool) -> Plane:
    """The difference, less what one small filter, fitted by least squares, makes of it."""
    difference, mean = one - other, (one + other) / 2
    stencils = np.zeros((4, 3, 3), np.float32)
    stencils[0, 1], stencils[1, :, 1] = (1, -2, 1), (1, -2, 1)
    stencils[2, 1], stencils[3, :, 1] = (-0.5, 0, 0.5), (-0.5, 0, 0.5)
    limits = np.array([MAX_BLUR, MAX_BLUR, MAX_SHIFT, MAX_SHIFT])
    if not resampled:
        stencils, limits = stencils[:2], limits[:2]
    step = int(np.sqrt(one.size / FITTED_PIXELS)) + 1
    height, width = one.shape
    around = [
        mean[y : height - 2 + y : step, x : width - 2 + x : step] for y, x in np.ndindex(3, 3)
    ]
    terms = (stencils.reshape(-1, 9) @ np.reshape(around, (9, -1))).astype(np.float64)
    target = difference[1:-1:step, 1:-1:step].ravel()
    weights = np.linalg.solve(terms @ terms.T + np.eye(len(terms)), terms @ target)
    fitted = np.tensordot(weights.clip(-limits, limits), stencils, 1)
    return np.asarray(difference - cv2.filter2D(mean, -1, fitted), np.float32)


def _scaled(error: Plane, one: Plane, other: Plane) -> tuple[Plane, Plane]:
    """Each cell's largest error, discounted by the contrast around it, and that contrast."""
    contrast = np.minimum(_local_contrast(one), _local_contrast(other))
    scaled = cell_max(np.abs(error)) / (1 + contrast / CONTRAST_SCALE)
    return np.asarray(scaled, np.float32), contrast


def _stands_out(error: Plane, one: Plane, other: Plane, limit: float) -> bool:
    scaled, contrast = _scaled(error, one, other)
    # Flat cells compress without error, and say nothing of the others.
    typical = np.quantile(scaled[contrast >= min(16, contrast.max() / 2)], 0.75)
    return bool(scaled.max() > min(OUTLIER * (typical + ROUNDING), limit))


def _tone_shift(one: Plane, other: Plane) -> float:
    """The largest mean difference in any third of the picture, from its darkest to its lightest."""
    contrast = _local_contrast(other)
    first, second = (
        cv2.resize(each, contrast.shape[::-1], interpolation=cv2.INTER_AREA)
        for each in (one, other)
    )
    # Ringing is clipped at white and black, which shifts the tone around sharp edges.
    shifts = (first - second) / (1 + np.square(contrast / (2 * CONTRAST_SCALE)))
    thirds = np.array_split(
        shifts.ravel()[np.argsort(first + second, axis=None)], min(3, shifts.size)
    )
    return max(abs(float(third.mean())) for third in thirds)


def _local_contrast(plane: Plane) -> Plane:
    around = np.ones((3, 3), np.uint8)
    highest, lowest = (cv2.dilate(cell_max(each), around) for each in (plane, -plane))
    return np.asarray(highest + lowest, np.float32)


def cell_max(plane: MatLike, side: int = CELL) -> Plane:
    spread = cv2.dilate(plane, np.ones((side, side), np.uint8), anchor=(0, 0))
    return np.array(spread[::side, ::side], np.float32)


def _rms(plane: Plane) -> float:
    return float(cv2.norm(plane) / np.sqrt(plane.size))
