"""Whether two pictures that keypoints have laid over each other really show the same thing.

Keypoints also agree on a watermark, a frame or a letterhead. So the pictures are aligned by their
pixels and compared block by block, and most of what there is to see in the overlap has to agree.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from features.image.resize import resize
from features.local.agreement import Agreement, agree, compare_colours
from features.local.blocks import compare_blocks, detail, fit_shifts
from features.local.canvas import IN_PLACE, WHOLE, Canvas, Pixels, area, mapped, overlap, reduced
from features.local.geometry import Doubles, Pose
from features.local.printed import differ_in_print

SIDE = 112  # of a square with the canvas's area
# For each round of alignment: the canvas's reduction, how far a block may shift, and how much has
# to agree for the work to go on.
ROUNDS = ((2, 3, 0.25), (1, 2, 0.18), (1, 1, 0.2))
EXACT_SUPPORT = 30  # keypoints, whose pose needs no coarse round
TINT_WEIGHT = 4
MAX_TINT = 0.15  # between two photos of one object; a copy in black and white has more


class Match(NamedTuple):
    transform: Doubles  # a homography from fractions of the image to fractions of the query
    query: Doubles  # (n, 2): the overlap, in fractions of the query
    image: Doubles  # and of the image
    mirrored: bool
    rotation: int  # degrees by which the query is turned clockwise, after any mirroring
    similarity: float  # from 0 to 1


class Evidence(NamedTuple):
    support: float  # of the keypoints
    agreement: Agreement
    least_cover: float  # the overlap's share of the picture that it fills least
    cover: float  # and of the other
    tone: float
    tint: float

    def shows_copy(self) -> bool:
        """Captions may hide half of it. The less agrees, the more keypoints have to."""
        agreement = self.agreement
        if agreement.blocks < 12 or agreement.middle < 0.6 or self.cover < 0.2:
            return False
        if agreement.close >= 0.8 and self.tone >= 0.8:
            return True
        if agreement.close >= 0.65 and self.cover >= 0.35 and self.tone >= 0.5:
            return self.support >= 6
        is_clear = agreement.middle >= 0.75 and self.tone >= 0.5 and self.cover >= 0.9
        shading = 0.3 if self.tint < 0.2 else 0.75  # which has to make up for other colours
        fits = self.support >= 8 and self.cover >= 0.6 and self.tone >= shading
        return fits and agreement.close >= (0.35 if is_clear else 0.45)

    def shows_object(self) -> bool:
        """Its sides, a hand and the light differ from the studio's. Its colours do not."""
        agreement = self.agreement
        if (
            agreement.close < 0.1
            or agreement.blocks < 30
            or self.cover < 0.6
            or self.tint > MAX_TINT
        ):
            return False
        if self.least_cover > 0.55:  # any two balls that fill their pictures have much in common
            return self.support >= 9 and agreement.loose >= 0.35
        return self.support >= 5 and agreement.loose >= (0.22 if self.support >= 9 else 0.27)


SAME = Match(IN_PLACE, WHOLE, WHOLE, False, 0, 1.0)


def verify(query: Pixels, image: Pixels, pose: Pose) -> Match | None:
    transform = pose.affine * image.whole_extent / query.extent[:, None]
    return _verify(query, image, transform @ image.window, pose.support)


def verify_whole(query: Pixels, image: Pixels) -> Match | None:
    """Lays frame over frame, for pictures that have too few keypoints or too regular ones."""
    small = [resize(each.colours, 16, 16) for each in (query, image)]
    gap = cv2.norm(*small, cv2.NORM_INF)  # type: ignore[call-overload]
    if gap <= 8 and all(np.abs(detail(resize(p.grey, 96, 96))).max() < 6 for p in (query, image)):
        return SAME._replace(similarity=0.99 - gap / 100)  # there is no detail to compare
    in_place = np.linalg.solve(query.window, image.window).astype(np.float64)
    return _verify(query, image, in_place, support=0)


