"""PNG at any depth, read as browsers do when its end is missing or its metadata is at fault."""

import logging
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain

from PIL import Image, PngImagePlugin

from features.image.picture import Traits
from features.image.readers.frame import (
    NEARLY_WHOLE,
    Frame,
    Raster,
    held_bytes,
    holding,
    open_image,
    orientation_of,
    raster_of,
)
from features.image.readers.plain import seek
from features.image.samples import Samples
from features.image.view import View

# Photoshop's history in XMP, and printers' profiles, outgrow Pillow's 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = 8 << 20
PngImagePlugin.MAX_TEXT_MEMORY = 16 << 20

logging.getLogger("imagecodecs").disabled = True  # its remarks name no file

_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
# The passes of an interlaced file: first column, first row, and the steps across and down.
_ADAM7 = (
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
)
_PIECE = 1 << 14


def frames(data: bytes, view: View) -> Iterator[Frame]:
    width, height, bits, colour = struct.unpack_from(">IIBB", data, 16)
    try:
        image = open_image(data, "PNG")
    except (OSError, ValueError):
        image = None
    if image and image.size != (width, height):
        raise ValueError("its header is out of place")
    count, pixels = getattr(image, "n_frames", 1), width * height
    memory = pixels * 14 if count > 1 else held_bytes(image) if image else pixels * 6
    if deep_colour := bits == 16 and colour != 0 and count == 1:
        memory = pixels * 8
    read = _deep_colour if deep_colour else lambda _, image: raster_of(image)
    unread = [image] if image else []

    def load() -> Raster:
        try:
            if unread:
                return read(data, unread.pop() if count == 1 else unread[0])
        except (OSError, ValueError, SyntaxError, RuntimeError):
            pass
        mended, damaged = _mended(data)
        return read(mended, open_image(mended, "PNG"))._replace(damaged=damaged)

    traits = Traits(count, bits=8 if colour == 3 else bits, lossless=True)
    frame = Frame("image/png", (width, height), memory, load, traits)
    if count == 1:
        del image  # so that a failed attempt's pixels are freed before the next
    yield frame
    for index in range(1, count):
        yield frame._replace(load=partial(seek, unread[0], index))


def _deep_colour(data: bytes, image: Image.Image) -> Raster:
    """Pillow would keep only the high byte, in which a 12-bit picture is nearly black."""
    import imagecodecs

    profile = image.info.get("icc_profile")
    samples = Samples(imagecodecs.png_decode(data), developed=bool(profile))
    # Asked for its EXIF, the PNG itself would be decoded again.
    exif = next((bytes(body) for kind, body in _chunks(data) if kind == b"eXIf"), None)
    tags = holding(image.info | ({"exif": exif} if exif else {}))
    return Raster(samples, orientation_of(tags), profile, tagged=(tags,))


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at, whole = 8, memoryview(data)
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if kind == b"IEND" or not kind.isalpha():
            return
        yield kind, whole[at + 8 : at + 8 + length]
        at += length + 12


def _chunk(kind: bytes, body: bytes | memoryview) -> bytes:
    return (
        struct.pack(">I4s", len(body), kind) + body + zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)
    )


def _mended(data: bytes) -> tuple[bytes, bool]:
    """A sound file with only what the first frame needs, and whether rows had to be made up."""
    width, height, bits, colour, interlaced = struct.unpack_from(">IIBBxxB", data, 16)
    if _chunk(b"IHDR", data[16:29]) != data[8:33]:
        raise ValueError("its header is corrupt")

    def row_bytes(pixels: int) -> int:
        return 1 + -(-pixels * bits * _CHANNELS[colour] // 8) if pixels else 0

    missing = total = sum(
        row_bytes(len(range(x, width, across))) * len(range(y, height, down))
        for x, y, across, down in (_ADAM7 if interlaced else [(0, 0, 1, 1)])
    )
    deflate, packed = zlib.compressobj(1), []
    for rows in _inflated(data):
        packed.append(deflate.compress(rows[:missing]))
        if not (missing := max(missing - len(rows), 0)):
            break
    if (shown := 1 - missing / total) < NEARLY_WHOLE:
        raise ValueError(f"it breaks off after {shown:.0%} of the picture")
    count, rest = divmod(missing, row_bytes(width))
    as_above = b"\x02".ljust(row_bytes(width), b"\0")
    packed += map(deflate.compress, chain([bytes(rest)], [as_above] * count))
    kept = {
        kind: body
        for kind, body in _chunks(data)
        if kind in (b"PLTE", b"tRNS", b"eXIf") or (kind == b"iCCP" and _is_sound_profile(body))
    }
    chunks: list[tuple[bytes, bytes | memoryview]] = [
        *kept.items(),
        (b"IDAT", b"".join([*packed, deflate.flush()])),
        (b"IEND", b""),
    ]
    return data[:33] + b"".join(_chunk(*each) for each in chunks), missing > 0


def _inflated(data: bytes) -> Iterator[bytes]:
    """The filtered rows, as far as they can be unpacked. The checksum is not looked at."""
    stream = b"".join(body for kind, body in _chunks(data) if kind == b"IDAT")
    inflate = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        for at in range(2, len(stream), _PIECE):
            yield inflate.decompress(stream[at : at + _PIECE])
            if inflate.eof:
                return
    except zlib.error:
        return


def _is_sound_profile(body: memoryview) -> bool:
    packed, inflate = bytes(body).partition(b"\0\0")[2], zlib.decompressobj()
    try:
        inflate.decompress(packed, PngImagePlugin.MAX_TEXT_CHUNK)
    except zlib.error:
        return False
    return inflate.eof
