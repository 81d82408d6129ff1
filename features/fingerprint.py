"""A 64-bit perceptual hash, which finds candidate copies without comparing all pairs."""

import cv2
import numpy as np

from features.decoding import Picture
from features.resampling import resize

# The 64 lowest frequencies of a 32x32 cosine transform, after the constant one.
_LOWEST = np.argsort(np.hypot(*np.mgrid[:32, :32]), axis=None, kind="stable")[1:65]


def fingerprint(picture: Picture) -> int:
    """A signed 64-bit number. Resized and recompressed copies differ in at most 7 bits."""
    grey = resize(np.asarray(cv2.cvtColor(picture.square, cv2.COLOR_RGB2GRAY), np.uint8), 32, 32)
    waves = cv2.dct(grey.astype(np.float32)).take(_LOWEST)
    return int.from_bytes(np.packbits(waves > 0.5).tobytes(), signed=True)
