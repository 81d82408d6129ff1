"""What a file records besides its pixels, and a copy often lacks."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from PIL import Image, ImageSequence
from PIL.ExifTags import IFD, Base

from features.image.formats import format_of
from features.image.metadata import Embedded

Record = tuple[str, str]

_OPENED = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "GIF")
_MOMENT = (Base.DateTimeOriginal, Base.SubsecTimeOriginal)
_MAP_PLACE = (33550, 33922, 34264, 34735)  # GeoTIFF's scale, tie points, transform and projection
_TAGS = (*_MOMENT, *_MAP_PLACE, Base.Copyright, Base.Rating, Base.DocumentName, Base.PageName)
_VIDEO = re.compile(rb"ftyp(mp4[12]|isom|qt  )")
# Stars, colour labels, rights and the names of faces, as attributes or as elements.
_XMP = re.compile(
    rb"(xmp:Rating|xmp:Label|dc:rights|mwg-rs:Name|PersonDisplayName|PersonInImage)"
    rb"(?:=[\"']|>(?:\s*<rdf:[^>]*>)*)([^\"'<]*)"
)
# What programs write about themselves.
_SIGNATURE = re.compile(
    r"(software|date:\w+|xml:com.adobe.xmp|(exif|icc|jpeg|png):\S+|raw profile type \w+)=|"
    r"comment=\W*(creat(or: gd|ed with)|file written by|lavc|(compressed|optimized) by|applemark|"
    r"lead technologies|intel\(r\))",
    re.IGNORECASE,
)
_UNREAD_BOXES = re.compile(rb"\0..(Exif|xml |brob(Exif|xml )|uuid)", re.DOTALL)


def read_records(data: bytes, said: Embedded) -> set[Record]:
    """`said` is what the decoder has read, which it does for more formats than Pillow opens."""
    records = {("keyword", word) for word in said.get("keywords", [])}
    for name, value in said.items():
        if name != "keywords":  # converters round a position differently: 4 places are 10 metres
            records.add((name, f"{value:.4f}" if isinstance(value, float) else str(value)))
    if format_of(data) in ("JPEG XL", "JPEG 2000") and _UNREAD_BOXES.search(data):
        records.add(("unread", _digest(data)))
    with suppress(Exception), _open(data) as image:  # damaged metadata records nothing more
        for source in (_parts, _notes, _tags, _timing):
            with suppress(Exception):
                records.update(source(image, data))
    return {record for record in records if record[1]}


def other_moment(first: set[Record], second: set[Record]) -> bool:
    """Whether both say when they were taken, and disagree."""
    one, other = dict(first), dict(second)
    return any(one[t.name] != other[t.name] for t in _MOMENT if t.name in one and t.name in other)


def _parts(image: Any, data: bytes) -> Iterator[Record]:
    """A motion photo's video, and a stereo pair's other half or an HDR gain map."""
    if image.format in ("JPEG", "MPO", "HEIF") and (video := _VIDEO.search(data, 64)):
        yield "video", _digest(data[video.start() :])
    if image.format == "MPO":
        image.seek(1)
        yield "picture", _digest(data[image.offset :])
        image.seek(0)
    if image.format == "HEIF" and (image.info.get("depth_images") or image.info.get("aux")):
        yield "picture", _digest(data)


def _notes(image: Any, data: bytes) -> Iterator[Record]:
    comment = image.info.get("comment", b"")
    texts = {"comment": comment.decode("latin-1") if isinstance(comment, bytes) else comment}
    for name, text in (texts | getattr(image, "text", {})).items():
        if not _SIGNATURE.match(f"{name}={text}"):
            yield "note", text.strip("\0 \n")
    packet = image.info.get("xmp") or b""
    for name, value in _XMP.findall(packet.encode() if isinstance(packet, str) else packet):
        if value != b"0":  # no stars
            yield name.decode(), value.decode("latin-1").strip()


def _tags(image: Any, data: bytes) -> Iterator[Record]:
    exif = image.getexif()
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    for tag in _TAGS:
        yield getattr(tag, "name", str(tag)), str(tags.get(tag) or "").strip("\0 ")
    comment = tags.get(Base.UserComment, b"")  # whose first bytes name its encoding
    text = comment[8:].decode("latin-1") if isinstance(comment, bytes) else comment
    yield "note", text.replace("\0", "").strip()


def _timing(image: Any, data: bytes) -> Iterator[Record]:
    if image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False):
        frames = ((each.load(), each.info["duration"])[1] for each in ImageSequence.Iterator(image))
        yield "timing", " ".join(str(round(each / 10)) for each in frames)  # as fine as a GIF's


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _open(data: bytes) -> Image.Image:
    if format_of(data) == "HEIC":
        from pillow_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=_OPENED)
