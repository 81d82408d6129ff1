"""Forms, letters and screens share nearly all their pixels, and differ in a few small words."""

import cv2
import numpy as np

from features.jit import Bytes, Floats
from features.local.blocks import compare_blocks
from features.local.canvas import WHOLE, Canvas, Pixels, overlap
from features.local.geometry import Doubles

SIDE = 320
_INK = 1.7  # the least energy of a block with something written in it


def differ_in_print(query: Pixels, image: Pixels, transform: Doubles) -> bool:
    """Whether, on a plain ground, one has other writing than the other, or much more of it.

    A caption is no such difference: it is far heavier than what it hides.
    """
    counts = np.sort(cv2.calcHist([image.grey], [0], None, [256], [0, 256]).ravel())
    if counts[-16:].sum() < 0.5 * image.grey.size:
        return False
    region = overlap(transform, WHOLE, WHOLE)
    if (canvas := Canvas.over(query, image, transform, region, SIDE)) is None:
        return False
    pair = canvas.cut(image.grey), canvas.warp(canvas.reduced(query.grey), transform)
    compared = compare_blocks(_writing(pair[0]), _writing(pair[1]), 1)
    correlation, _, _, first, second = compared[:, canvas.blocks_within(region)]
    both, either = np.minimum(first, second) > _INK, np.maximum(first, second) > _INK
    if both.sum() < 4:
        return False
    weight = second[both] / first[both]
    rewritten = (np.abs(np.log(weight / np.median(weight))) < 1.1) & (correlation[both] < 0.6)
    added = (correlation[either] < 0.5).mean()
    return bool(rewritten.sum() >= max(0.05 * both.sum(), 4) or added > 0.75)


def _writing(grey: Bytes) -> Floats:
    """Fine detail, without the straight lines of tables and boxes."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.1)
    smooth = smooth - cv2.blur(smooth, (7, 1))
    return np.asarray(smooth - cv2.blur(smooth, (1, 7)), np.float32)
