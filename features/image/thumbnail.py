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
    """The picture as a JPEG with no side above `longest`. It is never enlarged."""
    height, width = picture.pixels.shape[:2]
    left, width, height = shown_part(width, height, longest)
    return _jpeg(picture.pixels[:height, left : left + width], longest)


def shown_part(width: int, height: int, longest: int = 320) -> tuple[int, int, int]:
    """Its left edge, width and height: the top of a very tall picture, or a wide one's middle."""
    if max(width, height) <= max(MAX_ASPECT * min(width, height), longest):
        return 0, width, height
    length = max(2 * min(width, height), longest)
    return max(width - length, 0) // 2, min(width, length), min(height, length)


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
