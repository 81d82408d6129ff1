"""Seeded pictures with as much detail as a photo."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps


@cache
def scene(seed, size=(384, 256)):
    """Shapes of all sizes that hide each other: the dead-leaves model."""
    random = np.random.default_rng(seed)
    pen = ImageDraw.Draw(picture := Image.new("RGB", size, "grey"))
    for radius in np.geomspace(90, 3, 350):
        corners = random.uniform(0, size) + random.normal(0, radius / 1.5, (4, 2))
        pen.polygon(corners.ravel().tolist(), tuple(random.integers(20, 236, 3).tolist()))
    return picture.filter(ImageFilter.GaussianBlur(0.6))


def studio_shot(ink):
    """A carton on white. Its flavours differ only in their colour."""
    design = ImageOps.colorize(ImageOps.grayscale(scene(77, (130, 240))), ink, "#f0e8d8")
    shot = Image.new("RGB", (280, 280), "white")
    shot.paste(design, (75, 20))
    return shot


def on_a_shelf(shot):
    carton = shot.crop((75, 20, 205, 260)).convert("RGBA").resize((120, 260))
    carton = carton.rotate(14, Image.Resampling.BICUBIC, expand=True)
    shelf = scene(78, (400, 400)).copy()
    shelf.paste(carton, (110, 50), carton)
    return Image.fromarray((np.asarray(shelf) * (0.85, 0.78, 0.7)).astype(np.uint8))
