"""Two letters on one letterhead have lines in the same places, and other words on them."""

import cv2
import numpy as np

from features.jit import Bytes, Floats
from features.local.blocks import Mask, compare_blocks

_INK = 0.7  # the least energy of a block with something written in it
_WORD = 3  # blocks side by side
# Shares of the inked blocks, which are 0.02 or less between two copies of a page.
_REWRITTEN, _ADDED = 0.035, 0.4


def differ_in_text(first: Bytes, second: Bytes, usable: Mask) -> bool:
    """Whether, of two aligned pages, one has other text than the other, or much more of it."""
    correlation, _, _, one, other = compare_blocks(_writing(first), _writing(second), 1)
    written = usable & (np.minimum(one, other) > _INK)
    alike = written & (correlation > 0.8)
    if np.count_nonzero(alike) < max(0.1 * np.count_nonzero(written), 4):
        return bool(np.count_nonzero(written) >= 20)
    other = other * np.median(one[alike] / other[alike])  # a photo of a page is fainter
    more, less = np.maximum(one, other), np.minimum(one, other)
    # A caption or a stamp is heavier than the page's own writing, and may hide some of it.
    heavy = (more > np.quantile(one[alike], 0.9)) & (more > 2 * less)
    covered = cv2.dilate(heavy.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    inked = usable & ~covered & (more > _INK)
    unlike = inked & (correlation < 0.55)
    rewritten = unlike & written & (more < 3 * less)
    words = rewritten & (less > np.quantile(one[written], 0.3) / 2)  # not the fringe of a line
    runs = cv2.connectedComponentsWithStats(words.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    count = np.count_nonzero(inked)
    is_other = runs.max(initial=0) >= _WORD or rewritten.sum() > max(_REWRITTEN * count, 3)
    return bool(is_other or unlike.sum() > _ADDED * count + 3)


def _writing(grey: Bytes) -> Floats:
    """Fine detail, without the straight lines of tables and boxes."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.1)
    smooth = smooth - cv2.blur(smooth, (7, 1))
    return np.asarray(smooth - cv2.blur(smooth, (1, 7)), np.float32)
