"""JPEG, which shrinks while it is decoded, and is read as browsers do when its end is wrong."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image

from features.image.picture import Traits
from features.image.readers.frame import (
    MAX_PIXELS,
    MAX_UNREDUCED_PIXELS,
    NEARLY_WHOLE,
    Frame,
    Raster,
    held_bytes,
    open_image,
    orientation_of,
)
from features.image.view import Size, View

# A small crop of a huge JPEG is decoded no finer than this.
_MAX_DRAFT_PIXELS = 64_000_000
_LEAST_EIGHTH_BYTES = 400_000  # below which its tables cost more than they save
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_BETWEEN_SCANS = (b"\xff\xc4", b"\xff\xdb", b"\xff\xdd", _SCAN)


def frames(data: bytes, view: View) -> Iterator[Frame]:
    yield frame_of(data, view)


def frame_of(data: bytes, view: View, orientation: int | None = None) -> Frame:
    """`orientation` overrides the file's own."""
    image = open_image(data, "JPEG")
    size, progressive = image.size, bool(image.info.get("progressive"))
    turned = orientation or orientation_of(image)
    least = math.ceil(math.sqrt(image.width * image.height / _MAX_DRAFT_PIXELS))
    scale = max(view.reduction(size, turned), 1 << (least - 1).bit_length())
    draft = max(image.width // scale, 1), max(image.height // scale, 1)
    image.draft(None, draft)
    profile, unread = image.info.get("icc_profile"), [image]
    ordinary = image.mode == "RGB" and not progressive
    eighth = ordinary and min(scale, *size) >= 8 and len(data) >= _LEAST_EIGHTH_BYTES

    def load() -> Raster:
        if eighth and unread:
            with suppress(OSError):  # a full disk under numba's cache is no fault of the file's
                from features.image.readers.jpeg_eighth import read_eighth

                if (pixels := read_eighth(data, image)) is not None:
                    return Raster(Image.fromarray(pixels), turned, profile, size, False, (image,))
        try:
            whole = unread.pop() if unread else _drafted(data, draft)
            whole.load()
        except OSError:
            mended, cut_short = _mended(data, progressive)
            whole = _drafted(mended, draft)
            whole.load()
            if (shown := _shown_share(whole)) < NEARLY_WHOLE:
                raise OSError(f"it breaks off after {shown:.0%} of the picture") from None
            return Raster(whole, turned, profile, size, cut_short or shown < 1, (whole,))
        # An interrupted download may leave zeros where the rest should be.
        unfinished = data.endswith(bytes(64)) and data.rfind(_END) < data.rfind(_SCAN)
        return Raster(whole, turned, profile, size, unfinished, (whole,))

    memory = held_bytes(image) + eighth * len(data)
    if progressive:  # every coefficient of the full picture is held, in two bytes
        samples = [across * down for _, across, down, _ in getattr(image, "layer", [])] or [1]
        memory += 2 * size[0] * size[1] * sum(samples) // max(*samples, 1)
    limit = MAX_UNREDUCED_PIXELS if progressive else MAX_PIXELS
    return Frame("image/jpeg", size, memory, load, Traits(), limit)


def _drafted(data: bytes, size: Size) -> Image.Image:
    image = open_image(data, "JPEG")
    image.draft(None, size)
    return image


def _mended(data: bytes, progressive: bool) -> tuple[bytes, bool]:
    """The file as far as its scans go, with an end mark; and whether it ended within them."""
    at, scanned = 2, False
    while found := _MARKER.search(data, at):
        start = found.start()
        if scanned and not (progressive and found[0] in _BETWEEN_SCANS):
            return data[:start] + _END, False  # what follows is a phone's own data
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if max(at, start + 4) > len(data):
            return data[:start] + _END, True
        scanned |= found[0] == _SCAN
    return data.rstrip(b"\xff") + bytes(16) + _END, True  # the decoder reads ahead


def _shown_share(image: Image.Image) -> float:
    """The share of rows above the mid-grey that the decoder puts where it has no data."""
    height = image.height
    column = np.atleast_3d(np.asarray(image.resize((64, height), Image.Resampling.NEAREST)))
    shown = np.flatnonzero(((column < 127) | (column > 128)).any((1, 2)))
    return float(shown[-1] + 1) / height if len(shown) else 0
