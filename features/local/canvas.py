"""Laying a query over a stored picture. Transforms act on fractions of each picture's sides."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from features.image.resize import resize
from features.jit import Bytes, kernel
from features.local.blocks import BLOCK
from features.local.geometry import Doubles

WHOLE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float64)
_LEAST_PIXELS = 20  # across the overlap, in either picture


@dataclass(eq=False)
class Pixels:
    """A picture, and what comparing it with several others needs only once."""

    rgb: Bytes

    def __post_init__(self) -> None:
        self.grey = np.asarray(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), np.uint8)
        self.height, self.width = self.grey.shape
        longer = max(self.grey.shape)
        self.extent = np.array([self.width / longer, self.height / longer, 1])

    @classmethod
    def of_thumbnail(cls, jpeg: bytes) -> "Pixels | None":
        rgb = None
        if jpeg.endswith(b"\xff\xd9"):  # or a power cut has left only its beginning
            rgb = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
        return None if rgb is None else cls(np.asarray(rgb, np.uint8))

    @cached_property
    def subject(self) -> Doubles:
        """The outline of a subject on a plain backdrop, or else of the whole picture."""
        if (marks := self._marks) is None:
            return WHOLE
        outlines = cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if not outlines:
            return WHOLE
        corners = cv2.approxPolyDP(cv2.convexHull(np.concatenate(outlines)), 1.5, True)[:, 0]
        hull = (corners + 0.5) / (self.width, self.height)
        return hull if area(hull) > 0.08 else WHOLE

    @property
    def is_solid(self) -> bool:
        """Whether it shows an object on a backdrop, unlike writing, whose paper shows through."""
        most = 0.95 if self.border[0] > 250 else 0.7  # a slide's dark edge is no backdrop
        if self._marks is None or not 0 < (share := area(self.subject)) < most:
            return False
        return cv2.countNonZero(self._marks) > 0.48 * share * self.grey.size

    @cached_property
    def border(self) -> tuple[int, int, int]:
        """The grey along the edges: its median, and how far a half and a fifth of it stray."""
        grey = self.grey
        edges = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]).astype(np.int16)
        median = int(np.sort(edges)[len(edges) // 2])
        gaps = np.sort(np.abs(edges - median))
        return median, int(gaps[len(gaps) // 2]), int(gaps[len(gaps) * 4 // 5])

    @cached_property
    def _marks(self) -> Bytes | None:
        """The pixels that differ from the backdrop, if there is one."""
        median, half, most = self.border
        # A studio shot that is cut closely touches its edges.
        if (half if median > 250 else most) > 3:
            return None
        return ((self.grey < max(median - 12, 0)) | (self.grey > min(median + 12, 255))).view(
            np.uint8
        )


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

    @classmethod
    def over(
        cls, query: Pixels, image: Pixels, transform: Doubles, region: Doubles, side: int
    ) -> "Canvas | None":
        """None if the region is too small to judge."""
        share, in_query = area(region), area(mapped(transform, region)) if len(region) else 0
        held = min(share * image.grey.size, in_query * query.grey.size)
        if held < min(_LEAST_PIXELS**2, image.grey.size / 2, query.grey.size / 2):
            return None
        sides = image.width, image.height
        left, top = np.floor(region.min(axis=0) * sides + 0.01).clip(0).astype(int).tolist()
        right, bottom = np.ceil(region.max(axis=0).clip(0, 1) * sides).astype(int).tolist()
        width, height = right - left, bottom - top
        scale = math.sqrt(min(held / (share * image.grey.size), side**2 / (width * height)))
        step = 2 * BLOCK
        size = (
            max(round(width * scale / step), 2) * step,
            max(round(height * scale / step), 2) * step,
        )
        frame = np.array([(width, 0, left + right), (0, height, top + bottom), (0, 0, 1.0)])
        frame[:2] /= ((2 * image.width,), (2 * image.height,))
        density = size[0] * size[1] / (width * height) * share * image.grey.size
        query_pixels = math.sqrt(in_query * query.grey.size / density)
        return cls((left, top, right, bottom), size, frame, query_pixels)

    def cut(self, pixels: Bytes, shrink: int = 1) -> Bytes:
        left, top, right, bottom = self.box
        return resize(
            pixels[top:bottom, left:right], self.size[0] // shrink, self.size[1] // shrink
        )

    def reduced(self, pixels: Bytes, shrink: int = 1) -> Bytes:
        """The query at about the canvas's scale, from which it can be warped without aliasing."""
        if (factor := self.query_pixels * shrink) < 1.1:
            return pixels
        height, width = pixels.shape[:2]
        return resize(pixels, max(round(width / factor), 1), max(round(height / factor), 1))

    def warp(self, pixels: Bytes, transform: Doubles, shrink: int = 1) -> Bytes:
        width, height = self.size[0] // shrink, self.size[1] // shrink
        centred = [(2 / width, 0, 1 / width - 1), (0, 2 / height, 1 / height - 1), (0, 0, 1)]
        to_pixels = [(pixels.shape[1], 0, -0.5), (0, pixels.shape[0], -0.5), (0, 0, 1)]
        whole = np.array(to_pixels) @ transform @ self.frame @ np.array(centred)
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return np.asarray(cv2.warpPerspective(pixels, whole, (width, height), None, flags, border))

    def blocks_within(self, region: Doubles, shrink: int = 1) -> np.ndarray:
        """Which blocks have their middles in a convex region of the stored picture."""
        columns, rows = self.size[0] // (BLOCK * shrink), self.size[1] // (BLOCK * shrink)
        return _within((region - self.frame[:2, 2]) / self.frame.diagonal()[:2], rows, columns)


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
def _within(polygon: Doubles, rows: int, columns: int) -> np.ndarray:
    inside = np.ones((rows, columns), np.bool_)
    for side in range(len(polygon)):
        (x0, y0), (x1, y1) = polygon[side - 1], polygon[side]
        for row in range(rows):
            for column in range(columns):
                x, y = (2 * column + 1) / columns - 1, (2 * row + 1) / rows - 1
                inside[row, column] &= (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) >= -1e-9
    return inside
