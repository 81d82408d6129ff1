"""Laying a query over a stored picture. Transforms act on fractions of each picture's sides."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from features.image.resize import resize
from features.image.thumbnail import shown_part
from features.jit import Bytes, Integers, kernel
from features.local.blocks import BLOCK, Mask
from features.local.geometry import Doubles

WHOLE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64)
IN_PLACE = np.eye(3)
_LEAST_PIXELS = 20  # across the overlap, in either picture


class Pixels:
    """A picture, and what comparing it with several others needs only once."""

    def __init__(self, grey: Bytes, coarse: Callable[[], Bytes]) -> None:
        self.grey = grey
        self.height, self.width = grey.shape
        longer = max(grey.shape)
        self.extent = np.array([self.width / longer, self.height / longer, 1])
        self._coarse = coarse
        # The way from its fractions to those of the whole picture, and the latter's extent.
        self.window, self.whole_extent = IN_PLACE, self.extent

    @classmethod
    def of_rgb(cls, rgb: Bytes) -> "Pixels":
        grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        return cls(grey, lambda: _halved(_halved(rgb)))

    @classmethod
    def of_thumbnail(cls, jpeg: bytes) -> "Pixels | None":
        """Decoding it twice, in grey and then small, is quicker than once in full colour."""
        if not jpeg.endswith(b"\xff\xd9"):  # a power cut has left only its beginning
            return None
        data = np.frombuffer(jpeg, np.uint8)
        if (grey := cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)) is None:
            return None
        small = cv2.IMREAD_REDUCED_GRAYSCALE_4 | cv2.IMREAD_COLOR_RGB
        return cls(np.asarray(grey, np.uint8), lambda: np.asarray(cv2.imdecode(data, small)))

    def as_thumbnail_of(self, width: int, height: int) -> "Pixels":
        """The thumbnail of a very long picture shows only a part of it."""
        left, across, down = shown_part(width, height)
        if (across, down) != (width, height):
            self.window = np.diag([across / width, down / height, 1])
            self.window[0, 2] = left / width
            self.whole_extent = np.array([width, height, longer := max(width, height)]) / longer
        return self

    @cached_property
    def colours(self) -> Bytes:
        """In RGB, at a quarter of each side."""
        return self._coarse()

    @cached_property
    def subject(self) -> Doubles:
        """The outline of a subject on a plain backdrop, or else of the whole picture."""
        if not self._foreground[0]:
            return WHOLE
        corners = cv2.approxPolyDP(cv2.convexHull(self._foreground[1]), 1.5, True)[:, 0]
        hull = (corners + 0.5) / (self.width, self.height)
        return hull if area(hull) > 0.08 else WHOLE

    @property
    def is_solid(self) -> bool:
        """Whether it shows an object on a backdrop, unlike writing, whose paper shows through."""
        most = 0.95 if self.border[0] > 250 else 0.7  # a slide's dark edge is no backdrop
        share = area(self.subject)
        return share < most and self._foreground[0] > 0.48 * share * self.grey.size

    @cached_property
    def border(self) -> tuple[int, int, int]:
        """The grey along the edges: its median, and how far a half and a fifth of it stray."""
        grey = self.grey
        edges = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]], dtype=np.int32)
        median = int(np.sort(edges)[len(edges) // 2])
        gaps = np.sort(np.abs(edges - median))
        return median, int(gaps[len(gaps) // 2]), int(gaps[len(gaps) * 4 // 5])

    @cached_property
    def _foreground(self) -> tuple[int, Integers]:
        median, half, most = self.border
        # A studio shot that is cut closely touches its edges.
        if (half if median > 250 else most) > 3:
            return 0, np.empty((0, 2), np.int32)
        return _outside(self.grey, median - 12, median + 12)


@kernel
def _outside(grey: Bytes, low: int, high: int) -> tuple[int, Integers]:
    """How many pixels lie outside a range of grey, and the first and last of them in each row."""
    ends, count, total = np.empty((2 * len(grey), 2), np.int32), 0, 0
    for y in range(len(grey)):
        left, right = grey.shape[1], -1
        for x in range(grey.shape[1]):
            differs = (grey[y, x] < low) | (grey[y, x] > high)
            left, right = min(left, x if differs else 1 << 30), max(right, x if differs else -1)
            total += differs
        if right >= 0:
            ends[count, 0], ends[count + 1, 0] = left, right
            ends[count, 1] = ends[count + 1, 1] = y
            count += 2
    return total, ends[:count]


def _halved(pixels: Bytes) -> Bytes:
    height, width = pixels.shape[:2]
    return np.asarray(cv2.resize(pixels, (-(-width // 2), -(-height // 2))), np.uint8)


def mapped(transform: Doubles, points: Doubles) -> Doubles:
    return np.asarray(cv2.perspectiveTransform(points[None], transform)[0], np.float64)


def area(polygon: Doubles) -> float:
    return cv2.contourArea(polygon.astype(np.float32)) if len(polygon) else 0.0


class Canvas(NamedTuple):
    """A grid of whole blocks over part of the stored picture, no finer than either picture."""

    box: tuple[int, int, int, int]  # in the stored picture's pixels
    size: tuple[int, int]
    frame: Doubles  # to the stored picture, from coordinates that run from -1 to 1
    query_pixels: float  # for each of the canvas's, along a line
    image_pixels: float

    @classmethod
    def over(
        cls, query: Pixels, image: Pixels, transform: Doubles, region: Doubles, side: int
    ) -> "Canvas | None":
        """None if the region is too small to judge."""
        share, in_query = area(region), area(mapped(transform, region)) if len(region) else 0
        held = min(share * image.grey.size, in_query * query.grey.size)
        if held < min(_LEAST_PIXELS**2, image.grey.size / 2, query.grey.size / 2):
            return None
        xs, ys = (region.T * ((image.width,), (image.height,))).tolist()
        left, top = max(int(min(xs) + 0.01), 0), max(int(min(ys) + 0.01), 0)
        right = min(math.ceil(max(xs)), image.width)
        bottom = min(math.ceil(max(ys)), image.height)
        width, height = right - left, bottom - top
        scale = math.sqrt(min(held / (share * image.grey.size), side**2 / (width * height)))
        step = 2 * BLOCK
        columns, rows = (max(round(each * scale / step), 2) * step for each in (width, height))
        frame = np.array([(width, 0, left + right), (0, height, top + bottom), (0, 0, 1.0)])
        frame /= ((2 * image.width,), (2 * image.height,), (1,))
        image_pixels = math.sqrt(width * height / (columns * rows))
        ratio = math.sqrt(in_query * query.grey.size / (share * image.grey.size))
        box = left, top, right, bottom
        return cls(box, (columns, rows), frame, ratio * image_pixels, image_pixels)

    def cut(self, grey: Bytes) -> Bytes:
        left, top, right, bottom = self.box
        return resize(grey[top:bottom, left:right], *self.size)

    def warp(self, pixels: Bytes, transform: Doubles, shrink: int = 1) -> Bytes:
        width, height = self.size[0] // shrink, self.size[1] // shrink
        centred = [(2 / width, 0, 1 / width - 1), (0, 2 / height, 1 / height - 1), (0, 0, 1)]
        to_pixels = [(pixels.shape[1], 0, -0.5), (0, pixels.shape[0], -0.5), (0, 0, 1)]
        whole = np.dot(to_pixels, transform).dot(self.frame).dot(centred)
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return np.asarray(cv2.warpPerspective(pixels, whole, (width, height), None, flags, border))

    def colours(self, query: Pixels, image: Pixels, transform: Doubles) -> tuple[Bytes, Bytes]:
        """The image's and the query's, with two pixels across each block."""
        return (
            self.warp(reduced(image.colours, self.image_pixels), IN_PLACE, 4),
            self.warp(reduced(query.colours, self.query_pixels), transform, 4),
        )

    def refined(self, transform: Doubles, change: Doubles) -> Doubles:
        """After a change that acts on the canvas's coordinates."""
        return np.asarray(transform.dot(self.frame).dot(change).dot(cv2.invert(self.frame)[1]))

    def blocks_within(self, region: Doubles, shrink: int = 1) -> Mask:
        """Which blocks have their middles in a convex region of the stored picture."""
        columns, rows = self.size[0] // (BLOCK * shrink), self.size[1] // (BLOCK * shrink)
        return _within(region, self.frame, rows, columns)


