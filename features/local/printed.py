"""Logos, forms and screens share nearly all their pixels, and differ in a letter or a word.

On a flat ground two copies cancel almost exactly, so what is left of their difference is telling.
Other writing takes ink away as well as adding it. A stamp only adds, a sticker has one tone
whatever lies under it, and a caption is far heavier than what it hides.
"""

from typing import NamedTuple

import cv2
import numpy as np

from features.jit import Bytes, Floats
from features.local.blocks import Mask, compare_blocks, detail, fit_shifts
from features.local.canvas import WHOLE, Canvas, Pixels, overlap, reduced
from features.local.geometry import Doubles
from features.local.text import differ_in_text

SIDE = 320
_INK = 25  # grey levels of contrast
# Differences are shares of the contrast around them. Copies of clean files have 0.01 to 0.03.
_LEAST_CHANGE, _NOISE_FACTOR, _MAX_NOISE = 0.2, 8, 0.1
_GAP, _LETTER, _WORD = 0.07, 0.2, 0.35  # shares of the longer side
_STROKE = 0.007  # of the area
_EVEN = 1.5  # the greatest ratio between the weights of two pieces of like writing


class Overlay(NamedTuple):
    """Two aligned pictures. The first three have a plane for each."""

    greys: Floats
    contrasts: Floats  # within a letter's reach
    edges: Floats
    change: Floats  # from the second to the first
    inked: Mask  # in both


def differ_in_print(query: Pixels, image: Pixels, transform: Doubles) -> bool:
    """Whether they are pages or drawings, and one has other writing than the other."""
    is_drawing = _commonest(image, image.subject, 24) > 0.7
    is_page = _commonest(image, WHOLE, 12) > 0.5 and not image.is_solid
    if not (is_drawing or is_page):
        return False
    region = overlap(transform, WHOLE, WHOLE)
    if (canvas := Canvas.over(query, image, transform, region, SIDE)) is None:
        return False
    stored, source = canvas.cut(image.grey), reduced(query.grey, canvas.query_pixels)
    own, usable = detail(stored), canvas.blocks_within(region)
    for reach in (3, 2):  # the second round takes in a lone line at the foot of a page
        compared = compare_blocks(own, detail(canvas.warp(source, transform)), reach)
        transform = canvas.refined(transform, fit_shifts(own, compared, usable))
    seen = canvas.warp(source, transform)
    if is_page and differ_in_text(stored, seen, usable):
        return True
    if not is_drawing:
        return False
    shown = canvas.warp(np.pad(np.ones((98, 98), np.uint8), 1), transform)
    inside = cv2.erode(shown, _square(7), borderValue=(0,)) > 0
    greys, difference = _subtracted(stored, seen, inside)
    contrasts, edges = (np.array([_spread(each, side) for each in greys]) for side in (7, 3))
    contrast, inked = contrasts.max(axis=0), (contrasts.min(axis=0) > _INK) & inside
    if np.count_nonzero(inked) < 50:
        return False
    overlay = Overlay(greys, contrasts, edges, difference / (contrast + 20), inked)
    noise = float(np.sort(np.abs(overlay.change[inked]))[int(0.6 * np.count_nonzero(inked))])
    if noise > _MAX_NOISE:  # nothing cancels, which only a blur or a caption can excuse
        return _ratio((edges[:, inked] ** 2).sum(axis=1)) < 1 + 3 * noise
    least = max(_LEAST_CHANGE, _NOISE_FACTOR * noise) * (contrast + 20) + 0.1 * edges.min(axis=0)
    changed = (np.abs(difference) > least) & (contrast > _INK) & inside
    return bool(changed.any()) and _is_rewritten(overlay, changed)


def _commonest(image: Pixels, region: Doubles, greys: int) -> float:
    """The share of a region that this many of its greys cover."""
    outline = (region * (image.width, image.height)).astype(np.int32)
    subject = cv2.fillConvexPoly(np.zeros_like(image.grey), outline, (1,))
    counts = np.sort(cv2.calcHist([image.grey], [0], subject, [256], [0, 256]).ravel())
    return float(counts[-greys:].sum() / counts.sum())


