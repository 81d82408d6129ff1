"""How one thumbnail was edited into another: aligned, and then compared cell by cell."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from features.compare.pixels import Pixels, Plane, cell_max, is_sparse
from features.compare.verdict import UNRELATED, Verdict
from features.local import canvas
from features.local.pairs import match_pictures
from features.local.printed import differ_in_print

Transform = NDArray[np.floating[Any]]  # 3 x 3, from fractions of the second picture to the first's

CELL = 6
MIN_CORRELATION = 0.8
IN_PLACE = 0.97  # a correlation that leaves no room for a better alignment
WHOLE, NEARLY_WHOLE = 0.975, 0.85  # shares of a picture that the other one covers
CHANGE, MAX_CHANGED = 16, 0.3  # a cell's error in grey levels; a share of the detailed cells
MIN_CAPTION = 0.15  # of the width
GREY, TINT, TONE = 1.5, 3.0, 2.0  # mean levels
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def find_edits(first: Pixels, second: Pixels) -> Verdict | None:
    """Never safe; `better` is the likely original. None if they look the same at this size."""
    if min(*first.shape[:2], *second.shape[:2]) < 3 * CELL:
        return UNRELATED
    best = max(_alignments(first, second), key=lambda each: each[0])
    if best[0] < MIN_CORRELATION:
        return UNRELATED
    transform = best[1]
    in_first, in_second = _covered(transform), _covered(np.linalg.inv(transform))
    if max(in_first, in_second) < NEARLY_WHOLE:
        return UNRELATED
    edits = dict.fromkeys(_turns(transform, first), 0)  # each with the side that it favours
    (one, other), inside = _overlaid(first, second, transform)
    if max(in_first, in_second) < WHOLE and "turned" not in edits:
        edits["changed"] = 0  # the camera has moved
    elif min(in_first, in_second) < WHOLE:
        sign = 1 if in_first < in_second else -1
        wider, onto = (first, transform) if sign > 0 else (second, np.linalg.inv(transform))
        edits |= {"captioned": -sign} if _is_margin(wider, onto) else {"cropped": sign}
    changes = _changes(one[..., 0], other[..., 0], inside, is_sparse(first) or is_sparse(second))
    if changes is None or (changes and _has_other_writing(first, second, transform)):
        return UNRELATED
    edits = _colours(one, other, inside) | changes | edits
    return (
        Verdict(False, int(np.sign(sum(edits.values()))), tuple(sorted(edits))) if edits else None
    )


def _has_other_writing(first: Pixels, second: Pixels, transform: Transform) -> bool:
    """Or a long letter would pass for a short one with additions."""
    query, image = map(canvas.Pixels.of_rgb, (first, second))
    return differ_in_print(query, image, transform.astype(np.float64))


def _alignments(first: Pixels, second: Pixels) -> Iterator[tuple[float, Transform]]:
    """Transforms with their correlations: the eight flips and quarter turns, then by keypoints."""
    one, other = (
        cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (48, 48), interpolation=cv2.INTER_AREA)
        for each in (first, second)
    )
    ratios = [each.shape[1] / each.shape[0] for each in (first, second)]
    best = 0.0
    for swap, flip_x, flip_y in np.ndindex(2, 2, 2):
        if abs(np.log(ratios[0] * ratios[1] ** (1 if swap else -1))) < 0.03:
            turned = (other.T if swap else other)[:: 1 - 2 * flip_y, :: 1 - 2 * flip_x]
            if _correlation(one, turned) > MIN_CORRELATION - 0.2:
                flip = np.array(
                    [[1 - 2 * flip_x, 0, flip_x], [0, 1 - 2 * flip_y, flip_y], [0, 0, 1]]
                )
                transform = flip @ np.eye(3)[[swap, 1 - swap, 2]]
                best = max(best, score := _agreement(first, second, transform))
                yield score + 0.01, transform  # keypoints would only add their own error
    if best < IN_PLACE and (match := match_pictures(first, second)):
        transform = np.asarray(match.transform, np.float64)
        yield _agreement(first, second, transform), transform
    yield 0, np.eye(3)


def _agreement(first: Pixels, second: Pixels, transform: Transform) -> float:
    """The correlation of the lines of pixels that agree best, so that a caption does not count."""
    (one, other), inside = _overlaid(first, second, transform)
    errors = (cv2.absdiff(one[..., 0], other[..., 0]) * inside).sum(axis=1)
    errors /= inside.sum(axis=1) + 1
    agreeing = inside & (errors <= np.quantile(errors, 0.8))[:, None]
    whole, most = (_correlation(one[part, 0], other[part, 0]) for part in (inside, agreeing))
    return max(whole, most - 0.1)


def _correlation(one: cv2.typing.MatLike, other: cv2.typing.MatLike) -> float:
    if one.size < CELL**2:
        return 0
    first, second = ((each - each.mean()).ravel() for each in (one, other))
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-6))


def _overlaid(
    first: Pixels, second: Pixels, transform: Transform
) -> tuple[list[Plane], NDArray[np.bool_]]:
    """Both as smoothed YCrCb in the first's frame, no finer than either, and where they overlap."""
    area = abs(np.linalg.det(transform[:2, :2] / transform[2, 2]))
    density = np.sqrt(second.size / (area * first.size + 1e-6))
    planes, frames = [], []
    for pixels, scale in ((first, min(density, 1)), (second, min(1 / density, 1))):
        width, height = (max(round(side * scale), 2 * CELL) for side in pixels.shape[1::-1])
        small = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        planes.append(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb).astype(np.float32))
        frames.append(np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]]))
    warp, size = frames[0] @ transform @ np.linalg.inv(frames[1]), planes[0].shape[1::-1]
    inside = cv2.warpPerspective(np.ones(planes[1].shape[:2], np.uint8), warp, size)
    warped = cv2.warpPerspective(planes[1], warp, size, borderMode=cv2.BORDER_REPLICATE)
    smoothed = [
        np.asarray(cv2.GaussianBlur(each, (7, 7), 1.2), np.float32) for each in (planes[0], warped)
    ]
    return smoothed, cv2.erode(inside, np.ones((7, 7), np.uint8)) > 0


