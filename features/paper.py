"""The 40 numbers of the CFS-EM paper: 16 of texture, 6 of colour and 18 of edge structure."""

import cv2
import numpy as np
from numpy.typing import NDArray

from features import gabor, waterfilling

NAMES = (
    *(
        f"gabor_{s}_{a}_{m}"
        for s in ("fine", "coarse")
        for m in ("mean", "std")
        for a in (0, 45, 90, 135)
    ),
    *(f"{c}_{m}" for m in ("mean", "std") for c in ("hue", "saturation", "value")),
    *waterfilling.NAMES,
)


def describe(square: NDArray[np.uint8]) -> NDArray[np.float32]:
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    parts = []
    for level in (grey, cv2.pyrDown(grey)):
        m = gabor.magnitudes(level)
        parts += [np.sqrt(m.mean(axis=(1, 2))) * 0.2, np.sqrt(m.std(axis=(1, 2))) * 0.2]
    mean, std = cv2.meanStdDev(cv2.cvtColor(square, cv2.COLOR_RGB2HSV_FULL))
    parts += [
        mean.ravel() / 150,
        std.ravel() / 100,
        np.log1p(waterfilling.water_filling(grey)) * 0.1,
    ]
    return np.concatenate(parts).astype(np.float32)