def reduced(pixels: Bytes, factor: float) -> Bytes:
    """To about a canvas's scale, from which a picture can be warped without aliasing."""
    if factor < 1.1:
        return pixels
    height, width = pixels.shape[:2]
    return resize(pixels, max(round(width / factor), 1), max(round(height / factor), 1))


@kernel
def overlap(transform: Doubles, polygon: Doubles, window: Doubles) -> Doubles:
    """The part of a polygon that lands within a window, by Sutherland-Hodgman. Both are convex."""
    points = np.empty((len(polygon) + len(window) + 1, 2))
    spare, count = points.copy(), len(polygon)
    for i in range(count):
        points[i, 0], points[i, 1] = polygon[i, 0], polygon[i, 1]
    for side in range(len(window)):
        (x0, y0), (x1, y1) = window[side - 1], window[side]
        line = y0 - y1, x1 - x0, x0 * y1 - x1 * y0
        a = line[0] * transform[0, 0] + line[1] * transform[1, 0] + line[2] * transform[2, 0]
        b = line[0] * transform[0, 1] + line[1] * transform[1, 1] + line[2] * transform[2, 1]
        c = line[0] * transform[0, 2] + line[1] * transform[1, 2] + line[2] * transform[2, 2]
        kept = 0
        for i in range(count):
            (px, py), (qx, qy) = points[(i + count - 1) % count], points[i]
            before, after = a * px + b * py + c, a * qx + b * qy + c
            if before * after < 0 and kept < len(spare):
                share = before / (before - after)
                spare[kept, 0], spare[kept, 1] = px + share * (qx - px), py + share * (qy - py)
                kept += 1
            if after >= 0 and kept < len(spare):
                spare[kept, 0], spare[kept, 1] = qx, qy
                kept += 1
        points, spare, count = spare, points, kept
    return points[:count]


@kernel
def _within(polygon: Doubles, frame: Doubles, rows: int, columns: int) -> Mask:
    inside = np.ones((rows, columns), np.bool_)
    for side in range(len(polygon)):
        (x0, y0), (x1, y1) = polygon[side - 1], polygon[side]
        for row in range(rows):
            for column in range(columns):
                x = frame[0, 2] + frame[0, 0] * ((2 * column + 1) / columns - 1)
                y = frame[1, 2] + frame[1, 1] * ((2 * row + 1) / rows - 1)
                inside[row, column] &= (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) >= -1e-9
    return inside