def _outline(transform: Transform) -> Plane:
    return np.asarray(cv2.perspectiveTransform(_CORNERS[None], transform)[0], np.float32)


def _covered(transform: Transform) -> float:
    """The share of the first picture that the second shows."""
    return float(
        cv2.intersectConvexConvex(cv2.convexHull(_outline(transform)), cv2.convexHull(_CORNERS))[0]
    )


def _turns(transform: Transform, first: Pixels) -> Iterator[str]:
    origin, right, _, below = _outline(transform) * first.shape[1::-1]
    across, down = right - origin, below - origin
    mirrored = across[0] * down[1] < across[1] * down[0]
    upright, level = (v[axis] / np.hypot(*v) > 0.9985 for v, axis in ((down, 1), (across, 0)))
    if mirrored:
        yield "mirrored"
    if not (upright or level):
        yield "turned"


def _is_margin(picture: Pixels, transform: Transform) -> bool:
    """Whether what lies around the other picture is a plain bar or frame with print on it."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    outline = (_outline(transform) * grey.shape[::-1]).round().astype(np.int32)
    margin = grey[cv2.fillConvexPoly(np.zeros_like(grey), outline, (1,)) == 0]
    offsets = np.abs(margin - np.median(margin)) if margin.size else np.zeros(1)
    printed = np.mean(offsets < 6) > 0.6 and np.mean(offsets > 80) > 0.005
    return bool(printed) and not is_sparse(picture)


def _colours(one: Plane, other: Plane, inside: NDArray[np.bool_]) -> dict[str, int]:
    first, second = one[inside][::3], other[inside][::3]
    colour = [float(np.abs(each[:, 1:] - 128).mean()) for each in (first, second)]
    if min(colour) < GREY and max(colour) > 2 * min(colour) + 0.5:
        return {"grey": 1 if colour[0] > colour[1] else -1}
    tone, *tints = np.median(np.abs(first - second), axis=0)
    return {"recoloured": 0} if max(tints) > TINT or tone > 1.5 * TONE else {}


def _changes(
    one: Plane, other: Plane, inside: NDArray[np.bool_], sparse: bool
) -> dict[str, int] | None:
    """What differs in places, once the tones are matched. None if that makes another picture."""
    source, target = other[inside][::3], one[inside][::3]
    fitting = np.ones(len(source), bool)
    for _ in range(2):  # the second fit leaves out the changes
        terms = np.vander(source / 255, 3)
        curve = np.linalg.lstsq(terms[fitting], target[fitting])[0]
        fitting = (errors := np.abs(terms @ curve - target)) <= np.quantile(errors, 0.75)
    other = np.polyval(curve, other / 255).astype(np.float32)

    def cells(plane: cv2.typing.MatLike) -> Plane:
        return cell_max(plane * inside, CELL)

    around = np.ones((5, 5), np.uint8)
    edges = [cells(cv2.morphologyEx(each, cv2.MORPH_GRADIENT, around)) for each in (one, other)]
    leeway = 0.15 if sparse else 0.35  # for misalignment
    changed = cells(cv2.absdiff(one, other)) > CHANGE + leeway * np.minimum(*edges)
    if not changed.any():
        return {}
    added = [np.mean((a > 2 * b)[changed]) for a, b in (edges, edges[::-1])]
    # On a form or a screen, other words make another picture; only additions are edits.
    if sparse and (max(added) < 0.75 or min(added) > 0.05):
        return None
    if changed.sum() > MAX_CHANGED * (np.maximum(*edges) > CHANGE / 2).sum() and max(added) < 0.6:
        return None
    rows, columns = changed.any(axis=1).sum(), changed.any(axis=0).sum()
    if columns >= max(2 * rows, MIN_CAPTION * changed.shape[1]):  # lines of text
        sharper = np.sign(edges[1][changed].mean() - edges[0][changed].mean())
        return {"captioned": int(sharper)}
    return {"changed": 0}
