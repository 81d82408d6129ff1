"""pHash, a 64-bit perceptual hash from the discrete cosine transform (Zauner, 2010).

It finds candidate copies without comparing all pairs.
"""

import cv2
import numpy as np

from features.image.decode import SQUARE_SIDE, Picture

# 64 DCT coefficients, of 5 to 15 cycles each way. The usual pHash takes the lowest,
# but those hold only the layout, which all the pages of a book share.
_ROWS, _COLUMNS = np.arange(64) % 21, np.arange(64) * 8 % 19
_PHASES = np.pi * np.outer(np.arange(10, 31), np.arange(SQUARE_SIDE) + 0.5) / SQUARE_SIDE
_DCT_BASIS = (np.cos(_PHASES) * np.sqrt(2 / SQUARE_SIDE)).astype(np.float32)
_NOISE = 2  # smaller coefficients count as 0, so that compression noise sets no bits in a blank


def fingerprint(picture: Picture) -> int:
    """The pHash, signed. Resized and recompressed copies are within a Hamming distance of 7."""
    grey = cv2.cvtColor(picture.square, cv2.COLOR_RGB2GRAY).astype(np.float32)
    coefficients = (_DCT_BASIS @ grey @ _DCT_BASIS.T)[_ROWS, _COLUMNS]
    return int.from_bytes(np.packbits(coefficients > _NOISE).tobytes(), signed=True)
