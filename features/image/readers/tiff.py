"""TIFF: Pillow reads the everyday kinds, and tifffile the deep and scientific ones."""

import io
import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from features.image.picture import Traits
from features.image.readers import raw
from features.image.readers.frame import Frame, Raster, open_image
from features.image.readers.plain import seek
from features.image.samples import Samples
from features.image.view import View

logging.getLogger("tifffile").disabled = True  # its remarks name no file

_MODES = {
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
}
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG)
_LOSSY = (*_JPEG, COMPRESSION.WEBP, COMPRESSION.JPEG2000, COMPRESSION.JPEGXL)
# Previews and pyramid levels come early. A stack of thousands is not read through to count it.
_PAGES_EXAMINED = 32


def frames(data: bytes, view: View) -> Iterator[Frame]:
    pages: Any = tifffile.TiffFile(io.BytesIO(data)).pages
    if raw_frame := raw.within_tiff(data, view, pages.first):
        yield raw_frame
        return
    indices = [index for index in range(len(pages)) if not _is_auxiliary(pages, index)] or [0]
    image = cache(partial(open_image, data, "TIFF"))

    def load(index: int, page: Any) -> Raster:
        if np.max(page.bitspersample) > 8 or page.sampleformat != 1:
            return _samples(page)._replace(tagged=(data,))
        try:
            return seek(image(), index)
        except (OSError, SyntaxError, ValueError, KeyError):  # such as five bands, or JPEG XL
            image.cache_clear()
        return _samples(page)._replace(tagged=(data,))

    for index in indices:
        page = pages.get(index)
        bits, size = int(np.max(page.bitspersample)), (page.imagewidth, page.imagelength)
        lossless = page.compression not in _LOSSY
        traits = Traits(len(indices), bits=bits, lossless=lossless, layers=_hides_data(page))
        yield Frame("image/tiff", size, _memory(page), partial(load, index, page), traits)


def _hides_data(page: Any) -> bool:
    """Whether it has Photoshop's layers, or bands such as infrared beside the colours."""
    shown = (), (EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)
    return "ImageSourceData" in page.tags or tuple(page.extrasamples) not in shown


def _is_auxiliary(pages: Any, index: int) -> bool:
    if index >= _PAGES_EXAMINED:
        return False
    with suppress(ValueError, IndexError):  # an unreadable page counts, and fails in its turn
        page = pages.get(index)
        return bool(page.is_reduced or page.is_mask)
    return False


def _memory(page: Any) -> int:
    """The array, Pillow's copy of it, and the strip or tile that is being unpacked."""
    itemsize, pixels = page.dtype.itemsize if page.dtype else 4, page.imagewidth * page.imagelength
    memory = int(page.size) * itemsize
    if itemsize == 1:
        turned = page.tags.valueof("Orientation", 1) != 1
        memory = max(memory, pixels * (1 if page.samplesperpixel == 1 else 4)) * (1 + turned)
    elif page.photometric == PHOTOMETRIC.PALETTE:
        memory += 14 * pixels
    if page.compression != COMPRESSION.NONE or not page.is_contiguous:
        memory += 2 * math.prod(page.chunks) * itemsize
    return int(memory)


def _samples(page: Any) -> Raster:
    # Its axes are always: separate samples, depth, rows, columns, interleaved samples.
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 22)[:, 0]
    values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)
    if values.dtype.kind == "c":
        values = np.abs(values)
    kind, extra = page.photometric, page.extrasamples[:1]
    mode = "RGB" if page.compression in _JPEG and kind == PHOTOMETRIC.YCBCR else _MODES.get(kind)
    has_alpha = extra in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if kind == PHOTOMETRIC.PALETTE:
        values = page.colormap.T[values[..., 0]]
    elif mode is None:  # grey, or the bands of a microscope or a satellite
        if values.shape[2] == 2 and not has_alpha:
            values = values[..., [0, 1, 0]]
        values = values[..., : 2 if has_alpha and values.shape[2] == 2 else 3]
    else:
        values = values[..., : (4 if mode == "CMYK" else 3) + has_alpha]
    if kind == PHOTOMETRIC.CIELAB and values.dtype.kind in "iu":  # whose a and b are signed
        values = values.view(f"u{values.itemsize}")
        values[..., 1:3] ^= 1 << 8 * values.itemsize - 1
    profile = page.iccprofile
    samples = Samples(
        values,
        mode,
        inverted=kind == PHOTOMETRIC.MINISWHITE and "PhotometricInterpretation" in page.tags,
        premultiplied=extra == (EXTRASAMPLE.ASSOCALPHA,),
        filler=page.nodata if "GDAL_NODATA" in page.tags else None,
        developed=bool(profile),
    )
    orientation = page.tags.valueof("Orientation", 1)
    return Raster(samples, orientation if isinstance(orientation, int) else 1, profile)
