"""What a file says about its picture, in EXIF, IPTC and XMP, or in an XMP sidecar."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, TypedDict, cast
from xml.etree.ElementTree import fromstring

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

MAX_TEXT = 4_000
MAX_KEYWORDS = 500
MAX_XMP = 4 << 20
DATE = re.compile(r"(\d{4})(?:[-:/]?(\d\d)(?:[-:/]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?)?)?)?")
# What cameras write where nobody wrote a caption.
FILLER = re.compile(r"(\w+ )*digital (still )?camera|sony dsc|default|dcim[\\/].*", re.IGNORECASE)
# Of a field's properties, the later overrules. DateCreated is the one that archivists set.
XMP_DATES = {"CreateDate": "digitized", "DateTimeOriginal": "taken", "DateCreated": "taken"}
XMP_TEXTS = {"Headline": "title", "title": "title", "description": "caption"}
XMP_PLACE = ("Location", "City", "State", "Country")
XMP_SPACES = re.compile(
    r"\{.*(dc/elements/1.1|photoshop/1.0|[et](xif|iff)/1.0|xap/1.0|Core/1.0/xmlns)/\}"
)
IPTC_PLACE = (92, 90, 95, 101)
# Where it has letters and quotes, and Latin-1 has control codes.
WINDOWS_1252 = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}


class Embedded(TypedDict, total=False):
    taken: str  # ISO 8601 in the camera's own time, as exact as the file is
    camera: str
    title: str
    caption: str
    keywords: list[str]
    creator: str
    place: str
    latitude: float
    longitude: float


Found = Iterator[tuple[str, Any]]


def read_embedded(source: Image.Image | bytes) -> Embedded:
    """Of an opened image, or of a RAW file laid out as a TIFF. What is damaged is left out."""
    if isinstance(source, bytes):
        exif = Image.Exif()
        with suppress(Exception):
            exif.load(source)
        return _gather(lambda: _from_exif(exif), lambda: _from_xmp(exif.get(Base.XMLPacket)))
    # Editors keep XMP the most current, so it comes last.
    return _gather(
        lambda: _from_exif(source.getexif()),
        lambda: _from_iptc(source),
        lambda: _from_xmp(source.info.get("xmp") or source.info.get("XML:com.adobe.xmp")),
    )


def read_sidecar(data: bytes) -> Embedded:
    return _gather(lambda: _from_xmp(data), sidecar=True)


def _gather(*sources: Callable[[], Found], sidecar: bool = False) -> Embedded:
    fields: Any = {}
    for source in sources:
        with suppress(Exception):  # the parsers raise errors of every kind
            for name, value in source():
                # XMP may give the day alone where EXIF has the time too.
                coarser = name == "taken" and fields.get(name, "").startswith(value or "")
                if value not in (None, "", []) and not coarser:
                    fields[name] = value
    # The day on which a print was scanned is only a last resort.
    if (digitized := fields.pop("digitized", None)) and not sidecar:
        fields.setdefault("taken", digitized)
    if fields.pop("no_keywords", None) and sidecar:  # which clears those in the file
        fields["keywords"] = []
    return cast(Embedded, fields)


def _from_exif(exif: Image.Exif) -> Found:
    if not exif:
        return
    yield "camera", _camera(exif.get(Base.Make), exif.get(Base.Model))
    yield "creator", _text(exif.get(Base.Artist)) or _windows(exif.get(Base.XPAuthor))
    yield "title", _windows(exif.get(Base.XPTitle))
    caption = _text(exif.get(Base.ImageDescription))
    yield (
        "caption",
        _windows(exif.get(Base.XPComment)) or ("" if FILLER.fullmatch(caption) else caption),
    )
    yield "keywords", _keywords(_windows(exif.get(Base.XPKeywords)).split(";"))
    details = exif.get_ifd(IFD.Exif)
    for name, tag in (("taken", Base.DateTimeOriginal), ("digitized", Base.DateTimeDigitized)):
        yield name, _date(details.get(tag) or exif.get(tag))
    if IFD.GPSInfo in exif and GPS.GPSLongitude in (gps := exif.get_ifd(IFD.GPSInfo)):
        yield from _position(
            (gps[GPS.GPSLatitude], _text(gps.get(GPS.GPSLatitudeRef))),
            (gps[GPS.GPSLongitude], _text(gps.get(GPS.GPSLongitudeRef))),
        )


def _from_iptc(image: Image.Image) -> Found:
    if not (records := IptcImagePlugin.getiptcinfo(image)):  # type: ignore[arg-type]
        return

    def texts(number: int) -> list[str]:
        value = records.get((2, number), [])
        return [_text(each) for each in (value if isinstance(value, list) else [value])]

    yield "title", " ".join(texts(5) or texts(105))
    yield "caption", " ".join(texts(120))
    yield "keywords", _keywords(texts(25))
    yield "creator", ", ".join(texts(80))
    yield (
        "place",
        ", ".join(filter(None, (text for number in IPTC_PLACE for text in texts(number)))),
    )
    yield "taken", _date(" ".join(texts(55) + texts(60)))


def _from_xmp(packet: bytes | str | None) -> Found:
    if not packet or len(packet) > MAX_XMP:
        return
    data = packet.encode() if isinstance(packet, str) else packet
    values: dict[str, list[str]] = {}
    root = fromstring(data.strip(b"\0 \t\r\n"))
    # The top level only: structures below it describe other files, such as a collage's parts.
    for about in root.iterfind(
        ".//{*}RDF/{*}Description" if "RDF" not in root.tag else "{*}Description"
    ):
        items: list[tuple[str, list[Any]]] = [
            (each.tag, [li.text for li in each.iterfind("*/{*}li")] or [each.text])
            for each in about
        ]
        for tag, texts in [(tag, [text]) for tag, text in about.items()] + items:
            if XMP_SPACES.match(tag):
                values[tag.partition("}")[2]] = list(filter(None, map(_text, texts)))
    for name, field in XMP_DATES.items():
        yield field, _date(" ".join(values.get(name, [])))
    for name, field in XMP_TEXTS.items():  # each item is a language
        yield (
            field,
            " / ".join(t for t in dict.fromkeys(values.get(name, [])) if not FILLER.fullmatch(t)),
        )
    yield "keywords", _keywords(values.get("subject", []))
    yield "no_keywords", values.get("subject") == [] or None
    yield "creator", ", ".join(values.get("creator", []))
    yield "place", ", ".join(text for name in XMP_PLACE for text in values.get(name, []))
    yield "camera", _camera(*(" ".join(values.get(name, [])) for name in ("Make", "Model")))
    if texts := [text for name in ("GPSLatitude", "GPSLongitude") for text in values.get(name, [])]:
        yield from _position(*((text[:-1].split(","), text[-1]) for text in texts))


def _text(value: object) -> str:
    """UTF-8 or, as older programs wrote it, Windows-1252. Pillow reads EXIF as Latin-1."""
    if not isinstance(value, str | bytes):
        return ""
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    with suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return " ".join(text.partition("\0")[0][:MAX_TEXT].translate(WINDOWS_1252).split())


def _windows(value: Any) -> str:
    """UTF-16, but some programs write plain text, and a damaged tag may hold any number."""
    with suppress(TypeError, ValueError):
        if isinstance(value, bytes | tuple):
            value = bytes(value).decode("utf-16-le", "ignore")
    return _text(value)


def _keywords(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (text.strip()[:200] for text in texts))))[:MAX_KEYWORDS]


def _camera(make: object, model: object) -> str:
    """Most models begin with their make already."""
    make, model = _text(make), _text(model)
    named = model.casefold().startswith(make.casefold().partition(" ")[0])
    return model if named else f"{make} {model}".strip()


def _date(value: object) -> str | None:
    if not (match := DATE.match(_text(value))):
        return None
    numbers = [int(each) for each in match.groups() if each]
    # Archives write an unknown month or day as 00.
    numbers = next(
        (numbers[:place] for place in (1, 2) if numbers[place : place + 1] == [0]), numbers
    )
    with suppress(ValueError):
        whole = datetime(*numbers, *[1] * (3 - len(numbers))).isoformat()  # type: ignore[arg-type]
        return whole[: {1: 4, 2: 7, 3: 10}.get(len(numbers))]
    return None


def _position(*angles: tuple[Any, str]) -> Found:
    latitude, longitude = (
        round(
            sum(float(part) / 60**n for n, part in enumerate(parts))
            * (-1 if side in ("S", "W") else 1),
            6,
        )
        for parts, side in angles
    )
    # A camera without a fix writes zeros, or zero divided by zero.
    if (latitude or longitude) and abs(latitude) <= 90 and abs(longitude) <= 180:
        yield from (("latitude", latitude), ("longitude", longitude))
