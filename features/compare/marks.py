"""Whether a copy has a faint mark, such as a pencil note, that its source lacks.

Such a mark is no larger than the copy's compression noise. But it shifts the tone of a whole block,
which noise hardly does. A JPEG's noise also has a bound: rounding moves no cosine coefficient by
more than half its step. What goes beyond that, in one place, is new.
"""

import cv2
import numpy as np
from PIL import Image

from features.compare.detail import FILTERS, busiest, window
from features.compare.jpeg import BLOCK, Quantisation, blocks_of, coefficients_of
from features.compare.pixels import Pixels, Plane

OUTLIER, ROUNDING = 1.9, 2.0  # a block may exceed its steps by OUTLIER * (typical + ROUNDING)
CONTRAST_SCALE = 48  # a JPEG's errors count half in a block with this deviation, in grey levels
CLIPPING = 1.5  # an overshoot that was cut off at black or white disturbs its whole block
STRIP = 32 * BLOCK  # lines at once, which bounds the memory
# Unlike Pillow's filters, the first two interpolate without smoothing.
OPENCV_FILTERS = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA)
# Resampling filters and encoders differ in the high frequencies, and hardly in the low ones.
_WEIGHTS = (1 / (1 + np.square(np.indices((BLOCK, BLOCK)) / 1.5).sum(axis=0))).ravel().astype("f4")


def has_faint_marks(copy: Pixels, source: Pixels, quantisation: Quantisation | None) -> bool:
    """Of RGB pictures of one shape and any sizes. The JPEG steps are the copy's."""
    seen, origin = Image.fromarray(copy), Image.fromarray(source)
    if quantisation:
        seen, origin = quantisation.as_stored(seen), quantisation.as_stored(origin)
    if min(seen.size) < 2 * BLOCK:
        return False
    made = _resized_like(origin, seen, quantisation).convert("L")
    boxes = (
        (0, top, seen.width, min(top + STRIP, seen.height))
        for top in range(0, seen.height - BLOCK + 1, STRIP)
    )
    excess = np.concatenate([_excess(seen.crop(b), made.crop(b), quantisation) for b in boxes])
    # Among more blocks, chance alone makes larger outliers.
    typical = np.quantile(excess, 1 - np.clip(200 / len(excess), 0.005, 0.05))
    return bool(excess.max() > OUTLIER * (typical + ROUNDING))


def _resized_like(
    source: Image.Image, copy: Image.Image, quantisation: Quantisation | None
) -> Image.Image:
    """By the filter that best explains the copy's busiest part."""
    if source.size == copy.size:
        return source
    part = copy.crop(box := busiest(copy.convert("L")))
    grey = source.convert("L")

    def by_opencv(image: Image.Image, filter: int) -> Image.Image:
        return Image.fromarray(cv2.resize(np.asarray(image), copy.size, interpolation=filter))

    tries = [window(grey, copy.size, box, each) for each in FILTERS]
    tries += [by_opencv(grey, each).crop(box) for each in OPENCV_FILTERS]
    best = np.argmin([np.square(_errors(part, [each], quantisation)).sum() for each in tries])
    # In colour, since each channel's overshoot is cut off by itself.
    if best < len(FILTERS):
        return source.resize(copy.size, FILTERS[best])
    return by_opencv(source, OPENCV_FILTERS[best - len(FILTERS)])


def _excess(seen: Image.Image, made: Image.Image, quantisation: Quantisation | None) -> Plane:
    """For each block, the error that its encoding does not explain."""
    if not quantisation:
        return _errors(seen, [made], None)
    # Saving it again imitates the ringing that is cut off at black and white.
    errors = _errors(seen, [made, quantisation.applied(made)], quantisation)
    clipped = np.max([(abs(blocks_of(c) - 127.5) > 127).mean(axis=1) for c in seen.split()], axis=0)
    leeway = (1 + blocks_of(made).std(axis=1) / CONTRAST_SCALE) * (1 + CLIPPING * np.sqrt(clipped))
    return np.asarray(errors / leeway, np.float32)


def _errors(
    seen: Image.Image, tries: list[Image.Image], quantisation: Quantisation | None
) -> Plane:
    """For each block, how far it is from the nearest of the grey `tries`, beyond its rounding."""
    rounding = (np.array(quantisation.steps if quantisation else 0, np.float32) + 1) / 2
    grey, channels = blocks_of(seen.convert("L")), [blocks_of(each) for each in seen.split()]
    # A colour that was cut off at 0 has become lighter, and one that was cut off at 255 darker.
    lighter, darker = np.min(channels, axis=0) == 0, np.max(channels, axis=0) == 255
    errors = []
    for each in tries:
        difference = grey - blocks_of(each)
        difference[np.where(difference > 0, lighter, darker)] = 0
        beyond = np.maximum(np.abs(coefficients_of(difference + 128)) - rounding, 0)
        errors.append(np.linalg.norm(beyond * _WEIGHTS, axis=1))
    return np.asarray(np.min(errors, axis=0), np.float32)
