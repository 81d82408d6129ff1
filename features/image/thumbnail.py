"""Small JPEGs for the page. They are made from bare pixels, so they carry no metadata."""

import cv2
import numpy as np
from numpy.typing import NDArray

from features.image.picture import Picture
from features.image.resize import resize

_QUALITY = 78
MAX_ASPECT = 5  # a longer picture would be a sliver
_MAX_JPEG_SIDE = 65_000


def thumbnail(picture: Picture, longest: int = 320) -> bytes:
    """The picture as a JPEG with no side above `longest`. It is never enlarged.

    Of a very tall picture it shows the top, and of a very wide one the middle.
    """
    pixels = picture.pixels
    height, width = pixels.shape[:2]
    if max(width, height) > max(MAX_ASPECT * min(width, height), longest):
        length = max(2 * min(width, height), longest)
        left = max(width - length, 0) // 2
        pixels = pixels[:length, left : left + length]
    return _jpeg(pixels, longest)


def preview(picture: Picture, longest: int) -> bytes:
    """The whole picture as a JPEG. A very long one may exceed `longest`, to stay legible."""
    shorter, longer = sorted(picture.pixels.shape[:2])
    legible = longest * longer // (MAX_ASPECT * shorter)
    return _jpeg(picture.pixels, min(max(longest, legible), _MAX_JPEG_SIDE))


def _jpeg(pixels: NDArray[np.uint8], longest: int) -> bytes:
    height, width = pixels.shape[:2]
    if (scale := longest / max(width, height)) < 1:
        pixels = resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1))
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()
