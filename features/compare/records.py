"""What a file records besides its pixels, and a copy often lacks."""

import io
import re
from contextlib import suppress

from PIL import ExifTags, Image

from features.image.formats import HEAD_BYTES, format_of
from features.image.metadata import read_embedded

Record = tuple[str, str]

_OPENED = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
_MOMENT = (ExifTags.Base.DateTimeOriginal, ExifTags.Base.SubsecTimeOriginal)
_WORDS = ("title", "caption", "creator", "place")
_VIDEO = re.compile(rb"ftyp(mp4[12]|isom|qt  )")


def read_records(data: bytes) -> set[Record]:
    """The moment of capture, the place, words, and a motion photo's or stereo pair's other part."""
    records: set[Record] = set()
    with suppress(Exception), _open(data) as image:  # damaged metadata records nothing
        if image.format == "MPO":
            records.add(("attachment", "picture"))
        if image.format in ("JPEG", "MPO") and _VIDEO.search(data):
            records.add(("attachment", "video"))
        said = read_embedded(image)
        records |= {("keyword", word) for word in said.get("keywords", [])}
        records |= {(name, str(said.get(name, ""))) for name in _WORDS}
        if "latitude" in said:  # converters round it differently
            records.add(("position", "known"))
        shot = image.getexif().get_ifd(ExifTags.IFD.Exif)
        records |= {(tag.name, str(shot[tag]).strip("\0 ")) for tag in _MOMENT if tag in shot}
    return {record for record in records if record[1]}


def other_moment(first: set[Record], second: set[Record]) -> bool:
    """Whether both say when they were taken, and disagree."""
    one, other = dict(first), dict(second)
    return any(one[t.name] != other[t.name] for t in _MOMENT if t.name in one and t.name in other)


def _open(data: bytes) -> Image.Image:
    if format_of(data[:HEAD_BYTES]) == "HEIC":
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=_OPENED)
