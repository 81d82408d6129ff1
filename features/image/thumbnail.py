"""Small JPEGs for the page. They are made from bare pixels, so they carry no metadata."""

import cv2

from features.image.decode import Picture
from features.image.resize import resize

_QUALITY = 78


def thumbnail(picture: Picture, longest: int = 320) -> bytes:
    """The picture as a JPEG with no side above `longest`. It is never enlarged."""
    pixels = picture.pixels
    height, width = pixels.shape[:2]
    if (scale := longest / max(width, height)) < 1:
        pixels = resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1))
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()
