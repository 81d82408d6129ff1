"""What a reader hands over: first what the header says, and then, once admitted, the pixels."""

import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from features.image.picture import Traits
from features.image.samples import Samples
from features.image.view import Size

MAX_PIXELS = 260_000_000
# For the encodings that are held whole in memory, at several bytes a pixel.
MAX_UNREDUCED_PIXELS = 110_000_000
# A file that is cut short is read if this share of its picture is there.
NEARLY_WHOLE = 0.75

# Pillow's own guard would refuse 200-megapixel phone photos; `decode` checks the size instead.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Its remarks on odd metadata name no file, and whatever matters becomes a PictureError.
warnings.filterwarnings("ignore", module=r"PIL\.")


class NoMoreFrames(Exception):
    """From `load`, in a format whose header does not say how many there are."""


class Raster(NamedTuple):
    pixels: Image.Image | Samples
    orientation: int = 1  # as in EXIF
    profile: bytes | None = None
    size: Size | None = None  # the original's, as stored, if `pixels` may have another
    damaged: bool = False
    tagged: tuple[Image.Image | bytes, ...] = ()  # what holds its metadata, the most trusted last


class Frame(NamedTuple):
    media_type: str
    size: Size
    memory: int  # bytes that `load` takes at its peak
    load: Callable[[], Raster]
    traits: Traits
    max_pixels: int = MAX_UNREDUCED_PIXELS


def open_image(data: bytes, format: str) -> Image.Image:
    # Naming the format keeps out Pillow's other readers, some of which start programs.
    return Image.open(io.BytesIO(data), formats=[format])


def raster_of(image: Image.Image) -> Raster:
    image.load()  # first, as TIFF turns itself upright here and PNG may hold its EXIF last
    profile = image.info.get("icc_profile")
    if not image.mode.startswith(("I", "F")):
        return Raster(image, orientation_of(image), profile, tagged=(image,))
    values = np.asarray(image)  # Pillow's own conversion would clip at 255
    if (key := image.info.get("transparency")) is not None:
        values = np.dstack([values, values != key])
    return Raster(
        Samples(values, developed=bool(profile)), orientation_of(image), profile, tagged=(image,)
    )


def holding(info: dict[Any, Any]) -> Image.Image:
    """An image without pixels, through which Pillow reads another decoder's EXIF and XMP."""
    image = Image.Image()
    image.info = info
    return image


def orientation_of(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except MemoryError:
        raise
    except Exception:  # damaged metadata is no reason to lose the picture
        return 1


def held_bytes(image: Image.Image) -> int:
    """What Pillow takes to hold the image, and `raster_of` to copy it if it is deep."""
    each = 1 if image.mode in ("1", "L", "P") else 6 if image.mode.startswith("I;16") else 4
    return image.width * image.height * (12 if image.mode in ("I", "F") else each)
