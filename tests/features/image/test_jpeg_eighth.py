"""Our decoder gives libjpeg's very pixels, or leaves the file to it."""

import io
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from features.image.decode import decode
from features.image.readers import jpeg, jpeg_eighth
from features.image.readers.jpeg_eighth import read_eighth


def scene(seed, width, height):
    """Vivid patches, noise and flat areas: long codes, full blocks and empty ones."""
    random = np.random.default_rng(seed)
    patches = cv2.resize(255 * random.integers(0, 2, (9, 13, 3), np.uint8), (width, height), 0, 0)
    noise = random.normal(0, 90, patches.shape) * np.linspace(-1, 1, width).clip(0)[:, None] ** 3
    return (patches + noise).clip(0, 255).astype(np.uint8)


def saved(pixels, mode="RGB", **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def drafted(data):
    image = Image.open(io.BytesIO(data))
    image.draft(None, (image.width // 8, image.height // 8))
    return image


@pytest.mark.parametrize("sampling", [0x111111, 0x211111, 0x121111, 0x221111])
def test_the_pixels_are_libjpegs(sampling):
    for seed in range(30):
        random = np.random.default_rng(seed)
        options = (
            *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling),
            *(cv2.IMWRITE_JPEG_QUALITY, (100, 95, 80, 30, 3)[seed % 5]),
            *(cv2.IMWRITE_JPEG_OPTIMIZE, seed % 2),
            *(cv2.IMWRITE_JPEG_RST_INTERVAL, (0, 1, 7)[seed % 3]),
        )
        data = cv2.imencode(".jpg", scene(seed, *random.integers(8, 300, 2)), options)[1].tobytes()
        assert np.array_equal(read_eighth(data + b"a film", drafted(data)), drafted(data)), seed


@pytest.mark.parametrize(
    "options", [{"progressive": True}, {"mode": "L"}, {"mode": "CMYK"}, {"keep_rgb": True}]
)
def test_other_encodings_are_left_to_libjpeg(options):
    data = saved(scene(0, 64, 64), **options)
    assert read_eighth(data, drafted(data)) is None


def test_a_photo_decodes_alike_by_either_way(monkeypatch):
    (exif := Image.Exif()).update({274: 6, 272: "Box camera"})
    data = saved(scene(0, 2001, 1803), exif=exif, quality=90)
    read = []
    monkeypatch.setattr(
        jpeg_eighth, "read_eighth", lambda *given: read.append(read_eighth(*given)) or read[-1]
    )
    files = data, data[: len(data) * 9 // 10]
    ours = [decode(each, embedded=True) for each in files]
    assert [each is None for each in read] == [False, True]
    monkeypatch.setattr(jpeg, "_LEAST_EIGHTH_BYTES", len(data) + 1)
    for picture, each in zip(ours, files, strict=True):
        theirs = decode(each, embedded=True)
        assert np.array_equal(picture.pixels, theirs.pixels)
        assert (picture.traits, picture.embedded) == (theirs.traits, theirs.embedded)
        assert picture.embedded and (picture.width, picture.height) == (1803, 2001)


def read_damaged_files():
    random, refused = np.random.default_rng(0), 0
    for number in range(1500):
        options = {"subsampling": number % 3, "restart_marker_blocks": number % 4, "quality": 98}
        data = saved(scene(number, 48, 40), **options)
        damaged, at = bytearray(data), random.integers(len(data) if number % 2 else 640)
        damaged[at : at + random.choice([1, 1, 50, 5000])] = random.bytes(random.choice([0, 1, 9]))
        refused += read_eighth(bytes(damaged) + b"\xff\xd9", drafted(data)) is None
    assert 750 < refused < 1500


def test_damaged_files_lead_outside_no_array(tmp_path):
    code = f"import runpy; runpy.run_path({__file__!r})['read_damaged_files']()"
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | checked, check=True)
