"""Keypoints, at 16 bytes each. A change to them needs a migration that drops them.

A descriptor is kept as the signs of 96 projections (`basis.npy`, which
`benchmarks/keypoint_basis.py` learns). The first 32 are its steadiest components, and choose its
bucket in the index. Each projection is even or odd, so mirroring only flips known bits.
"""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from features.image.resize import resize
from features.jit import Bytes, Floats, kernel
from features.local.descriptor import MIRRORED, describe, orient
from features.local.detector import SIGMA, X, Y, detect
from features.local.scale_space import scale_space

# `frame` is x and y in 10 bits each, and scale and angle in 6.
KEYPOINT = np.dtype([("key", "<u4"), ("code", "<u8"), ("frame", "<u4")])
Keypoints = NDArray[Any]
KEY_BITS = 32
_SMALLEST_SIGMA = 1 / 512


class Effort(NamedTuple):
    side: int  # of a square with the area to which the picture is reduced
    enlargement: float  # the most by which a small picture is enlarged
    points: int
    rival: float  # see `orient`


STORED = Effort(176, 1.0, 80, 1.0)  # three such rows fill a page of SQLite's
SOUGHT = Effort(248, 1.25, 400, 0.8)

_BASIS = np.load(Path(__file__).with_name("basis.npy")).astype(np.float32)  # the last row: offsets
_ODD = (_BASIS[MIRRORED] * _BASIS[:-1]).sum(axis=0) < 0


class Sought(NamedTuple):
    """A query's keypoints: first as they are, and then all again, mirrored top to bottom."""

    keys: NDArray[np.uint32]
    codes: NDArray[np.uint64]
    frames: NDArray[np.complex64]  # (n, 2): see `unpack_frame`
    margins: Floats  # (n, KEY_BITS): how far each bit of the key is from flipping


def extract_keypoints(pixels: Bytes) -> bytes:
    """What is stored of an RGB or grey picture, best first. A blank one gives none."""
    return _packed(*_projected(pixels, STORED)).tobytes()


def seek(pixels: Bytes) -> Sought:
    """A query has more keypoints than a stored picture, which may be only a part of it."""
    projections, frames = _projected(pixels, SOUGHT)
    return as_sought(_packed(projections, frames), np.abs(projections[:, :KEY_BITS]))


def as_sought(keypoints: Keypoints, margins: Floats | None = None) -> Sought:
    if margins is None:  # later components are the less steady ones
        margins = np.tile(np.linspace(1, 0.5, KEY_BITS, dtype=np.float32), (len(keypoints), 1))
    frames = _unpack_frames(np.ascontiguousarray(keypoints["frame"]))
    return Sought(
        np.concatenate([keypoints["key"], keypoints["key"] ^ _FLIPS["key"]]),
        np.concatenate([keypoints["code"], keypoints["code"] ^ _FLIPS["code"]]),
        np.concatenate([frames, frames.conj()]),
        np.concatenate([margins, margins]),
    )


def unpack_keypoints(data: bytes) -> Keypoints:
    return np.frombuffer(data, KEYPOINT)


@kernel
def unpack_frame(frame: np.int64) -> tuple[complex, complex]:
    """Place, and scale and angle, as two complex numbers in units of the picture's longer side."""
    place = complex((frame & 1023) + 0.5, (frame >> 10 & 1023) + 0.5) / 1024
    return place, _SCALES[frame >> 20 & 63] * _TURNS[frame >> 26 & 63]


@kernel
def _unpack_frames(packed: NDArray[np.uint32]) -> NDArray[np.complex64]:
    frames = np.empty((len(packed), 2), np.complex64)
    for row in range(len(packed)):
        frames[row, 0], frames[row, 1] = unpack_frame(np.int64(packed[row]))
    return frames


def working_grey(pixels: Bytes, effort: Effort) -> Bytes:
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    height, width = grey.shape
    scale = min(effort.side / np.sqrt(grey.size), effort.enlargement)
    return resize(np.asarray(grey), max(round(width * scale), 1), max(round(height * scale), 1))


def _projected(pixels: Bytes, effort: Effort) -> tuple[Floats, NDArray[np.uint32]]:
    grey = working_grey(pixels, effort)
    octaves = scale_space(grey)
    points, angles = orient(octaves, detect(octaves, effort.points), effort.rival)
    longer = max(grey.shape)
    x, y = ((points[:, [X, Y]].T + 0.5) * (1024 / longer)).astype(np.uint32)
    steps = np.rint(8 * np.log2(points[:, SIGMA] / (longer * _SMALLEST_SIGMA)))
    scale = steps.clip(0, 63).astype(np.uint32)
    turn = np.rint(angles * (32 / np.pi)).astype(np.uint32) % 64
    projections = describe(octaves, points, angles) @ _BASIS[:-1] + _BASIS[-1]
    return projections, x | y << 10 | scale << 20 | turn << 26


def _packed(projections: NDArray[Any], frames: NDArray[np.uint32]) -> Keypoints:
    rows = np.empty((len(frames), KEYPOINT.itemsize), np.uint8)
    rows[:, :12] = np.packbits(projections > 0, axis=1, bitorder="little")
    keypoints = rows.view(KEYPOINT)[:, 0]
    keypoints["frame"] = frames
    return keypoints


_FLIPS = _packed(_ODD[None], np.zeros(1, np.uint32))
_SCALES = _SMALLEST_SIGMA * 2 ** (np.arange(64) / 8)
_TURNS = np.exp(2j * np.pi * np.arange(64) / 64)
