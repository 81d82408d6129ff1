"""WebP. Pillow holds a picture four times over, so stills go to libwebp directly."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from features.image.picture import Traits
from features.image.readers.frame import Frame, Raster, holding, open_image, orientation_of
from features.image.readers.plain import seek
from features.image.samples import Samples
from features.image.view import Size, View

_METADATA = {b"EXIF": "exif", b"XMP ": "xmp", b"ICCP": "icc_profile"}


def frames(data: bytes, view: View) -> Iterator[Frame]:
    kinds, tags = Counter[bytes](), holding({})
    at, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while at + 8 <= end:
        kind, length = struct.unpack_from("<4sI", data, at)
        if not kind.strip().isalnum():
            break
        kinds[kind] += 1
        if kind in _METADATA:
            tags.info.setdefault(_METADATA[kind], data[at + 8 : at + 8 + length])
        at += 8 + length + length % 2
    width, height = size = _size(data)

    def still() -> Raster:
        import imagecodecs

        samples = Samples(imagecodecs.webp_decode(data))
        return Raster(samples, orientation_of(tags), tags.info.get("icc_profile"), tagged=(tags,))

    if not (count := kinds[b"ANMF"]):
        each = 8 if kinds[b"VP8L"] or kinds[b"ALPH"] else 4
        traits = Traits(lossless=b"VP8L" in kinds)
        yield Frame("image/webp", size, each * width * height, still, traits)
    animation = cache(partial(open_image, data, "WEBP"))  # which allocates its canvas as it opens

    def load(index: int) -> Raster:
        return seek(animation(), index)

    for index in range(count):
        yield Frame("image/webp", size, 17 * width * height, partial(load, index), Traits(count))


def _size(data: bytes) -> Size:
    match data[12:16]:
        case b"VP8X":
            return 1 + int.from_bytes(data[24:27], "little"), 1 + int.from_bytes(
                data[27:30], "little"
            )
        case b"VP8L":
            bits = int.from_bytes(data[21:25], "little")
            return 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return width & 0x3FFF, height & 0x3FFF
    raise ValueError("it holds no picture")
