"""Quick resizing without aliasing."""

import cv2
import numpy as np
from numpy.typing import NDArray

# Callers work on one picture a core; OpenCV's own threads would only compete with them.
cv2.setNumThreads(0)


def resize(pixels: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    """Interpolate to a power-of-two multiple of the size, then average 2x2 blocks.

    OpenCV vectorises both steps, which makes this several times as fast as its area filter.
    """
    across, down = width, height
    # Interpolation that shrinks by more than 1.5 turns fine print into moiré.
    while pixels.shape[1] > 1.5 * across:
        across *= 2
    while pixels.shape[0] > 1.5 * down:
        down *= 2
    result = cv2.resize(pixels, (across, down), interpolation=cv2.INTER_LINEAR)
    while (across, down) != (width, height):
        across, down = max(across // 2, width), max(down // 2, height)
        result = cv2.resize(result, (across, down), interpolation=cv2.INTER_AREA)
    return np.asarray(result, np.uint8)
