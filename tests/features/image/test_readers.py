"""Files that cameras, editors and instruments write, each drawn here."""

import io
import struct
import sys
from itertools import islice

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageDraw, PngImagePlugin
from skimage.data import coffee

from features.image.decode import PictureError, decode, decode_frames
from features.image.formats import decoders, skipped_kind
from features.image.thumbnail import preview, thumbnail
from tests.features.drawing import difference, encoded, flat, quarters

PHOTO = np.asarray(Image.fromarray(coffee()).reduce(2))


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def dng(scene, shown, orientation=1, preview=None, **options):
    mosaic = scene[..., 1].astype("u2") * 257
    for y, x, channel in ((0, 0, 0), (1, 1, 2)):
        mosaic[y::2, x::2] = scene[y::2, x::2, channel].astype("u2") * 257
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        tags = [(50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Box"), (274, "H", 1, orientation)]
        packed = {"compression": preview, "rowsperstrip": len(shown)}
        writer.write(shown, subfiletype=1, subifds=1, extratags=tags, metadata=None, **packed)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        writer.write(mosaic, photometric="cfa", extratags=pattern, metadata=None, **options)
    return file.getvalue()


def psd(planes, mode=3, version=1, packed=False):
    channels, height, width = planes.shape
    head = struct.pack(">H6xHIIHH", version, channels, height, width, 8 * planes.itemsize, mode)
    rows = [row.tobytes() for row in planes.reshape(-1, width)]
    if packed:
        rows = [imagecodecs.packbits_encode(row) for row in rows]
        rows = [len(row).to_bytes(2 * version) for row in rows] + rows
    return b"8BPS" + head + bytes(8 + 4 * version) + int(packed).to_bytes(2) + b"".join(rows)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1), (8, 1)])
def test_a_raw_is_developed_only_if_its_preview_is_too_small(compression, orientation, turns):
    data = dng(
        quarters(600, 400), np.full((100, 150, 3), 77, "u1"), orientation, compression=compression
    )
    upright = np.rot90(quarters(600, 400), turns)
    quick, developed = decode(data, side=100), decode(data)
    for each in (quick, developed):
        assert (each.height, each.width, each.traits.raw) == (*upright.shape[:2], True)
    assert (quick.pixels == 77).all()
    assert likeness(developed.pixels, upright) > 0.9


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1)])
def test_a_raw_shows_its_jpeg_preview_upright(orientation, turns):
    shown = np.ascontiguousarray(quarters(600, 400)[:, ::-1])
    data = dng(quarters(1200, 800), shown, orientation, preview="jpeg")
    picture = decode(data)
    assert sorted((picture.width, picture.height)) == [800, 1200]
    assert likeness(picture.pixels, np.rot90(shown, turns)) > 0.9


def test_a_raw_without_its_extra_is_never_taken_for_its_preview(monkeypatch):
    data, before = dng(quarters(), quarters(24, 16)), decoders()
    assert skipped_kind(b"a.DNG", data[:32]) is None
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert skipped_kind(b"a.DNG", data[:32]) == "RAW: needs the raw extra"
    assert decoders() != before
    with pytest.raises(PictureError, match="`raw` extra"):
        decode(data)


