"""The forms of a picture that several descriptors read, made once."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from features.kernels import Bytes, Floats

BORDER = 4
LEVELS = 4


class Planes(NamedTuple):
    grey: Bytes  # (128, 128)
    levels: list[Floats]  # grey at 128, 64, 32 and 16 pixels, each inside a mirrored BORDER
    rgb: Bytes  # (64, 64, 3): colour is stored coarsely in most files, so no more is needed
    hsv: Bytes  # the same, with hue from 0 to 255


def split(square: Bytes) -> Planes:
    grey = cast(Bytes, cv2.cvtColor(square, cv2.COLOR_RGB2GRAY))
    pyramid = [grey.astype(np.float32)]
    while len(pyramid) < LEVELS:
        pyramid.append(cast(Floats, cv2.pyrDown(pyramid[-1])))
    rgb = cast(Bytes, cv2.resize(square, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    hsv = cast(Bytes, cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL))
    return Planes(grey, [bordered(level) for level in pyramid], rgb, hsv)


def bordered(plane: Floats) -> Floats:
    return cast(
        Floats, cv2.copyMakeBorder(plane, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REFLECT_101)
    )
