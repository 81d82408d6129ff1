"""What happens to pictures on their way round the world. Each edit takes a seeded generator."""

import io
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

WORDS = (  # noqa: SIM905
    "when you finally find the picture that was lost for years and nobody believes it monday "
    "sale only today best price share like follow breaking news photo archive summer 1987 total"
).split()


class Scene(NamedTuple):
    random: np.random.Generator
    other: Callable[[], Image.Image]  # a picture that the collection does not hold

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def colour(self, low: int = 0, high: int = 256) -> tuple[int, ...]:
        return tuple(self.random.integers(low, high, 3).tolist())

    def words(self, count: int) -> str:
        return " ".join(self.random.choice(WORDS, count))


def jpeg(picture: Image.Image, quality: int = 70) -> bytes:
    picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def black_and_white(picture, scene):
    return ImageOps.grayscale(picture).convert("RGB")


def faded_sepia(picture, scene):
    toned = ImageOps.colorize(ImageOps.grayscale(picture), (50, 30, 10), (255, 240, 200))
    return ImageEnhance.Contrast(toned).enhance(scene.between(0.5, 0.7))


def mirrored_and_trimmed(picture, scene):
    cuts = [scene.between(0.03, 0.12) for _ in range(4)]
    return ImageOps.mirror(_part(picture, cuts[0], cuts[1], 1 - cuts[2], 1 - cuts[3]))


def turned(picture, scene):
    return picture.rotate(90 * int(scene.random.integers(1, 4)), expand=True)


def tilted(picture, scene):
    angle = scene.between(5, 25) * scene.random.choice([-1, 1])
    expand, fill = scene.random.random() < 0.5, str(scene.random.choice(["black", "white"]))
    return picture.rotate(angle, Image.Resampling.BICUBIC, expand, fillcolor=fill)


def half_of_each_side(picture, scene):
    left, top = scene.between(0, 0.5), scene.between(0, 0.5)
    return _part(picture, left, top, left + 0.5, top + 0.5)


