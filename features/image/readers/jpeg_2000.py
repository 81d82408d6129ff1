"""JPEG 2000, of which only the resolution levels that are needed are decoded."""

import struct
from collections.abc import Iterator
from typing import Any

from features.image.picture import Traits
from features.image.readers.frame import MAX_PIXELS, Frame, Raster, open_image, raster_of
from features.image.view import View


def frames(data: bytes, view: View) -> Iterator[Frame]:
    width, height = size = (header := open_image(data, "JPEG2000")).size
    start = at = data.index(b"\xff\x4f\xff\x51") + 2
    while data[at : at + 2] != b"\xff\x52":  # the coding style
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]
    levels, reversible = data[at + 9], data[at + 13] == 1
    has_origin = any(data[start + 14 : start + 22])  # which Pillow does not reduce with the rest
    skipped = 0 if has_origin else min(view.reduction(size).bit_length() - 1, levels)
    reduced = -(-width >> skipped), -(-height >> skipped)

    def load() -> Raster:
        image: Any = open_image(data, "JPEG2000")
        # Pillow's own `reduce` rounds the size to the nearest, and fails where OpenJPEG rounds up.
        tile = image.tile[0]
        arguments = (tile.args[0], skipped, *tile.args[2:])
        image._size, image.tile = reduced, [tile._replace(extents=(0, 0, *reduced), args=arguments)]
        return raster_of(image)._replace(profile=_profile(data[:start]), size=size)

    channels = len(header.getbands())
    # Code blocks are listed for every level, and the compressed tile is copied.
    memory = (
        reduced[0] * reduced[1] * (6 * channels + 6) + width * height * channels // 4 + len(data)
    )
    traits = Traits(bits=(data[start + 40] & 0x7F) + 1, lossless=reversible)
    yield Frame("image/jp2", size, memory, load, traits, MAX_PIXELS)


def _profile(boxes: bytes) -> bytes | None:
    at = max(boxes.find(b"colr\x02"), boxes.find(b"colr\x03"))
    return boxes[at + 7 : at - 4 + int.from_bytes(boxes[at - 4 : at])] if at > 0 else None
