"""Pictures with the fine grain of a photograph, and forms with small print."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont


def photo(seed=0, size=(400, 300), blink=False):
    random = np.random.default_rng(seed)
    octaves = [
        Image.fromarray(random.integers(0, 256, (n, n, 3), np.uint8)).resize(size, Image.BICUBIC)
        for n in (4, 8, 16, 40)
    ]
    grain = random.normal(0, 4, (*size[::-1], 1))
    mixed = np.average(octaves, 0, (4, 3, 2, 1)) + grain
    picture = Image.fromarray(mixed.clip(0, 255).astype(np.uint8))
    pen = ImageDraw.Draw(picture)
    for x, y, r, *colour in random.integers(0, (*size, 20, 256, 256, 256), (40, 6)).tolist():
        (pen.ellipse if r % 2 else pen.rectangle)((x - r, y - 9, x + r, y + 9), tuple(colour))
    pen.ellipse((180, 120, 220, 170), (225, 175, 140))
    pen.ellipse((188, 139, 196, 140) if blink else (188, 136, 196, 143), "black")
    return picture


def form(total):
    picture = Image.new("RGB", (500, 400), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for line in range(12):
        pen.text((20, 20 + 26 * line), f"Item {line * 37} of the usual kind {line * 911}", 0, font)
    pen.text((400, 360), total, 0, font)
    return picture


def scaled(picture, factor):
    return picture.resize([int(side * factor) for side in picture.size])


def saved(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")
