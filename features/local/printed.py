"""Forms, letters and screens share nearly all their pixels, and differ in a few small words."""

import cv2
import numpy as np

from features.jit import Bytes, Floats
from features.local.agreement import Mask
from features.local.blocks import compare_blocks
from features.local.canvas import WHOLE, Canvas, Pixels, overlap
from features.local.geometry import Doubles

SIDE = 320
_INK = 1.7  # the least energy of a block with something written in it
_CLEAN = 0.9  # how the blocks of two copies of a drawing correlate
_STROKE, _LETTER = 0.0003, 0.35  # shares of the picture's area, and of its longer side


def differ_in_print(query: Pixels, image: Pixels, transform: Doubles, is_captioned: bool) -> bool:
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
    if not is_captioned and (rewritten.sum() >= max(0.05 * both.sum(), 4) or added > 0.75):
        return True
    # A nearly symmetric drawing may have been laid over its own copy upside down.
    is_upright = bool(min(transform[0, 0], transform[1, 1]) > 0)
    return is_upright and _differ_in_a_letter(*pair, compared, canvas.blocks_within(region))


def _differ_in_a_letter(first: Bytes, second: Bytes, compared: Floats, usable: Mask) -> bool:
    """Whether two clean drawings, such as logos, agree but for strokes that moved in one place.

    Large letters share most of their blocks, so the strokes themselves are compared.
    """
    correlation, _, _, *energies = compared[:, usable]
    if np.median(correlation[np.minimum(*energies) > _INK]) < _CLEAN:
        return False
    inside = cv2.resize(usable.view(np.uint8), first.shape[::-1], interpolation=cv2.INTER_NEAREST)
    one, other = (cv2.normalize(g, g.copy(), 0, 255, cv2.NORM_MINMAX) for g in (first, second))
    around = np.ones((2, 2), np.uint8)  # for misalignment
    lighter, darker = (
        cv2.morphologyEx((cv2.subtract(a, b) > 128) * inside, cv2.MORPH_OPEN, around)
        for a, b in ((one, other), (other, one))
    )
    # A mark or a stain only adds ink, and a caption runs across the picture.
    if min(lighter.sum(), darker.sum()) < _STROKE * first.size:
        return False
    _, _, width, height = cv2.boundingRect(cv2.max(lighter, darker))
    return bool(max(width, height) < _LETTER * max(first.shape))


def _writing(grey: Bytes) -> Floats:
    """Fine detail, without the straight lines of tables and boxes."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.1)
    smooth = smooth - cv2.blur(smooth, (7, 1))
    return np.asarray(smooth - cv2.blur(smooth, (1, 7)), np.float32)
