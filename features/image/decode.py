"""The one way from a file's bytes to pixels, for indexing and querying alike."""

import io
import math
import re
import warnings
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from features.image.errors import PictureError as PictureError
from features.image.resize import resize
from features.image.srgb import to_eight_bits, to_srgb

Box = tuple[float, float, float, float]

SQUARE_SIDE = 128
MAX_PIXELS = 260_000_000
# Only baseline JPEG shrinks while it is decoded; anything else is held whole in memory.
MAX_UNREDUCED_PIXELS = 110_000_000
# A small crop of a huge JPEG is decoded no finer than this.
_MAX_DRAFT_PIXELS = 64_000_000
# A strip longer than this many times `side` is reduced even if that leaves it narrower than `side`.
_MAX_ASPECT = 8

_MAGIC = {
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "PNG": re.compile(rb"\x89PNG"),
    "WEBP": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "GIF": re.compile(rb"GIF8[79]a"),
    "BMP": re.compile(rb"BM.{13}\0\0\0", re.DOTALL),
    "TIFF": re.compile(rb"II[*+]\0|MM\0[*+]"),
}
_AVIF_BRANDS = {b"avif", b"avis"}
_HEIC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}

# By EXIF orientation: what sets a picture upright, and the same as (swap axes, flip x, flip y).
_TURNS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, True, False),
    3: (Image.Transpose.ROTATE_180, False, True, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, False, True),
    5: (Image.Transpose.TRANSPOSE, True, False, False),
    6: (Image.Transpose.ROTATE_270, True, True, False),
    7: (Image.Transpose.TRANSVERSE, True, True, True),
    8: (Image.Transpose.ROTATE_90, True, False, True),
}

# Pillow's own guard would refuse 200-megapixel phone photos; `_check_size` stands in for it.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Its remarks on odd metadata name no file, and whatever matters becomes a PictureError.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(eq=False)
class Picture:
    pixels: NDArray[np.uint8]  # (h, w, 3): upright, sRGB, reduced
    width: int  # of the upright original
    height: int
    media_type: str
    square: NDArray[np.uint8] = field(init=False)  # the pixels at the descriptors' working size

    def __post_init__(self) -> None:
        self.square = resize(self.pixels, SQUARE_SIDE, SQUARE_SIDE)


def decode(
    data: bytes, *, side: int = 224, crop: Box | None = None, max_pixels: int = MAX_PIXELS
) -> Picture:
    """Read a picture's first frame, reduced so far that its shorter side is still `side` or more.

    `crop` is left, top, right, bottom, as fractions of the upright picture.
    """
    left, top, right, bottom = crop = crop or (0, 0, 1, 1)
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise PictureError("a crop needs 0 <= left < right <= 1 and 0 <= top < bottom <= 1")
    name = _format(data)
    if name is None:
        known = "JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC"
        raise PictureError(f"the file is not a {known} picture" if data else "the file is empty")
    try:
        with _open(data, name) as image:
            _check_size(image, max_pixels)
            return _read(image, side, crop)
    except PictureError:
        raise
    except Image.DecompressionBombError as error:
        limit = min(max_pixels, 2 * MAX_PIXELS)
        raise PictureError(f"the picture has too many pixels; the limit is {limit:,}") from error
    except Exception as error:  # decoders raise errors of every kind on damaged input
        cause = "" if isinstance(error, UnidentifiedImageError) else " ".join(str(error).split())
        message = f"the {name} file is damaged or uses an unsupported encoding"
        raise PictureError(f"{message}: {cause}" if cause else message) from error


def is_picture(head: bytes) -> bool:
    """Whether a file's first 32 bytes announce a format that `decode` knows."""
    return _format(head) is not None


def _format(data: bytes) -> str | None:
    if data[4:8] == b"ftyp":  # the container of AVIF, HEIC and most videos: its brands tell which
        brands = {data[at : at + 4] for at in range(8, min(int.from_bytes(data[:4]), 32), 4)}
        return "AVIF" if brands & _AVIF_BRANDS else "HEIC" if brands & _HEIC_BRANDS else None
    return next((name for name, magic in _MAGIC.items() if magic.match(data)), None)


def _open(data: bytes, name: str) -> Image.Image:
    if name == "HEIC":
        return _open_heic(data)
    if name == "JPEG" and not data.endswith(b"\xff\xd9"):
        data += bytes(16)  # the decoder reads ahead, so a file that lacks only its end would fail
    # Naming the format keeps out Pillow's other readers, some of which start programs.
    return Image.open(io.BytesIO(data), formats=[name])


def _open_heic(data: bytes) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise PictureError("HEIC pictures need Lookalike's `heic` extra (pillow-heif)") from None
    return HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]


def _is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def _check_size(image: Image.Image, limit: int) -> None:
    scope = ""
    reducible = _is_jpeg(image) and not image.info.get("progressive")
    if not reducible and limit > MAX_UNREDUCED_PIXELS:
        limit, scope = MAX_UNREDUCED_PIXELS, " for anything but baseline JPEG"
    if (count := image.width * image.height) > limit:
        raise PictureError(f"the picture has {count:,} pixels; the limit is {limit:,}{scope}")


def _read(image: Image.Image, side: int, crop: Box) -> Picture:
    jpeg = _is_jpeg(image)
    if not jpeg:
        image.load()  # first, as TIFF turns itself upright here and PNG may hold its EXIF last
    turn, swap, flip_x, flip_y = _TURNS.get(_orientation(image), (None, False, False, False))
    width, height = image.size[::-1] if swap else image.size

    left, top, right, bottom = crop
    across = (1 - right, 1 - left) if flip_x else (left, right)
    down = (1 - bottom, 1 - top) if flip_y else (top, bottom)
    if swap:
        across, down = down, across
    if jpeg:  # HEIC has a draft too, but it is the embedded preview, whose texture differs
        least = math.ceil(math.sqrt(image.width * image.height / _MAX_DRAFT_PIXELS))
        scale = max(
            _reduction(_pixel_box(image, across, down), side), 1 << (least - 1).bit_length()
        )
        image.draft(None, (max(image.width // scale, 1), max(image.height // scale, 1)))

    box = _pixel_box(image, across, down)
    small = to_eight_bits(image)
    if (factor := _reduction(box, side)) > 1 or box != (0, 0, *image.size):
        small = small.reduce(factor, box)
    small = to_srgb(small, image.info.get("icc_profile"))
    if turn is not None:
        small = small.transpose(turn)
    media_type = "image/jpeg" if jpeg else f"image/{image.format}".lower()
    return Picture(np.asarray(small), width, height, media_type)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # damaged metadata is no reason to lose the picture
        return 1


def _pixel_box(
    image: Image.Image, across: tuple[float, float], down: tuple[float, float]
) -> tuple[int, int, int, int]:
    """The pixels between two pairs of fractions: always at least one."""
    left = min(round(across[0] * image.width), image.width - 1)
    top = min(round(down[0] * image.height), image.height - 1)
    right = max(round(across[1] * image.width), left + 1)
    return left, top, right, max(round(down[1] * image.height), top + 1)


def _reduction(box: tuple[int, int, int, int], side: int) -> int:
    shorter, longer = sorted((box[2] - box[0], box[3] - box[1]))
    return max(shorter // side, longer // (side * _MAX_ASPECT), 1)
