import random
import struct
import tracemalloc

import pytest
from PIL.ExifTags import GPS, Base

from features.image.decode import decode
from features.image.metadata import read_embedded, read_sidecar
from tests.features.image.tagging import tagged, xmp

SOUTH_WEST = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33, 30, 0),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (70, 45, 0),
}


def said(data):
    return decode(data, embedded=True).embedded


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "AVIF", "PNG"])
def test_exif_reads_alike_in_each_format(format):
    tags = {Base.Make: "NIKON CORPORATION", Base.Model: "NIKON D70", Base.Artist: "Zoë".encode()}
    tags |= {
        Base.ImageDescription: "OLYMPUS DIGITAL CAMERA",
        Base.XPKeywords: "chat;猫\0".encode("utf-16-le"),
    }
    assert said(tagged(0, tags, "2008:03:15 09:52:01", SOUTH_WEST, format=format)) == {
        "camera": "NIKON D70",
        "creator": "Zoë",
        "keywords": ["chat", "猫"],
        "taken": "2008-03-15T09:52:01",
        "latitude": -33.5,
        "longitude": -70.75,
    }


def test_xmp_overrules_iptc_but_not_with_a_coarser_or_a_scanners_date():
    iptc = [
        (5, b"old"),
        (120, b"Caf\xe9"),
        (25, "été".encode()),
        (25, b"sea"),
        (90, b"Nice"),
        (101, b"France"),
    ]
    for dates in ({"DateCreated": "1952-06-01"}, {"CreateDate": "2020-01-01T10:00:00Z"}):
        assert said(
            tagged(0, taken="1952:06:01 12:00:00", iptc=iptc, xmp=xmp(title="new", **dates))
        ) == {
            "title": "new",
            "caption": "Café",
            "keywords": ["été", "sea"],
            "place": "Nice, France",
            "taken": "1952-06-01T12:00:00",
        }
    assert said(tagged(0, iptc=[(55, b"19520000")])) == {"taken": "1952"}
    assert said(tagged(0, taken="0000:00:00 00:00:00")) == {}
    assert read_sidecar(xmp(CreateDate="2021-03-04", subject=[])) == {"keywords": []}
    assert read_sidecar(xmp(description=["Boat", "Boot"])) == {"caption": "Boat / Boot"}
    position = xmp(GPSLatitude="48,30.0N", GPSLongitude="2,15,0W")
    assert read_sidecar(position) == {"latitude": 48.5, "longitude": -2.25}


def test_damaged_metadata_never_costs_the_picture():
    data = tagged(0, {Base.Model: "X"}, "2008:03:15 09:52:01", SOUTH_WEST, xmp=xmp(title="kept"))
    start, rng = data.index(b"Exif") + 6, random.Random(0)
    end = start + int.from_bytes(data[start - 8 : start - 6]) - 8
    for _ in range(200):
        damaged = bytearray(data)
        for _ in range(4):
            damaged[rng.randrange(start, end)] = rng.randrange(256)
        assert said(bytes(damaged))["title"] == "kept"
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    assert read_sidecar(f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]><a>&e10;</a>'.encode()) == {}


@pytest.mark.parametrize(
    ("kind", "value", "title"),
    [(2, b"Elm\0", "Elm"), (4, b"\1\0\0\1", None)],
    ids=["text", "number"],
)
def test_a_windows_tag_of_another_type_costs_no_other_field(kind, value, title):
    entry = struct.pack("<HHI", Base.XPTitle, kind, 4 if kind == 2 else 1) + value
    author = struct.pack("<HHI", Base.XPKeywords, 1, 4) + "ok".encode("utf-16-le")
    tracemalloc.start()
    fields = read_embedded(b"II*\0\x08\0\0\0\2\0" + entry + author + bytes(4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fields.get("title"), fields["keywords"], peak < 1 << 22) == (title, ["ok"], True)


def test_old_windows_captions_keep_their_letters():
    caption = "Škoda at the Sacré-Cœur, “1950”"
    assert said(tagged(0, iptc=[(120, caption.encode("cp1252"))]))["caption"] == caption


def test_real_files(shared_data):
    folder = shared_data / "formats/metadata"
    found = {path.stem: said(path.read_bytes()) for path in folder.glob("*.jpg")}
    assert found["DSCN0010"]["latitude"] == pytest.approx(43.4674, abs=1e-4)
    assert found["Canon_40D"] == {"camera": "Canon EOS 40D", "taken": "2008-05-30T15:56:01"}
    assert "Blue Square" in found["BlueSquare"]["keywords"]
