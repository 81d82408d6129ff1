"""Camera RAW: the camera's own preview where it is large enough. Needs the `raw` extra."""

import io
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from features.image.errors import OUT_OF_MEMORY, PassingError, PictureError
from features.image.picture import Traits
from features.image.readers import jpeg
from features.image.readers.frame import MAX_PIXELS, Frame, Raster
from features.image.samples import Samples
from features.image.view import Size, View

_NO_EXTRA = "camera RAW files need Lookalike's `raw` extra (rawpy)"
_UNREADABLE = "the RAW file is damaged, or from a camera that is not supported"
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's flip
_SENSOR = (32803, 34892)  # photometric interpretations: a colour filter array, and linear raw
# The tags of a DNG that say what its values mean: pattern, levels, colour matrices, active area.
_DNG_TAGS = {271, 272, 33421, 33422, *range(50706, 50731), 50778, 50779, 50829}
_TRAITS = Traits(bits=16, raw=True, lossless=True)


def frames(data: bytes, view: View) -> Iterator[Frame]:
    yield _frame(data, view)


def within_tiff(data: bytes, view: View, first: Any) -> Frame | None:
    """Most RAW files are TIFFs whose `first` page is a preview. None for any other TIFF."""
    certain = "DNGVersion" in first.tags or first.photometric in _SENSOR
    if not certain and not ("Make" in first.tags and first.subifds):
        return None
    if not find_spec("rawpy"):
        if certain or first.is_reduced:
            raise PictureError(_NO_EXTRA)
        return None
    import rawpy

    try:
        return _frame(data, view)
    except rawpy.LibRawFileUnsupportedError:
        if certain:
            raise PictureError(_UNREADABLE) from None
        return None


def _frame(data: bytes, view: View) -> Frame:
    if not find_spec("rawpy"):
        raise PictureError(_NO_EXTRA)
    import rawpy

    with _opened(data) as file:
        sizes = file.sizes
        size, orientation = (sizes.width, sizes.height), _ORIENTATIONS[sizes.flip & 7]
        preview = _preview(file, view, orientation)
    if preview and _suffices(preview.size, size, view, orientation):
        memory, loads = preview.memory, [preview.load]
    else:
        half = view.reduction(size, orientation) > 1
        memory = sizes.raw_width * sizes.raw_height * (12 if half else 20)
        # Where LibRaw does not know a new camera's compression, a small preview is all there is.
        loads = [lambda: _developed(data, half), *([preview.load] if preview else [])]

    def load() -> Raster:
        for attempt in loads:
            try:
                raster = attempt()
                return raster._replace(
                    orientation=orientation, size=size, tagged=(*raster.tagged, data)
                )
            except rawpy.LibRawUnsufficientMemoryError as error:
                raise PassingError(OUT_OF_MEMORY) from error
            except (rawpy.LibRawError, OSError, ValueError):
                continue
        raise ValueError("LibRaw cannot unpack its sensor data")

    return Frame("image/x-raw", size, memory, load, _TRAITS, MAX_PIXELS)


def _opened(data: bytes) -> Any:
    import rawpy

    file = rawpy.RawPy()
    file.open_buffer(io.BytesIO(data))
    return file


def _preview(file: Any, view: View, orientation: int) -> Frame | None:
    import rawpy

    with suppress(rawpy.LibRawError, NotImplementedError, OSError):
        found = file.extract_thumb()
        if found.format == rawpy.ThumbFormat.JPEG:
            return jpeg.frame_of(found.data, view, orientation)
        samples = Samples(found.data)
        return Frame("", samples.size, found.data.nbytes, lambda: Raster(samples), _TRAITS)
    return None


def _suffices(preview: Size, sensor: Size, view: View, orientation: int) -> bool:
    """It must have the sensor's shape, or it has black bars, or shows only a part."""
    if abs(preview[0] * sensor[1] / (preview[1] * sensor[0]) - 1) > 0.03:
        return False
    return preview[0] > 0.95 * sensor[0] or view.sides(preview, orientation)[0] >= view.side


def _developed(data: bytes, half: bool) -> Raster:
    import rawpy

    def develop(data: bytes) -> Raster:
        with _opened(data) as file:
            options = {"use_camera_wb": True, "user_flip": 0, "gamma": (2.4, 12.92)}
            return Raster(Samples(file.postprocess(half_size=half, **options)))

    try:
        return develop(data)
    except (rawpy.LibRawDataError, rawpy.LibRawFileUnsupportedError):
        return develop(_uncompressed(data))


def _uncompressed(dng: bytes) -> bytes:
    """LibRaw unpacks neither deflated integers nor JPEG XL, which tifffile does."""
    import tifffile

    first: Any = tifffile.TiffFile(io.BytesIO(dng)).pages.first
    pages = [page for page in (first, *(first.pages or ())) if page.photometric in _SENSOR]
    if not first.is_dng or not pages:
        raise ValueError("it is no DNG")
    tags = {tag.code: tag.astuple() for page in (first, pages[0]) for tag in page.tags}
    kept = [tags[code] for code in _DNG_TAGS & tags.keys()]
    values, result = pages[0].asarray(maxworkers=1), io.BytesIO()
    tifffile.imwrite(
        result,
        values,
        photometric=pages[0].photometric,
        planarconfig="contig" if values.ndim > 2 else None,
        byteorder=first.parent.byteorder,
        extratags=kept,
    )
    return result.getvalue()
