"""JPEG XL, through the libjxl that imagecodecs ships. Its own wrapper gives no size or profile."""

import ctypes
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module

import imagecodecs
import numpy as np

from features.image.metadata import MAX_XMP
from features.image.picture import Traits
from features.image.readers import jpeg
from features.image.readers.frame import Frame, NoMoreFrames, Raster, holding
from features.image.samples import Samples
from features.image.view import View

# The symbols of a module's libraries are found through the module.
libjxl = ctypes.CDLL(import_module("imagecodecs._jpegxl").__file__)
libjxl.JxlDecoderCreate.restype = ctypes.c_void_p
# From jxl/decode.h and jxl/types.h.
_END, _NEEDS_BUFFER, _HEADER, _COLOURS, _PIXELS = 0, 5, 0x40, 0x100, 0x1000
_SAMPLE_TYPES = {"f4": 0, "u1": 2, "u2": 3}
_PROFILE_OF_PIXELS = 1
_STRUCT_BYTES = 512  # more than a JxlBasicInfo or a JxlColorEncoding takes


class _Decoder:
    """One pass through a file. It starts with the header read."""

    def __init__(self, data: bytes) -> None:
        self._data, self._handle = data, ctypes.c_void_p(libjxl.JxlDecoderCreate(None))
        if not self._handle:
            raise MemoryError
        self._call("SubscribeEvents", _HEADER | _COLOURS | _PIXELS)
        self._call("SetUnpremultiplyAlpha", 1)
        self._call("SetInput", data, ctypes.c_size_t(len(data)))
        self._advance(_HEADER)
        self._call("GetBasicInfo", info := ctypes.create_string_buffer(_STRUCT_BYTES))
        width, height, bits, is_float = struct.unpack_from("4x4I", info)
        lossless, _, animated, _, self.colours, extra, alpha = struct.unpack_from("36x7I", info)
        self.size, self.channels, self.planes = (
            (width, height),
            self.colours + bool(alpha),
            3 + extra,
        )
        self.type = "f4" if is_float else "u2" if bits > 8 else "u1"
        # An animation does not say how many frames it has. Lossy files are in the XYB colour space.
        self.traits = Traits(
            1 + animated, bits=bits, lossless=bool(lossless), layers=extra > bool(alpha)
        )

    def read(self, index: int) -> Raster:
        self._advance(_COLOURS)
        if not self.traits.lossless:
            self._ask_for_srgb()
        profile = self._profile() if self.traits.lossless else None
        libjxl.JxlDecoderSkipFrames(self._handle, ctypes.c_size_t(index))
        self._advance(_NEEDS_BUFFER)
        values = np.empty((*self.size[::-1], self.channels), self.type)
        layout = struct.pack("3IN", self.channels, _SAMPLE_TYPES[self.type], 0, 0)
        self._call("SetImageOutBuffer", layout, values.ctypes, ctypes.c_size_t(values.nbytes))
        self._advance(_PIXELS)
        return Raster(Samples(values, developed=True), profile=profile)

    def __del__(self) -> None:
        libjxl.JxlDecoderDestroy(self._handle)

    def _profile(self) -> bytes:
        self._call("GetICCProfileSize", _PROFILE_OF_PIXELS, ctypes.byref(size := ctypes.c_size_t()))
        profile = ctypes.create_string_buffer(size.value)
        self._call("GetColorAsICCProfile", _PROFILE_OF_PIXELS, profile, size)
        return profile.raw

    def _ask_for_srgb(self) -> None:
        srgb = ctypes.create_string_buffer(_STRUCT_BYTES)
        libjxl.JxlColorEncodingSetToSRGB(srgb, self.colours == 1)
        self._call("SetPreferredColorProfile", srgb)

    def _advance(self, event: int) -> None:
        if (status := libjxl.JxlDecoderProcessInput(self._handle)) != event:
            raise NoMoreFrames if status == _END else ValueError()

    def _call(self, name: str, *arguments: object) -> None:
        if getattr(libjxl, f"JxlDecoder{name}")(self._handle, *arguments):
            raise ValueError(f"libjxl's {name} failed")


def frames(data: bytes, view: View) -> Iterator[Frame]:
    header, boxes = _Decoder(data), _boxes(data)
    (width, height), traits = header.size, header.traits
    planes = 8 if traits.frames > 1 else header.planes
    memory = width * height * planes * (5 if traits.lossless or traits.bits > 8 else 4)

    def load(index: int) -> Raster:
        if b"jbrd" in boxes:  # a repacked JPEG, which comes back with its profile and EXIF
            original = imagecodecs.jpegxl_decode_jpeg(data)  # type: ignore[call-arg]
            return jpeg.frame_of(bytes(original), view).load()
        tags = {"exif": bytes(boxes.get(b"Exif", b""))[4:], "xmp": bytes(boxes.get(b"xml ", b""))}
        return _Decoder(data).read(index)._replace(tagged=(holding(tags),))

    if b"jbrd" in boxes:
        traits = traits._replace(lossless=False)
    for index in range(len(data) if traits.frames > 1 else 1):
        yield Frame("image/jxl", header.size, memory, partial(load, index), traits)


def _boxes(data: bytes) -> dict[bytes, memoryview]:
    """The first box of each kind, with the metadata decompressed. A bare stream has none."""
    boxes, at = dict[bytes, memoryview](), 0
    while data[4:8] == b"JXL " and at + 16 <= len(data):
        length, kind, long = struct.unpack_from(">I4sQ", data, at)
        end = at + max(long if length == 1 else length or len(data), 8)
        body, at = memoryview(data)[at + (16 if length == 1 else 8) : end], end
        if kind == b"brob" and (kind := bytes(body[:4])) in {b"Exif", b"xml "} - boxes.keys():
            packed, body = bytes(body[4:]), body[:0]
            with suppress(imagecodecs.BrotliError):
                body = memoryview(imagecodecs.brotli_decode(packed, out=MAX_XMP))
        boxes.setdefault(kind, body)
    return boxes
