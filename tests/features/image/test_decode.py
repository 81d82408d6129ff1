import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from features.image.decode import PictureError, decode
from features.image.formats import format_of
from features.image.thumbnail import thumbnail
from tests.features.drawing import difference, encoded, flat, noise, quarters

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112], tags[0x010F] = orientation, "Secret Camera Co"
    return tags


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, **options)
    return file.getvalue()


def jpeg_claiming(width, height, **options):
    data = encoded(flat(90, 16), "JPEG", **options)
    return data.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, height, width), 1)


def png_claiming(width, height):
    data = encoded(flat(90, 16))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_known_by_its_content(format):
    data = encoded(quarters(), format)
    picture = decode(data)
    assert format_of(data[:32])
    assert (picture.width, picture.height, picture.media_type) == (
        96,
        64,
        f"image/{format.lower()}",
    )
    assert difference(picture.pixels, quarters()) < 5


def test_heic_is_read_upright_with_its_extra():
    picture = decode(heic(quarters(), exif=exif(6).tobytes()))
    assert (picture.width, picture.height, picture.media_type) == (64, 96, "image/heif")
    assert difference(picture.pixels, np.rot90(quarters(), -1)) < 5


def test_heic_without_its_extra_names_it(monkeypatch):
    data = heic(quarters())
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert format_of(data[:32])
    with pytest.raises(PictureError, match="`heic` extra"):
        decode(data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_and_crop_refer_to_the_upright_picture(format, orientation):
    data = encoded(quarters(), format, exif=exif(orientation), quality=95)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    height, width = upright.shape[:2]
    whole, part = decode(data), decode(data, crop=(0.125, 0.25, 0.625, 1))
    assert (whole.width, whole.height) == (part.width, part.height) == (width, height)
    assert (width < height) == (orientation in (5, 6, 7, 8))
    assert np.array_equal(whole.pixels, upright)
    assert np.array_equal(part.pixels, upright[height // 4 :, width // 8 : width * 5 // 8])


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_pictures_and_crops_are_reduced_no_further_than_asked(format):
    data = encoded(quarters(2400, 1600), format)
    for side, crop in ((224, None), (700, None), (224, (0.4, 0.4, 0.6, 0.6))):
        assert side <= min(decode(data, side=side, crop=crop).pixels.shape[:2]) < 2 * side


@pytest.mark.parametrize("crop", [(0.5, 0, 0.5, 1), (0, 0, 1.1, 1), (0, float("nan"), 1, 1)])
def test_a_bad_crop_is_refused(crop):
    with pytest.raises(PictureError, match="crop"):
        decode(encoded(quarters()), crop=crop)


def test_a_crop_inside_one_pixel_gives_that_pixel():
    assert decode(encoded(quarters()), crop=(0.9999, 0, 1, 0.0001)).pixels.tolist() == [
        [[0, 255, 0]]
    ]


@pytest.mark.parametrize(
    ("white", "dtype"),
    [(65535, "<u2"), (65535, ">u2"), (4095, "<u2"), (65535, "i4"), (1, "f4"), (255, "f4")],
)
def test_deep_grey_keeps_its_tones(white, dtype):
    ramp = np.tile(np.linspace(0.1, 0.8, 64), (8, 1))
    pixels = decode(encoded((ramp * white).astype(dtype), "TIFF")).pixels
    assert np.abs(pixels - ramp[..., None] * 255).max() <= 1


def test_measurements_in_no_usual_range_are_stretched():
    values = np.array([[-3, 0, 3, np.nan]], np.float32)
    assert decode(encoded(values, "TIFF")).pixels[0, :, 0] == pytest.approx(
        [0, 128, 255, 128], abs=1
    )


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_flattened_on_white_and_hidden_pixels_never_show(mode):
    pixels = np.dstack([noise(0, 450, 450), np.zeros((450, 450), np.uint8)])
    pixels[:, ::2] = (0, 0, 0, 255)
    if mode == "P":
        pixels[:, 1::2] = (255, 0, 0, 0)
    reduced = decode(encoded(Image.fromarray(pixels).convert(mode))).pixels
    assert reduced.shape == (225, 225, 3)
    assert np.abs(reduced - 127.5).max() < 2


def test_one_bit_and_palette_pictures_are_averaged_not_sampled():
    chequers = Image.fromarray(np.indices((448, 448)).sum(0) % 2 == 1)
    for image in (chequers, chequers.convert("P")):
        assert np.abs(decode(encoded(image)).pixels - 127.5).max() < 1


def test_untagged_cmyk_is_not_inverted():
    pixels = decode(encoded(Image.new("CMYK", (16, 16), (255, 0, 0, 0)), "JPEG")).pixels
    assert difference(pixels, flat((0, 255, 255), 16)) < 2


def test_a_profile_is_applied_on_any_thread():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    files = [encoded(noise(seed), icc_profile=swapped) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for seed, picture in enumerate(pool.map(decode, files)):
            assert difference(picture.pixels, noise(seed)[..., ::-1]) < 1


@pytest.mark.parametrize(
    "metadata", [{"icc_profile": b"nonsense" * 40}, {"exif": b"Exif\0\0II*\0\xff"}]
)
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_damaged_metadata_does_not_lose_the_picture(format, metadata):
    assert difference(decode(encoded(quarters(), format, **metadata)).pixels, quarters()) < 5


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "TIFF"])
def test_the_first_frame_stands_for_the_file(format):
    data = encoded(flat(0), format, save_all=True, append_images=[Image.fromarray(flat(255))])
    assert decode(data).pixels.max() < 5


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (3, 40000), (300, 20000)])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_tiny_and_thin_pictures_work(format, shape):
    picture = decode(encoded(np.full(shape, 77, np.uint8), format))
    assert (picture.height, picture.width) == shape
    assert picture.pixels.size < 5_000_000
    assert difference(picture.square, flat(77)) < 1
    assert max(Image.open(io.BytesIO(thumbnail(picture))).size) <= 320


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"BMW service history, 2019 to 2024", "not a JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(99), "not a JPEG"),
    ],
)
def test_other_files_are_refused_with_the_cause(data, cause):
    assert not format_of(data[:32])
    with pytest.raises(PictureError, match=cause):
        decode(data)


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_that_is_cut_short_is_refused(format):
    data = encoded(noise(0), format)
    with pytest.raises(PictureError, match=f"{format} file is damaged"):
        decode(data[: len(data) // 2])


def test_a_jpeg_with_every_pixel_but_no_end_mark_or_with_a_tail_is_read():
    for seed in range(5):
        data = encoded(noise(seed), "JPEG")
        for altered in (data[:-2], data + b"a phone's motion clip" * 99):
            assert np.array_equal(decode(altered).pixels, decode(data).pixels)


@pytest.mark.parametrize("format", [*FORMATS, "HEIC"])
def test_random_damage_gives_a_picture_or_one_line(format):
    pixels = noise(0, 24, 32)
    clean = np.frombuffer(heic(pixels) if format == "HEIC" else encoded(pixels, format), np.uint8)
    random, refused = np.random.default_rng(0), 0
    for _ in range(60):
        data = clean.copy()
        data[random.integers(0, min(len(data), 400), 4)] = random.integers(0, 256, 4)
        try:
            assert decode(data.tobytes(), max_pixels=100_000).square.shape == (128, 128, 3)
        except PictureError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (jpeg_claiming(20000, 15000), {}, "limit is 260,000,000"),
        (jpeg_claiming(60000, 60000), {}, "limit is 260,000,000"),
        (jpeg_claiming(16000, 12000, progressive=True), {}, "110,000,000 for this encoding"),
        (png_claiming(16000, 12000), {}, "110,000,000 for this encoding"),
        (encoded(quarters()), {"max_pixels": 1000}, "6,144 pixels; the limit is 1,000"),
    ],
    ids=["jpeg", "huge jpeg", "progressive", "png", "own limit"],
)
def test_too_many_pixels_are_refused_from_the_header(data, options, message):
    with pytest.raises(PictureError, match=message):
        decode(data, **options)


