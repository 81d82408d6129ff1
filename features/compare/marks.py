"""Whether a copy has a faint mark, such as a pencil note, that its source lacks.

Such a mark is no larger than the copy's compression noise. But that noise has a bound: rounding
moves no cosine coefficient by more than half its step. What goes beyond that, in one place, is new.
"""

import cv2
import numpy as np
from PIL import Image

from features.compare.detail import FILTERS, busiest, window
from features.compare.jpeg import BLOCK, Quantisation, blocks_of, coefficients_of
from features.compare.pixels import Pixels, Plane

OUTLIER, ROUNDING = 2.5, 2.0  # a block may exceed its steps by OUTLIER * (typical + ROUNDING)
CONTRAST_SCALE = 24  # errors count half in a block with this deviation, in grey levels
CLIPPING = 4  # an overshoot that was cut off at black or white disturbs its whole block
STRIP = 32 * BLOCK  # lines at once, which bounds the memory
# Resampling filters differ in the high frequencies, and hardly in the low ones.
_WEIGHTS = (1 / (1 + np.square(np.indices((BLOCK, BLOCK)) / 3).sum(axis=0))).ravel().astype("f4")


def has_faint_marks(copy: Pixels, source: Pixels, quantisation: Quantisation | None) -> bool:
    """Of RGB pictures of one shape and any sizes. The JPEG steps are the copy's."""
    seen, origin = Image.fromarray(copy), Image.fromarray(source).convert("L")
    if quantisation:
        seen, origin = quantisation.as_stored(seen), quantisation.as_stored(origin)
    if min(seen.size) < 2 * BLOCK:
        return False
    steps = np.array(quantisation.steps if quantisation else 0, np.float32)
    made = _resized_like(origin, seen, steps)
    boxes = (
        (0, top, seen.width, min(top + STRIP, seen.height))
        for top in range(0, seen.height - BLOCK + 1, STRIP)
    )
    excess = np.concatenate([_excess(seen.crop(box), made.crop(box), steps) for box in boxes])
    # Among more blocks, chance alone makes larger outliers.
    typical = np.quantile(excess, 1 - np.clip(200 / len(excess), 0.005, 0.05))
    return bool(excess.max() > OUTLIER * (typical + ROUNDING))


def _resized_like(source: Image.Image, copy: Image.Image, steps: Plane) -> Image.Image:
    """By the filter that best explains the copy's busiest part."""
    if source.size == copy.size:
        return source
    part = copy.crop(box := busiest(copy.convert("L")))
    # OpenCV interpolates without smoothing first, which none of the other filters does.
    plain = Image.fromarray(cv2.resize(np.asarray(source), copy.size))
    tries = [*(window(source, copy.size, box, each) for each in FILTERS), plain.crop(box)]
    best = np.argmin([np.square(_excess(part, each, steps)).sum() for each in tries])
    return source.resize(copy.size, FILTERS[best]) if best < len(FILTERS) else plain


def _excess(seen: Image.Image, made: Image.Image, steps: Plane) -> Plane:
    """For each block, the error that rounding does not explain."""
    expected = blocks_of(made)
    errors = np.abs(coefficients_of(blocks_of(seen.convert("L")) - expected + 128))
    clipped = np.max([(abs(blocks_of(c) - 127.5) > 127).mean(axis=1) for c in seen.split()], axis=0)
    beyond = np.linalg.norm(np.maximum(errors - (steps + 1) / 2, 0) * _WEIGHTS, axis=1)
    leeway = (1 + expected.std(axis=1) / CONTRAST_SCALE) * (1 + CLIPPING * np.sqrt(clipped))
    return np.asarray(beyond / leeway, np.float32)