PLANES, INK = np.moveaxis(PHOTO, 2, 0), np.asarray(Image.fromarray(PHOTO).convert("CMYK"))
LAB = np.dstack(Image.fromarray(PHOTO).convert("LAB").split())
DEEP = PHOTO.astype("u2") * 257
# imagecodecs marks any deep JPEG XL as linear light.
LINEAR = (
    np.where(PHOTO > 10, ((PHOTO / 255 + 0.055) / 1.055) ** 2.4, PHOTO / 3295) * 65535
).astype("u2")
FILES = {
    "jxl": lambda: imagecodecs.jpegxl_encode(PHOTO, level=95, effort=1),
    "deep jxl": lambda: imagecodecs.jpegxl_encode(
        LINEAR, lossless=True, effort=1, usecontainer=True
    ),
    "repacked jxl": lambda: imagecodecs.jpegxl_encode_jpeg(encoded(PHOTO, "JPEG", quality=95)),
    "jp2": lambda: encoded(PHOTO, "JPEG2000"),
    "j2k": lambda: encoded(PHOTO, "JPEG2000", no_jp2=True),
    "psd": lambda: psd(PLANES, packed=True),
    "psd with a selection": lambda: psd(np.concatenate([PLANES, 0 * PLANES[:1]]), packed=True),
    "deep psb": lambda: psd(np.moveaxis(DEEP, 2, 0).astype(">u2"), version=2, packed=True),
    "cmyk psd": lambda: psd(255 - np.moveaxis(INK, 2, 0), mode=4),
    "lab psd": lambda: psd(np.moveaxis(LAB, 2, 0), mode=9),
    "12-bit png": lambda: imagecodecs.png_encode(DEEP >> 4),
    "12-bit planar": lambda: tiff(
        np.moveaxis(DEEP >> 4, 2, 0), photometric="rgb", planarconfig="separate", compression="lzw"
    ),
    "doubles": lambda: tiff(PHOTO / 255, photometric="rgb"),
    "12-bit cmyk": lambda: tiff(INK.astype("u2") * 16, photometric="separated"),
    "16-bit lab": lambda: tiff(
        (LAB ^ np.uint8([0, 128, 128])).astype("u2") << 8, photometric="cielab"
    ),
    "five bands": lambda: tiff(
        np.dstack([PHOTO, PHOTO[..., :2]]), photometric="minisblack", planarconfig="contig"
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_encoding_shows_the_same_picture(name):
    picture = decode(FILES[name]())
    assert (picture.width, picture.height) == (300, 200)
    assert difference(picture.pixels, PHOTO) < 4


@pytest.mark.parametrize("name", ["jxl", "deep jxl", "jp2", "psd"])
def test_the_size_is_known_from_the_header(name):
    with pytest.raises(PictureError, match="60,000 pixels"):
        decode(FILES[name](), max_pixels=1000)


@pytest.mark.parametrize("name", FILES)
def test_half_a_file_is_refused(name):
    data = FILES[name]()
    with pytest.raises(PictureError, match="damaged"):
        decode(data[: len(data) // 2])


def test_jpeg_2000_of_an_odd_size_is_decoded_reduced():
    picture = decode(encoded(PHOTO[:197, :297], "JPEG2000"), side=48)
    assert (picture.width, picture.height, picture.pixels.shape) == (297, 197, (50, 75, 3))
    assert likeness(picture.square, decode(encoded(PHOTO[:197, :297])).square) > 0.95


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    ("dtype", "offset", "odd"),
    [
        ("u2", 100, 65535),
        ("u2", 30000, 0),
        ("i2", -300, -32768),
        ("f4", 0, -3e38),
        ("f4", 9, np.nan),
    ],
)
@pytest.mark.parametrize("where", [np.s_[7, 7], np.s_[:8, :8], np.s_[:120]])
def test_outliers_and_filler_do_not_set_the_scale(colour, dtype, offset, odd, where):
    shown = PHOTO if colour else PHOTO[..., 1]
    values = (shown * 3.0 + offset).astype(dtype)
    values[where] = odd
    pixels = decode(tiff(values)).pixels[120:]
    assert pixels.std() > 0.7 * shown[120:].std()
    assert likeness(pixels if colour else pixels[..., 0], shown[120:]) > 0.98


def test_a_few_bright_cells_are_content_and_the_noise_around_them_stays_dark():
    values = np.random.default_rng(0).normal(200, 10, (256, 256))
    values += 9000 * np.exp(-((np.indices((256, 256)) - 99) ** 2).sum(0) / 18)
    pixels = decode(tiff(values.astype("u2"))).pixels
    assert pixels[99, 99, 0] > 128
    assert np.median(pixels) < 10


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {})]
)
def test_a_nearly_whole_file_is_read_and_known_as_damaged(format, options):
    data = encoded(PHOTO, format, **options)
    whole, short = decode(data), decode(data[: len(data) * 19 // 20])
    assert (whole.traits.damaged, short.traits.damaged) == (False, True)
    assert difference(short.pixels[:170], whole.pixels[:170]) < 2


def test_a_trailer_in_place_of_the_end_mark_is_no_damage():
    data = encoded(PHOTO, "JPEG")
    picture = decode(data[:-2] + bytes(20) + b"\xff\x31 a phone's own data SEFT")
    assert np.array_equal(picture.pixels, decode(data).pixels)
    assert not picture.traits.damaged


@pytest.mark.parametrize("megabytes", [2, 20])
def test_a_png_may_hold_any_amount_of_text(megabytes):
    (text := PngImagePlugin.PngInfo()).add_text("history", "x" * (megabytes << 20), zip=True)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    picture = decode(encoded(PHOTO, pnginfo=text, icc_profile=profile))
    assert np.array_equal(picture.pixels, PHOTO)
    assert not picture.traits.damaged


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("ink", "rim", "ground"), [("white", None, 48), ("white", "black", 255), ("red", None, 255)]
)
def test_only_what_would_vanish_on_white_gets_a_dark_ground(format, ink, rim, ground):
    logo = Image.new("RGBA", (99, 99))
    ImageDraw.Draw(logo).ellipse((20, 20, 80, 80), ink, rim, 3)
    data = encoded(logo, format, lossless=True)
    for crop in (None, (0, 0, 0.1, 0.1)):
        assert (decode(data, crop=crop).pixels[0, 0] == ground).all()


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_an_animation_is_known_by_the_picture_that_fades_in(format):
    first, *rest = (Image.fromarray((PHOTO * (n / 4)).astype("u1")) for n in (0, 1, 2, 4, 1))
    data = encoded(first, format, save_all=True, append_images=rest)
    assert difference(decode(data).pixels, PHOTO) < 6
    assert difference(decode(data, crop=(0, 0, 1, 0.5)).pixels, PHOTO[:100]) < 6
    assert decode(data).traits.frames == len(list(decode_frames(data))) == 5


def test_every_frame_of_a_jpeg_xl_is_read():
    data = imagecodecs.jpegxl_encode(np.stack([flat(n, 16) for n in (9, 99, 199)]), lossless=True)
    assert [each.pixels.max() for each in islice(decode_frames(data), 9)] == [9, 99, 199]


@pytest.mark.parametrize("turns", [0, 1])
def test_a_very_long_picture_has_a_usable_thumbnail_and_a_whole_preview(turns):
    picture = decode(encoded(np.rot90(quarters(300, 12000), turns), "JPEG"))
    assert sorted(Image.open(io.BytesIO(thumbnail(picture))).size) == [150, 320]
    assert sorted(Image.open(io.BytesIO(preview(picture, 1600))).size) == [150, 6000]


def test_metadata_comes_with_the_pixels():
    (tags := Image.Exif())[270] = "Harbour"
    files = [encoded(PHOTO, format, exif=tags) for format in ("JPEG", "PNG", "WEBP", "TIFF")]
    for data in [*files, tiff(DEEP, description="Harbour", metadata=None)]:
        assert decode(data, embedded=True).embedded == {"caption": "Harbour"}