def large_captions(picture, scene):
    pen, size = ImageDraw.Draw(picture := picture.copy()), picture.height // 7
    style = {"font": ImageFont.load_default(size), "stroke_width": size // 12 + 1, "anchor": "mm"}
    for y in (0.12, 0.86):
        place = picture.width / 2, y * picture.height
        pen.text(place, scene.words(3).upper(), "white", stroke_fill="black", **style)
    return picture


def screenshot(picture, scene):
    size = (1280, 800) if scene.random.random() < 0.5 else (540, 1100)
    dark = scene.random.random() < 0.3
    pen = ImageDraw.Draw(page := Image.new("RGB", size, "#181818" if dark else "white"))
    pen.rectangle((0, 0, size[0], 60), scene.colour())
    for y in range(80, size[1], 34):
        text = scene.words(int(scene.random.integers(3, 24)))
        pen.text((20, y), text, "#ddd" if dark else "#222", ImageFont.load_default(18))
    side = round(min(size) * scene.between(0.55, 0.9))
    shown = ImageOps.contain(picture, (side, side))
    left, top = (round(scene.between(0, a - b)) for a, b in zip(size, shown.size, strict=True))
    page.paste(ImageOps.expand(shown, 12, page.getpixel((0, 70))), (left - 12, top - 12))
    return page


def print_on_a_table(picture, scene):
    random, size = scene.random, (1024, 768)
    grain = cv2.resize(random.normal(0, 14, (96, 6)), size, interpolation=cv2.INTER_CUBIC)
    table = np.array([150, 110, 70]) * scene.between(0.6, 1.3) + grain[..., None]
    paper = ImageOps.expand(ImageOps.contain(picture, (560, 560)), 20, "white")
    corners = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * paper.size
    angle = np.radians(scene.between(-25, 25))
    turn = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
    flat = (corners - corners.mean(axis=0)) @ turn * scene.between(0.85, 1.15)
    slant = np.radians(scene.between(15, 40))
    seen = flat * (1, np.cos(slant)) / (1 - flat[:, 1:] * np.sin(slant) / 1000) + np.divide(size, 2)
    warp = cv2.getPerspectiveTransform(np.float32(corners), np.float32(seen))
    photo = cv2.warpPerspective(
        np.float32(paper), warp, size, np.float32(table), borderMode=cv2.BORDER_TRANSPARENT
    )
    light = cv2.resize(random.uniform(0.65, 1.1, (2, 3)), size)[..., None] * (1, 0.95, 0.85)
    photo = cv2.GaussianBlur(photo * light, (0, 0), 1.2) + random.normal(0, 4, (*size[::-1], 1))
    return Image.fromarray(photo.clip(0, 255).astype(np.uint8))


def small(picture, scene):
    return ImageOps.contain(picture, (120, 120), Image.Resampling.LANCZOS)


def stretched(picture, scene):
    factor = scene.between(1.25, 1.6) ** scene.random.choice([-1, 1])
    return picture.resize((round(picture.width * factor), picture.height))


def halftone(picture, scene):
    """A newspaper's screen at 45 degrees, with about 110 dots along the picture."""
    grey = np.asarray(ImageOps.contain(ImageOps.grayscale(picture), (900, 900))) / 255
    y, x = np.indices(grey.shape) * (2 * np.pi / 11.3)
    return Image.fromarray(grey > 0.5 + (np.cos(x + y) + np.cos(x - y)) / 4).convert("RGB")


def blurred(picture, scene):
    return picture.filter(ImageFilter.GaussianBlur(max(picture.size) * scene.between(0.005, 0.01)))


def collage(picture, scene):
    sheet, parts = Image.new("RGB", (810, 610), "white"), [scene.other() for _ in range(3)]
    parts.insert(int(scene.random.integers(4)), picture)
    for place, part in enumerate(parts):
        sheet.paste(ImageOps.contain(part, (400, 300)), (place % 2 * 410, place // 2 * 310))
    return sheet


def two_edits(picture, scene):
    first = [black_and_white, faded_sepia, large_captions, mirrored_and_trimmed]
    second = [turned, tilted, screenshot, print_on_a_table, small, stretched]
    for choices in (first, second):
        picture = choices[scene.random.integers(len(choices))](picture, scene)
    return picture


def _part(picture, left, top, right, bottom):
    box = np.multiply((left, top, right, bottom), picture.size * 2)
    return picture.crop(tuple(box.round()))


COMMON = {
    "black and white": black_and_white,
    "faded sepia": faded_sepia,
    "mirrored and trimmed": mirrored_and_trimmed,
    "turned by right angles": turned,
    "tilted 5-25°": tilted,
    "half of each side": half_of_each_side,
    "large captions": large_captions,
    "inside a screenshot": screenshot,
    "a print on a table": print_on_a_table,
    "120 pixels": small,
}
FURTHER = {
    "stretched": stretched,
    "halftone": halftone,
    "blurred": blurred,
    "one of four in a collage": collage,
    "two edits at once": two_edits,
}


def _stamp(picture, places, size, opacity):
    layer = Image.new("RGBA", picture.size)
    font = ImageFont.load_default(max(round(size * picture.width), 6))
    style = {"anchor": "mm", "stroke_width": 1, "stroke_fill": (0, 0, 0, opacity)}
    for place in np.multiply(places, picture.size).tolist():
        ImageDraw.Draw(layer).text(place, "© StockPix", (255, 255, 255, opacity), font, **style)
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def watermark(picture, scene):
    return _stamp(picture, [(0.5, 0.5)], 0.16, 220)


def tiled_watermark(picture, scene):
    places = [(x + row % 2 / 4, row / 6 + 0.08) for row in range(6) for x in (0.1, 0.6)]
    return _stamp(picture, places, 0.08, 130)


def frame(picture, scene):
    grain = np.random.default_rng(0).integers(40, 220, (24, 32, 1)) * np.array([1, 0.8, 0.3])
    framed = Image.fromarray(grain.astype(np.uint8)).resize((480, 360), Image.Resampling.BICUBIC)
    framed.paste(ImageOps.fit(picture, (350, 240)), (65, 60))
    return framed


def template(picture, scene):
    return screenshot(
        ImageOps.fit(picture, (400, 300)), Scene(np.random.default_rng(3), scene.other)
    )


def letterhead(picture, scene):
    pen = ImageDraw.Draw(page := Image.new("RGB", (840, 1188), "white"))
    pen.regular_polygon((120, 110, 60), 5, fill="navy")
    pen.text((210, 60), "Harbour & Sons", "navy", ImageFont.load_default(64))
    pen.text((210, 135), "12 Quay Street, Port Ellen", "grey", ImageFont.load_default(28))
    pen.line((60, 200, 780, 200), "navy", 4)
    for line in range(scene.random.integers(3, 26)):
        pen.text((70, 270 + 32 * line), scene.words(11), "black", ImageFont.load_default(20))
    return page


# What different pictures may share, and must not be matched by.
SHARED = {
    "a watermark": watermark,
    "a tiled watermark": tiled_watermark,
    "a frame": frame,
    "a template": template,
    "a letterhead": letterhead,
}
