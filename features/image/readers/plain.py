"""GIF, BMP and AVIF, which Pillow reads with no help."""

from collections.abc import Iterator
from functools import partial

from PIL import Image

from features.image.formats import format_of
from features.image.picture import Traits
from features.image.readers.frame import Frame, Raster, held_bytes, open_image, raster_of
from features.image.view import View


def frames(data: bytes, view: View) -> Iterator[Frame]:
    name = str(format_of(data))
    image = open_image(data, name)
    try:
        count = getattr(image, "n_frames", 1)
    except MemoryError:
        raise
    except Exception:  # a GIF that breaks off among its later frames
        count, image = 2, open_image(data, name)
    pixels, bits, memory = image.width * image.height, 8, 2 * held_bytes(image)
    if name == "AVIF":
        bits, memory = _avif_bits(data), 15 * pixels
    elif count > 1:
        memory = 14 * pixels  # later frames are composed in full colour, over the one before
    traits = Traits(count, bits=1 if image.mode == "1" else bits, lossless=name == "BMP")
    for index in range(count):
        yield Frame(
            f"image/{name.lower()}", image.size, memory, partial(seek, image, index), traits
        )


def seek(image: Image.Image, index: int) -> Raster:
    image.seek(index)
    return raster_of(image)


def _avif_bits(data: bytes) -> int:
    at = data.find(b"av1C", 0, 1 << 16)
    flags = data[at + 6] if at >= 0 else 0
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8