def _subtracted(stored: Bytes, seen: Bytes, inside: Mask) -> tuple[Floats, Floats]:
    """Both, smoothed and in one contrast, and their difference but for lighting and sharpness."""
    greys = np.array([cv2.GaussianBlur(p.astype("f4"), (7, 7), 1) for p in (stored, seen)], "f4")
    small = [cv2.resize(each, None, None, 1 / 8, 1 / 8, cv2.INTER_AREA) for each in greys]
    one, other = (
        (cv2.GaussianBlur(p, (3, 3), 0) - cv2.blur(p, (7, 7)))[inside[4::8, 4::8]] for p in small
    )
    trust = np.ones_like(one)
    for _ in range(3):  # each round trusts less what has changed
        gain = np.sqrt(trust @ one**2 / (trust @ other**2 + 1e-6))
        trust = 1 / (1 + ((one - gain * other) / 4) ** 2) ** 2
    greys[1] *= gain
    lighting = cv2.medianBlur(cv2.medianBlur(small[0] - gain * small[1], 5), 5)
    difference = greys[0] - greys[1] - cv2.resize(lighting, stored.shape[::-1])
    # A little blur changes a picture by a multiple of its Laplacian.
    blur = cv2.Laplacian(greys[0] + greys[1], -1) * inside
    trusted = blur / (1 + (difference / 25) ** 2) ** 2
    amount = np.vdot(trusted, difference) / (np.vdot(trusted, blur) + 1e-6)
    return greys, difference - amount * blur


def _is_rewritten(overlay: Overlay, changed: Mask) -> bool:
    """Whether any patch of changed pixels looks like other writing, and not like an addition."""
    greys, contrasts, edges, change, inked = overlay
    written, near_ink = _grown(changed, 5) & inked, changed & _grown(inked, 7)
    gap = max(int(_GAP * max(changed.shape)), 3) | 1
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(_grown(changed, gap).view(np.uint8))
    for label in range(1, count):
        patch, size = labels == label, (boxes[label, 2:4].max() - gap) / max(changed.shape)
        inks = contrasts[:, patch & (changed | written)].max(axis=1)
        ink_ratio, is_bold = _ratio(inks), inks.max() > 0.7 * np.ptp(greys[0])
        if not is_bold and np.count_nonzero(patch & changed) > np.count_nonzero(inked):
            return True  # a letter, beside its bare letterhead
        if max(ink_ratio, _ratio(edges[:, patch & written].sum(axis=1))) > _EVEN:
            continue
        lighter, darker = patch & near_ink & (change > 0), patch & near_ink & (change < 0)
        fewer, more = sorted(np.count_nonzero(each) for each in (lighter, darker))
        if fewer >= 7 and not is_bold:  # resampling small print leaves a few such pixels
            return True
        if fewer >= max(3 if is_bold else 7, 0.1 * more):
            swaps = (greys[:, lighter].mean(axis=1) - greys[:, darker].mean(axis=1)) * (1, -1)
            is_caption = size > _WORD and _ratio(contrasts[:, patch].sum(axis=1)) > 1.4
            if swaps.min() > 0.1 * swaps.max() and not is_caption:
                return True
        elif size < _LETTER and ink_ratio < 1.15 and more > 12:  # as a stroke makes an E of an F
            is_solid = np.median(np.abs(change[lighter | darker])) > 0.45
            if is_solid and (patch & changed).mean() < _STROKE:
                return True
    return False


def _square(side: int) -> Bytes:
    return np.ones((side, side), np.uint8)


def _spread(grey: Floats, side: int) -> Floats:
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _square(side)), np.float32)


def _grown(mask: Mask, side: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _square(side)) > 0


def _ratio(pair: Floats) -> float:
    return float(pair.max() / (pair.min() + 1e-6))
