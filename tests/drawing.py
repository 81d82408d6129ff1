"""Seeded pictures of a few kinds that are easy to tell apart."""

import io
import random

from PIL import Image, ImageDraw

KINDS = ("dots", "stripes", "boxes")


def draw(kind="dots", seed=0, size=(160, 120), format="JPEG", **options):
    rng = random.Random(f"{kind}{seed}")
    picture = Image.new("RGB", (160, 120), tuple(rng.randrange(150, 256) for _ in range(3)))
    pen = ImageDraw.Draw(picture)
    for _ in range(14):
        x, y, r = rng.randrange(160), rng.randrange(120), rng.randrange(5, 16)
        colour = tuple(rng.randrange(150) for _ in range(3))
        if kind == "dots":
            pen.ellipse((x - r, y - r, x + r, y + r), colour)
        elif kind == "stripes":
            pen.line((x - 60, 0, x + 20, 120), colour, r // 3)
        else:
            pen.rectangle((x - 2 * r, y - r, x + 2 * r, y + r), outline=colour, width=2)
    picture.resize(size).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def fill_folder(folder, per_kind=4, kinds=KINDS):
    """Writes KIND/N.jpg."""
    for kind in kinds:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for seed in range(per_kind):
            (folder / kind / f"{seed}.jpg").write_bytes(draw(kind, seed))
    return folder
