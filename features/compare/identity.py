"""Whether two thumbnails show one photograph, and not just two that are much alike."""

from enum import Enum, auto

import numpy as np

from features.compare.edits import find_edits
from features.compare.pixels import Pixels, is_sparse, same_pixels, same_shape

BAR = 0.2  # of the height


class Likeness(Enum):
    DIFFERENT = auto()
    DOUBTFUL = auto()  # it differs in places, as a retouched copy or the next frame of a burst does
    EDITED = auto()  # as a whole: resized, toned, turned, mirrored, cropped or captioned


def likeness(original: Pixels, other: Pixels) -> Likeness:
    found = _likeness(original, other)
    if found is Likeness.EDITED or not same_shape(original.shape, other.shape):
        return found
    if original.shape == other.shape and _has_caption_bar(original, other):
        return Likeness.EDITED
    # Highlights that a new exposure has burnt out look like changes.
    toned = _likeness(_toned_like(other, original), other)
    return toned if toned is Likeness.EDITED else found


def _likeness(original: Pixels, other: Pixels) -> Likeness:
    verdict = find_edits(original, other)
    same_frame = same_shape(original.shape, other.shape)
    if verdict is None:
        # Two copies of a form may differ in one digit, which only a finer look shows.
        is_print = original.shape == other.shape and is_sparse(original)
        differs = is_print and not same_pixels(original, other)
        return Likeness.DOUBTFUL if differs else Likeness.EDITED
    if not verdict.differences:
        return Likeness.DIFFERENT
    # Closed eyes, and a form that is filled in, pass for a caption.
    in_places = {"changed", "captioned"} if same_frame else {"changed"}
    return Likeness.DOUBTFUL if in_places & set(verdict.differences) else Likeness.EDITED


def _has_caption_bar(original: Pixels, other: Pixels) -> bool:
    """Whether a photo is unchanged but for its top or bottom, which is now mostly plain."""
    edge = round(BAR * len(original))
    return any(
        is_sparse(after[: edge // 2]) and same_pixels(before[edge:], after[edge:])
        for before, after in ((original, other), (original[::-1], other[::-1]))
        if edge > 1 and not is_sparse(before[: edge // 2]) and not is_sparse(before)
    )


def _toned_like(example: Pixels, pixels: Pixels) -> Pixels:
    """Histogram matching, channel by channel."""
    toned = np.empty_like(pixels)
    for channel in range(3):
        own, wanted = (
            np.bincount(each[..., channel].ravel(), minlength=256) * 3 / each.size
            for each in (pixels, example)
        )
        curve = wanted.cumsum().searchsorted(own.cumsum() - own / 2).clip(0, 255)
        toned[..., channel] = curve[pixels[..., channel]]
    return toned