def _verify(query: Pixels, image: Pixels, transform: Doubles, support: float) -> Match | None:
    region = overlap(transform, image.subject, query.subject)
    if (canvas := Canvas.over(query, image, transform, region, SIDE)) is None:
        return None
    stored, source = canvas.cut(image.grey), reduced(query.grey, canvas.query_pixels)
    posed, fine = transform, detail(stored)
    for shrink, reach, least in ROUNDS[support >= EXACT_SUPPORT :]:
        own = fine if shrink == 1 else detail(stored, halve=True)
        seen = detail(canvas.warp(source, transform), halve=shrink == 2)
        compared = compare_blocks(own, seen, reach)
        usable = canvas.blocks_within(region, shrink)
        if (agreement := agree(compared, usable)).loose < least:
            return None
        transform = canvas.refined(transform, fit_shifts(own, compared, usable))
        if not len(region := overlap(transform, image.subject, query.subject)):
            return None
        if shrink == 1 and agreement.close > 0.9:
            break
    in_query = area(mapped(transform, region)) / area(query.subject)
    least, cover = sorted(min(each, 1) for each in (area(region) / area(image.subject), in_query))
    colours = canvas.colours(query, image, transform)
    evidence = Evidence(support, agreement, least, cover, *compare_colours(*colours, usable))
    if evidence.shows_copy() and differ_in_print(query, image, transform):
        return None
    linear = _linear_part(query, image, transform, region)
    if evidence.shows_object() and all(
        _is_photographed(query, image, each)
        for each in (linear, _linear_part(query, image, posed, region))
    ):
        # Flavours are ranked without the blocks on the outline, which hold some of the backdrop.
        inner = usable & canvas.blocks_within(0.85 * region + 0.15 * region.mean(axis=0))
        correlation, tint = agree(compared, inner).mean, compare_colours(*colours, inner)[1]
    elif evidence.shows_copy():
        correlation, tint = agreement.mean, evidence.tint
    else:
        return None
    likeness = correlation / (1 + TINT_WEIGHT * min(tint, MAX_TINT))
    whole = query.window @ transform @ np.linalg.inv(image.window)
    return _match(whole, linear, likeness * (0.7 + 0.2 * cover + 0.1 * least))


def _is_photographed(query: Pixels, image: Pixels, linear: Doubles) -> bool:
    """Whether one may be a studio shot of an object that the other shows in other surroundings."""
    staged, other = (query, image) if image.subject is WHOLE else (image, query)
    if other.subject is not WHOLE or not staged.is_solid:
        return False
    if abs(other.border[0] - staged.border[0]) + other.border[1] < 30:
        return False
    # No hand holds a thing exactly square to the camera, as a watermark is. Nor does it mirror it.
    (xx, xy), (yx, yy) = linear.tolist()
    return bool(xx * yy > xy * yx and abs(xx - yy) + abs(xy) + abs(yx) > 0.05 * abs(xx))


def _linear_part(query: Pixels, image: Pixels, transform: Doubles, region: Doubles) -> Doubles:
    """Where a step right and a step down in the image's pixels lead in the query's."""
    x, y = cv2.mean(region[None])[:2]
    steps = np.array([(x, y), (x + 1 / image.width, y), (x, y + 1 / image.height)])
    ends = mapped(transform, steps) * (query.width, query.height)
    return np.asarray(ends[1:] - ends[0])


def _match(transform: Doubles, linear: Doubles, similarity: float) -> Match | None:
    if not len(region := overlap(transform, WHOLE, WHOLE)):
        return None
    (xx, xy), (yx, yy) = linear.tolist()
    if mirrored := xx * yy < xy * yx:
        xx, xy = -xx, -xy
    rotation = 180 - round(180 - math.degrees(math.atan2(xy - yx, xx + yy))) % 360
    outlines = mapped(transform, region).clip(0, 1), region.clip(0, 1)
    return Match(transform, *outlines, mirrored, rotation, similarity)
