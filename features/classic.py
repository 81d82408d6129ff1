"""The default feature set: the paper's 40 numbers, widened."""

import cv2
import numpy as np
from numpy.typing import NDArray

from features import paper

NAMES = (
    *paper.NAMES,
    *(f"color_{i}" for i in range(72)),
    *(f"coherence_{i}" for i in range(72)),
    *(f"pattern_{i}" for i in range(30)),
    *(f"layout_{i}" for i in range(27)),
    *(f"gradient_{i}" for i in range(72)),
)
_CELL = (np.arange(64) * 3 // 64)[:, None] * 3 + np.arange(64) * 3 // 64
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_UNIFORM = np.array(
    [c.bit_count() if (c ^ (c >> 1 | (c & 1) << 7)).bit_count() <= 2 else 9 for c in range(256)]
)


def describe(square: NDArray[np.uint8]) -> NDArray[np.float32]:
    half = cv2.pyrDown(square)
    h, s, v = cv2.cvtColor(half, cv2.COLOR_RGB2HSV_FULL).astype(np.intp).transpose(2, 0, 1)
    bins = h // 32 * 9 + s // 86 * 3 + v // 86
    same = np.bincount(bins[2:][bins[2:] == bins[:-2]], minlength=72)
    parts = [
        0.5 * paper.describe(square),
        0.4 * np.sqrt(np.bincount(bins.ravel(), minlength=72) / 4096),
        0.4 * np.sqrt(same / 4096),
    ]
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    for _ in range(3):
        n = len(grey) - 2
        code = sum(
            (grey[y : y + n, x : x + n] > grey[1:-1, 1:-1]).view(np.uint8) << i
            for i, (y, x) in enumerate(_RING)
        )
        parts.append(
            2 * np.sqrt(np.bincount(_UNIFORM, np.bincount(code.ravel(), minlength=256)) / n**2)
        )
        grey = cv2.pyrDown(grey)
    parts.append(
        (
            cv2.cvtColor(cv2.resize(half, (3, 3), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
            / (900, 300, 300)
        ).ravel()
    )
    grey = cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
    size, angle = cv2.cartToPolar(
        cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    )
    votes = np.bincount(
        (_CELL * 8 + (angle * 8 / np.pi + 0.5).astype(int) % 8).ravel(), size.ravel(), 72
    )
    parts.append(np.sqrt(votes / (votes.sum() + 1)))
    return np.concatenate(parts).astype(np.float32)
