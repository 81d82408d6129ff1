"""JPEG XL. imagecodecs tells nothing before it decodes, so the header is read here."""

import struct
from collections.abc import Iterator
from functools import partial

import imagecodecs
import numpy as np

from features.image.picture import Traits
from features.image.readers import jpeg
from features.image.readers.frame import Frame, NoMoreFrames, Raster
from features.image.samples import Samples
from features.image.view import Size, View

_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}


def frames(data: bytes, view: View) -> Iterator[Frame]:
    boxes = {} if data.startswith(b"\xff\x0a") else _boxes(data)
    header = _Bits((boxes.get(b"jxlc") or boxes.get(b"jxlp", b"")[4:] or data[:256])[2:])
    width, height = size = _size(header)
    traits, channels = _metadata(header)
    memory = width * height * channels * (5 if traits.lossless or traits.bits > 8 else 4)

    def load(index: int) -> Raster:
        if b"jbrd" in boxes:  # a repacked JPEG, which comes back with its profile and EXIF
            original = imagecodecs.jpegxl_decode_jpeg(data)  # type: ignore[call-arg]
            return jpeg.frame_of(bytes(original), view).load()
        values = imagecodecs.jpegxl_decode(data, 0, numthreads=1)
        if index:  # past the last frame the decoder raises nothing, and writes nothing
            values[0] = mark = np.random.default_rng(0).integers(0, 256, values.shape[1:])
            imagecodecs.jpegxl_decode(data, index, numthreads=1, out=values)
            if np.array_equal(values[0], mark):
                raise NoMoreFrames
        return Raster(Samples(values, developed=True))

    if b"jbrd" in boxes:
        traits = traits._replace(lossless=False)
    for index in range(len(data) if traits.frames > 1 else 1):
        yield Frame("image/jxl", size, memory, partial(load, index), traits)


def _boxes(data: bytes) -> dict[bytes, bytes]:
    """The start of the first box of each kind."""
    boxes, at = dict[bytes, bytes](), 0
    while at + 16 <= len(data):
        length, kind, long = struct.unpack_from(">I4sQ", data, at)
        body = at + (16 if length == 1 else 8)
        boxes.setdefault(kind, data[body : body + 256])
        at += max(long if length == 1 else length or len(data), 8)
    return boxes


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, bits: int) -> int:
        self._rest, value = divmod(self._rest, 1 << bits)
        return value

    def choose(self, *forms: tuple[int, int]) -> int:
        """The standard's U32: two bits select an offset and a number of bits."""
        offset, bits = forms[self.take(2)]
        return offset + self.take(bits)


def _size(header: _Bits) -> Size:
    small = header.take(1)

    def side() -> int:
        return 8 + 8 * header.take(5) if small else header.choose((1, 9), (1, 13), (1, 18), (1, 30))

    height, ratio = side(), _RATIOS.get(header.take(3))
    return height * ratio[0] // ratio[1] if ratio else side(), height


def _metadata(header: _Bits) -> tuple[Traits, int]:
    """Also the number of channels. An animation does not say how many frames it has: 2 or more."""
    if header.take(1):
        return Traits(), 3
    if header.take(1):
        header.take(3)  # the orientation, which the decoder applies
        if header.take(1):
            _size(header)  # at which to show it
        if header.take(1):
            return Traits(), 4  # a preview comes next, which encoders seldom write
        if header.take(1):
            return Traits(frames=2), 8
    if header.take(1):
        bits = header.choose((32, 0), (16, 0), (24, 0), (1, 6))
        header.take(4)
    else:
        bits = header.choose((8, 0), (10, 0), (12, 0), (1, 6))
    header.take(1)
    extra = header.choose((0, 0), (1, 0), (2, 4), (1, 12))
    # Lossy files are in the XYB colour space. The flag is behind the extra channels' settings.
    reached = all(header.take(1) for _ in range(extra))
    return Traits(bits=bits, lossless=reached and not header.take(1)), 3 + extra
