"""Pictures drawn for the tests."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from features.image.decode import decode


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, format, **options
    )
    return file.getvalue()


def picture(image):
    return decode(encoded(image, "BMP"))


def flat(color, side=128):
    return np.full((side, side, 3), color, np.uint8)


def stripes(angle, frequency, amplitude=100, side=128):
    y, x = np.mgrid[:side, :side]
    along = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    wave = 128 + amplitude * np.cos(2 * np.pi * frequency * along)
    return np.dstack([wave.round().astype(np.uint8)] * 3)


def noise(seed, height=128, width=128):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def quarters(width=96, height=64):
    """Red, green, blue and black quarters: every turn and mirroring looks different."""
    corners = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (0, 0, 0)]], np.uint8)
    return corners.repeat(height // 2, 0).repeat(width // 2, 1)


def photographs():
    """Public-domain and CC0 photographs from scikit-image's wheel."""
    names = ("astronaut", "coffee", "chelsea", "rocket", "camera", "brick")
    return [Image.fromarray(getattr(data, name)()).convert("RGB") for name in names]


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


def page(seed, lines=45):
    """A page of made-up words. All pages have the same margins and line spacing."""
    random, image = np.random.default_rng(seed), Image.new("RGB", (827, 1169), (250, 248, 240))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(15)
    for line in range(lines):
        letters = random.choice(list("etaoinshrdlucmfwypg    "), 92)
        pen.text((80, 90 + 22 * line), "".join(letters), "black", font)
    return image


def copies(image):
    """JPEG files of a picture, as it gets passed around."""
    width, height = image.size
    inner = (width // 20, height // 20, width - width // 20, height - height // 20)
    return {
        "half size": encoded(image.resize((width // 2, height // 2)), "JPEG", quality=90),
        "quality 60": encoded(image, "JPEG", quality=60),
        "90% crop": encoded(image.crop(inner), "JPEG", quality=90),
    }
