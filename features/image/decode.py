"""The one way from a file's bytes to pixels, for indexing and querying alike."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from features.image import memory
from features.image.errors import OUT_OF_MEMORY, PassingError
from features.image.errors import PictureError as PictureError
from features.image.formats import format_of
from features.image.metadata import read_embedded
from features.image.picture import SQUARE_SIDE as SQUARE_SIDE
from features.image.picture import Picture as Picture
from features.image.readers.frame import MAX_PIXELS as MAX_PIXELS
from features.image.readers.frame import Frame, NoMoreFrames, Raster
from features.image.samples import Samples
from features.image.srgb import backdrop, is_plain, to_eight_bits, to_srgb
from features.image.view import WHOLE, View, turn_of
from features.image.view import Box as Box

# By format: its module in `readers`, which is imported when the first such file comes.
_READERS = {
    "JPEG": "jpeg", "PNG": "png", "WEBP": "webp", "GIF": "plain", "BMP": "plain", "AVIF": "plain",
    "TIFF": "tiff", "HEIC": "heic", "JPEG XL": "jpeg_xl", "JPEG 2000": "jpeg_2000", "PSD": "psd",
    "RAW": "raw",
}  # fmt: skip
_BAND_PIXELS = 1 << 20
_BLANK_LEVELS = 40
# How far into an animation that starts blank its picture is looked for.
_FADE_FRAMES, _FADE_PIXELS = 100, 200_000_000
_NO_MEMORY = re.compile(r"out.of.memory|insufficient memory|bad_alloc|(cannot|failed to) alloc")


def decode(
    data: bytes,
    *,
    side: int = 224,
    crop: Box | None = None,
    max_pixels: int = MAX_PIXELS,
    embedded: bool = False,
) -> Picture:
    """Read a picture, reduced so far that its shorter side is still `side` or more.

    `crop` is left, top, right, bottom, as fractions of the upright picture. Of several frames this
    gives the first, or if that is blank, the one in which the picture has faded in.
    """
    left, top, right, bottom = crop = crop or WHOLE
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise PictureError("a crop needs 0 <= left < right <= 1 and 0 <= top < bottom <= 1")
    pictures = _pictures(data, view := View(side, crop, embedded), max_pixels)
    first = next(pictures)
    if first.traits.frames == 1 or not _is_blank(first):
        return first
    if crop == WHOLE:
        return _faded_in(first, pictures)[1]
    del pictures  # the whole picture decides which frame a crop is taken from
    wholes = _pictures(data, View(side), max_pixels)
    index = _faded_in(whole, wholes)[0] if _is_blank(whole := next(wholes)) else 0
    del wholes
    return next(islice(_pictures(data, view, max_pixels), index, None))


def decode_frames(
    data: bytes, *, side: int = 224, max_pixels: int = MAX_PIXELS
) -> Iterator[Picture]:
    """Every frame or page in order, each decoded when it is asked for."""
    return _pictures(data, View(side), max_pixels)


def _pictures(data: bytes, view: View, max_pixels: int) -> Iterator[Picture]:
    if (name := format_of(data)) is None:
        known = "JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF, HEIC, JPEG XL, JPEG 2000, PSD or RAW"
        raise PictureError(f"the file is not a {known} picture" if data else "the file is empty")
    with _explained(name, 0):
        reader = import_module(f"features.image.readers.{_READERS[name]}")
        frame = None
        for frame in reader.frames(data, view):
            _check_size(frame, max_pixels)
            try:
                yield _admitted(frame, view, name)
            except NoMoreFrames:
                return
        if frame is None:
            raise ValueError("it holds no picture")


def _check_size(frame: Frame, limit: int) -> None:
    if (count := frame.size[0] * frame.size[1]) > min(limit, frame.max_pixels):
        scope = " for this encoding" if frame.max_pixels < min(limit, MAX_PIXELS) else ""
        limit = min(limit, frame.max_pixels)
        raise PictureError(f"the picture has {count:,} pixels; the limit is {limit:,}{scope}")
    if frame.memory > memory.LARGEST:
        need, most = frame.memory >> 20, memory.LARGEST >> 20
        raise PictureError(f"reading the picture would take {need:,} MB; the limit is {most:,} MB")


def _admitted(frame: Frame, view: View, name: str) -> Picture:
    shorter, longer = view.sides(frame.size)
    # The reduced picture is held a few times over while its colours are converted.
    need = frame.memory + 12 * shorter * longer // view.reduction(frame.size) ** 2
    try:
        with memory.admit(need), _explained(name, need):
            return _picture(frame, frame.load(), view)
    except PassingError:
        raise
    except PictureError:
        if need <= memory.SMALL:
            raise
    # Some decoders report a lack of memory as damage, so a large file is only judged on its own.
    with memory.admit(memory.BUDGET), _explained(name, need):
        return _picture(frame, frame.load(), view)


@contextmanager
def _explained(name: str, need: int) -> Iterator[None]:
    """Decoders raise errors of every kind; callers get a `PictureError` of one line."""
    try:
        yield
    except (PictureError, NoMoreFrames):
        raise
    except Image.DecompressionBombError as error:
        raise PictureError(
            f"the picture has too many pixels; the limit is {MAX_PIXELS:,}"
        ) from error
    except Exception as error:
        cause = "" if isinstance(error, UnidentifiedImageError) else " ".join(str(error).split())
        starved = isinstance(error, MemoryError) or _NO_MEMORY.search(cause.lower())
        if starved or not memory.can_allocate(need + memory.SMALL):
            raise PassingError(OUT_OF_MEMORY) from error
        message = f"the {name} file is damaged or uses an unsupported encoding"
        raise PictureError(f"{message}: {cause}" if cause else message) from error


def _picture(frame: Frame, raster: Raster, view: View) -> Picture:
    small = _reduced(raster.pixels, view, raster.orientation)
    alpha, ground = False, "white"
    if small.mode in ("LA", "RGBA"):
        whole = small if view.crop == WHOLE else _reduced(raster.pixels, View(view.side), 1)
        if alpha := whole.getchannel("A").getextrema() != (255, 255):
            ground = backdrop(whole)
    turn = turn_of(raster.orientation)
    if turn.method is not None:
        small = small.transpose(turn.method)
    opacity = np.asarray(small.getchannel("A")) if alpha else None
    small = to_srgb(small, raster.profile, ground)
    size = raster.size or raster.pixels.size
    width, height = size[::-1] if turn.swap else size
    traits = frame.traits._replace(damaged=raster.damaged)
    picture = Picture(np.asarray(small), width, height, frame.media_type, traits, opacity=opacity)
    for source in raster.tagged if view.embedded else ():
        picture.embedded |= read_embedded(source)
    return picture


def _reduced(pixels: Image.Image | Samples, view: View, orientation: int) -> Image.Image:
    left, top, right, bottom = box = view.box(pixels.size, orientation)
    factor = view.reduction(pixels.size, orientation)
    if isinstance(pixels, Image.Image) and is_plain(pixels):
        return pixels if (factor, box) == (1, (0, 0, *pixels.size)) else pixels.reduce(factor, box)
    # Anything else is converted first, a band at a time, so that it is never held twice.
    step = factor * max(_BAND_PIXELS // ((right - left) * factor), 1)
    result = None
    for y in range(top, bottom, step):
        band = to_eight_bits(pixels.crop((left, y, right, min(y + step, bottom))))
        band = band.reduce(factor) if factor > 1 else band
        if step >= bottom - top:
            return band
        result = result or Image.new(band.mode, (band.width, -((top - bottom) // factor)))
        result.paste(band, (0, (y - top) // factor))
    assert result
    return result


def _is_blank(picture: Picture) -> bool:
    return all(np.ptp(channel) < _BLANK_LEVELS for channel in cv2.split(picture.pixels))


def _faded_in(first: Picture, rest: Iterator[Picture]) -> tuple[int, Picture]:
    """The frame at which the contrast stops rising, and its number."""
    best, most, pixels = (0, first), 0.0, 0
    try:
        for index, picture in enumerate(islice(rest, _FADE_FRAMES), 1):
            contrast = 0 if _is_blank(picture) else float(cv2.meanStdDev(picture.square)[1].sum())
            if contrast > 1.01 * most:
                best, most = (index, picture), contrast
            elif most:
                break
            if (pixels := pixels + picture.width * picture.height) > _FADE_PIXELS:
                break
    except PassingError:
        raise
    except PictureError:
        pass  # damage further on is no reason to lose the frames before it
    return best
