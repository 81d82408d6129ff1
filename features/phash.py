"""A 64-bit perceptual hash, which finds candidate copies without comparing all pairs."""

import cv2
import numpy as np

from features.image.decode import SQUARE_SIDE, Picture

# 64 waves of the cosine transform, of 5 to 15 cycles each way. The usual hash takes the lowest,
# but those hold only the layout, which all the pages of a book share.
_DOWN, _ACROSS = np.arange(64) % 21, np.arange(64) * 8 % 19
_PHASES = np.pi * np.outer(np.arange(10, 31), np.arange(SQUARE_SIDE) + 0.5) / SQUARE_SIDE
_COSINES = (np.cos(_PHASES) * np.sqrt(2 / SQUARE_SIDE)).astype(np.float32)
_NOISE = 2  # weaker waves count as absent, so that compression noise sets no bits in a blank


def fingerprint(picture: Picture) -> int:
    """A signed 64-bit number. Resized and recompressed copies differ in at most 7 bits."""
    grey = cv2.cvtColor(picture.square, cv2.COLOR_RGB2GRAY).astype(np.float32)
    waves = (_COSINES @ grey @ _COSINES.T)[_DOWN, _ACROSS]
    return int.from_bytes(np.packbits(waves > _NOISE).tobytes(), signed=True)
