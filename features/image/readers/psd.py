"""Photoshop's PSD and PSB: the flattened picture that follows the layers.

Pillow reads only 8 bits, and takes any saved selection for transparency.
"""

import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np

from features.image.errors import PictureError
from features.image.picture import Traits
from features.image.readers.frame import Frame, Raster, holding, open_image, raster_of
from features.image.samples import Samples
from features.image.view import View

# By Photoshop's colour mode; bitmaps and palettes, which are missing here, are left to Pillow.
_MODES = {1: ("L", 1), 3: ("RGB", 3), 4: ("CMYK", 4), 7: ("L", 1), 8: ("L", 1), 9: ("LAB", 3)}
_TYPES = {8: "u1", 16: ">u2", 32: ">f4"}
_PROFILE, _VERSION = 1039, 1057
_METADATA = {1058: "exif", 1060: "xmp"}


def frames(data: bytes, view: View) -> Iterator[Frame]:
    version, stored, height, width, bits, colours = struct.unpack_from(">H6xHIIHH", data, 4)
    wide = 4 * version  # the bytes of a long length: PSB is version 2

    def section(at: int, length_bytes: int) -> tuple[memoryview, int]:
        end = at + length_bytes + int.from_bytes(data[at : at + length_bytes])
        return memoryview(data)[at + length_bytes : end], end

    resources, at = section(section(26, 4)[1], 4)
    layers, at = section(at, wide)
    found = dict(_resources(resources))
    if found.get(_VERSION, b"")[4:5] == b"\0":
        raise PictureError(
            "the PSD file has no flattened picture: save it with Maximize Compatibility"
        )
    count = _layer_count(layers, wide)
    mode, channels = _MODES.get(colours, ("", 1))
    channels += count < 0 and stored > channels  # the sign says that the next channel is alpha
    size = width * height * max(channels * bits // 8, 1)

    def load() -> Raster:
        if not mode:
            return raster_of(open_image(data, "PSD"))
        body = memoryview(data)[at + 2 :]
        if packed := int.from_bytes(data[at : at + 2]):
            if packed != 1:
                raise ValueError("its flattened picture is zipped")
            rows = np.frombuffer(body, f">u{wide // 2}", stored * height)
            body = body[rows.nbytes :][: int(rows[: channels * height].sum())]
            body = memoryview(imagecodecs.packbits_decode(bytes(body), out=bytearray(size)))
        planes = np.frombuffer(body, _TYPES[bits], channels * height * width)
        values = np.moveaxis(planes.reshape(channels, height, width), 0, 2)
        # Ink is stored as its absence. The colours are already flattened on white.
        profile = bytes(found.get(_PROFILE, b"")) or None
        tags = holding({name: bytes(found[key]) for key, name in _METADATA.items() if key in found})
        samples = Samples(values, mode, inverted=mode == "CMYK", developed=True)
        return Raster(samples, 1, profile, tagged=(tags,))

    traits = Traits(bits=bits, lossless=True, layers=count != 0 or stored > channels)
    yield Frame(
        "image/vnd.adobe.photoshop", (width, height), size + min(size, len(data)), load, traits
    )


def _resources(block: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 12 <= len(block) and block[at]:
        number, name_length = struct.unpack_from(">HB", block, at + 4)
        at += 8 + name_length // 2 * 2
        length = int.from_bytes(block[at : at + 4])
        yield number, block[at + 4 : at + 4 + length]
        at += 4 + length + length % 2


def _layer_count(layers: memoryview, wide: int) -> int:
    at = wide
    if not any(layers[:wide]):  # deep files keep their layers in a tagged block further on
        start = bytes(layers[:256])
        if (tag := max(start.find(b"8BIMLr16"), start.find(b"8BIMLr32"))) < 0:
            return 0
        at += tag + 8
    return int.from_bytes(layers[at : at + 2], signed=True)
