"""The Gaussian pyramid (Burt and Adelson, 1983) and colour planes that the descriptors share."""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from features.jit import Bytes, Floats

BORDER = 4
LEVELS = 4


class Planes(NamedTuple):
    grey: Bytes  # (128, 128)
    pyramid: list[Floats]  # grey at 128, 64, 32 and 16 pixels, each inside a mirrored BORDER
    # Most files store colour at half size, so these two lose little.
    rgb: Bytes  # 64 pixels, inside a mirrored BORDER
    hsv: Bytes  # (64, 64, 3), with hue from 0 to 255


def make_planes(square: Bytes) -> Planes:
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    levels: list[Any] = [grey.astype(np.float32)]
    while len(levels) < LEVELS:
        levels.append(cv2.pyrDown(levels[-1]))
    rgb = cv2.resize(square, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    pyramid = [_bordered(level) for level in levels]
    return Planes(cast(Bytes, grey), pyramid, _bordered(rgb), cast(Bytes, hsv))


def _bordered(plane: Any) -> Any:
    return cv2.copyMakeBorder(plane, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REFLECT_101)
