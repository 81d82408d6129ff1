"""The forms of a picture that several descriptors read, made once."""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from features.jit import Bytes, Floats

BORDER = 4
LEVELS = 4


class Planes(NamedTuple):
    grey: Bytes  # (128, 128)
    levels: list[Floats]  # grey at 128, 64, 32 and 16 pixels, each inside a mirrored BORDER
    # Most files store colour at half size, so these two lose little.
    rgb: Bytes  # 64 pixels, inside a mirrored BORDER
    hsv: Bytes  # (64, 64, 3), with hue from 0 to 255


def split(square: Bytes) -> Planes:
    grey = cv2.cvtColor(square, cv2.COLOR_RGB2GRAY)
    pyramid: list[Any] = [grey.astype(np.float32)]
    while len(pyramid) < LEVELS:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    rgb = cv2.resize(square, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL)
    levels = [_bordered(level) for level in pyramid]
    return Planes(cast(Bytes, grey), levels, _bordered(rgb), cast(Bytes, hsv))


def _bordered(plane: Any) -> Any:
    return cv2.copyMakeBorder(plane, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REFLECT_101)