def test_a_200_megapixel_jpeg_is_never_held_at_full_size(tmp_path):
    (tmp_path / "huge.jpg").write_bytes(encoded(Image.new("L", (16320, 12240), 90), "JPEG"))
    program = """if True:
        import sys
        from pathlib import Path
        from features.image.decode import decode
        def peak(): return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        data, before = Path(sys.argv[1]).read_bytes(), peak()
        picture = decode(data)
        whole = peak() - before
        decode(data, crop=(0.5, 0.5, 0.501, 0.501))
        print(picture.width, picture.pixels.max(), whole // 1024, (peak() - before) // 1024)
    """
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "huge.jpg"])
    width, level, whole_megabytes, crop_megabytes = map(int, printed.split())
    assert (width, level) == (16320, 90)
    assert whole_megabytes < 20  # at full size it would be 190
    assert crop_megabytes < 70


def test_a_thumbnail_is_upright_small_and_without_metadata():
    data = encoded(quarters(1200, 800), "JPEG", exif=exif(6), comment="Secret")
    small = thumbnail(decode(data))
    image = Image.open(io.BytesIO(small))
    assert (image.format, image.size) == ("JPEG", (213, 320))
    assert not image.getexif()
    assert b"Secret" not in small
    assert difference(np.asarray(image)[:, :212], np.rot90(quarters(320, 212), -1)) < 5
    assert Image.open(io.BytesIO(thumbnail(decode(encoded(quarters()))))).size == (96, 64)
