"""A JPEG XL file shows the colours that its profile means, and says what its boxes say."""

import ctypes
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from features.image.decode import decode
from features.image.readers.jpeg_xl import libjxl
from tests.features.compare.drawing import photo

PHOTO = photo(size=(96, 64))
ADOBE_RGB = imagecodecs.cms_profile("adobergb")
# libjxl knows the above by name, and has to keep this one as it is.
ODD = imagecodecs.cms_profile(
    "rgb",
    whitepoint=[0.3457, 0.3585, 1],
    primaries=[0.73, 0.27, 1, 0.16, 0.84, 1, 0.04, 0.01, 1],
    transferfunction=(np.linspace(0, 1, 64) ** np.linspace(1.2, 2, 64)).astype("f4"),
)


def encoded(pixels, profile, lossless, orientation=1):
    """imagecodecs cannot write a profile."""
    libjxl.JxlEncoderCreate.restype = libjxl.JxlEncoderFrameSettingsCreate.restype = ctypes.c_void_p
    encoder, size = ctypes.c_void_p(libjxl.JxlEncoderCreate(None)), ctypes.c_size_t
    libjxl.JxlEncoderInitBasicInfo(info := ctypes.create_string_buffer(512))
    struct.pack_into("2I", info, 4, *pixels.shape[1::-1])
    struct.pack_into("4I", info, 36, lossless, 0, 0, orientation)
    settings = ctypes.c_void_p(libjxl.JxlEncoderFrameSettingsCreate(encoder, None))
    layout, data = struct.pack("3IN", 3, 2, 0, 0), pixels.tobytes()
    assert not libjxl.JxlEncoderSetBasicInfo(encoder, info)
    assert not libjxl.JxlEncoderSetICCProfile(encoder, profile, size(len(profile)))
    assert not libjxl.JxlEncoderSetFrameLossless(settings, lossless)
    assert not libjxl.JxlEncoderAddImageFrame(settings, layout, data, size(len(data)))
    libjxl.JxlEncoderCloseInput(encoder)
    file, free = ctypes.create_string_buffer(1 << 16), size(1 << 16)
    at = ctypes.c_void_p(ctypes.addressof(file))
    assert not libjxl.JxlEncoderProcessOutput(encoder, ctypes.byref(at), ctypes.byref(free))
    libjxl.JxlEncoderDestroy(encoder)
    return file.raw[: -free.value]


@pytest.mark.parametrize("lossless", [True, False])
@pytest.mark.parametrize("profile", [ADOBE_RGB, ODD], ids=["named", "odd"])
def test_the_colour_profile_is_applied(profile, lossless):
    spaces = ImageCms.createProfile("sRGB"), ImageCms.core.profile_frombytes(profile)
    stored = np.asarray(ImageCms.profileToProfile(PHOTO, *spaces))
    data = encoded(stored, profile, lossless)
    as_stored, shown = (
        (np.asarray(PHOTO, int) - each).reshape(8, 8, 12, 8, 3).mean(axis=(1, 3))
        for each in (stored, decode(data).pixels)
    )
    assert np.abs(shown).mean() < 0.8 < np.abs(as_stored).mean() / 3


def test_a_turned_picture_is_set_upright():
    upright, turned = (
        decode(encoded(np.rot90(PHOTO, turns), ADOBE_RGB, True, orientation))
        for turns, orientation in ((0, 1), (1, 6))
    )
    assert np.array_equal(upright.pixels, turned.pixels) and turned.width == 96


@pytest.mark.parametrize("compressed", [False, True])
def test_the_metadata_is_read(compressed):
    (exif := Image.Exif())[270] = "Harbour"
    kind, body = b"Exif", bytes(4) + exif.tobytes()[6:]
    if compressed:
        kind, body = b"brob", kind + imagecodecs.brotli_encode(body)
    data = imagecodecs.jpegxl_encode(np.asarray(PHOTO), usecontainer=True, effort=1)
    data += struct.pack(">I4s", 8 + len(body), kind) + body
    assert decode(data, embedded=True).embedded == {"caption": "Harbour"}
    assert decode(data[:-9] + bytes(9), embedded=True).width == 96


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("lossless", [True, False])
def test_grey_and_transparent_pictures_are_read(channels, lossless):
    values = np.full((16, 16, channels), 90, np.uint8)
    values[:, :8, -1], values[:, 8:, -1] = (90, 90) if channels == 1 else (255, 0)
    picture = decode(imagecodecs.jpegxl_encode(values.squeeze(), lossless=lossless, level=99))
    assert np.abs(picture.pixels[8, [2, 13], 1] - [90, 90 if channels == 1 else 255]).max() < 4
