"""A decoder's array, of any depth, handed out piece by piece as 8-bit Pillow images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from features.image.tones import tone_range
from features.image.view import PixelBox

_COLOURS = {"L": 1, "RGB": 3, "YCbCr": 3, "LAB": 3, "CMYK": 4}


class Samples:
    """Stands in for a Pillow image, without the copy of the whole picture that one would take.

    `values` is (h, w) or (h, w, channels): the channels of `mode`, then perhaps alpha. The a and b
    of "LAB" are offset by half the range, unless they are floats.
    """

    def __init__(
        self,
        values: NDArray[Any],
        mode: str | None = None,
        *,
        inverted: bool = False,
        premultiplied: bool = False,
        filler: float | None = None,
        developed: bool = False,
    ) -> None:
        self._values = values = np.atleast_3d(values)
        self._mode = mode or ("L" if values.shape[2] < 3 else "RGB")
        self._inverted, self._premultiplied = inverted, premultiplied
        self.size = values.shape[1], values.shape[0]
        self._colours = colours = _COLOURS[self._mode]
        self._has_alpha = values.shape[2] > colours
        self._low, self._high, self._opaque = 0.0, 255.0, 255.0
        if values.dtype != np.uint8:
            alpha = values[..., colours] if self._has_alpha else None
            toned = values[..., : 1 if self._mode == "LAB" else colours]
            self._low, self._high = tone_range(toned, alpha, filler, developed)
            if self._mode == "LAB" and values.dtype.kind == "f":
                self._low, self._high = 0, 100
            if alpha is not None:
                most = float(np.nanmax(alpha))
                self._opaque = next((n for n in (1, 255, 1023, 4095, 65535) if most <= n), most)

    def crop(self, box: PixelBox) -> Image.Image:
        left, top, right, bottom = box
        part = self._values[top:bottom, left:right, : self._colours + 1]
        levels = self._levels(part)
        if self._mode in ("L", "RGB") and not self._inverted:
            if self._premultiplied and self._has_alpha:
                size, mode = (right - left, bottom - top), self._mode
                return Image.frombytes(f"{mode}a", size, levels.tobytes()).convert(f"{mode}A")
            return Image.fromarray(levels if levels.shape[2] > 1 else levels[..., 0])
        bands = [Image.fromarray(band) for band in np.moveaxis(levels, 2, 0)]
        image = Image.merge(self._mode, bands[: self._colours])
        if self._inverted:
            image = ImageChops.invert(image)
        if not self._has_alpha:
            return image
        if self._mode == "CMYK":  # which has no alpha in Pillow; where there is no ink is paper
            return Image.composite(image, Image.new("CMYK", image.size), bands[-1])
        image = image.convert("RGB")
        image.putalpha(bands[-1])
        return image

    def _levels(self, part: NDArray[Any]) -> NDArray[np.uint8]:
        if part.dtype == np.uint8:
            return part
        whole_range = (self._low, self._high) == (0, 65535) and part.dtype.str[1:] == "u2"
        if whole_range and part.shape[2] > 1 and (not self._has_alpha or self._opaque == 65535):
            return np.asarray(part >> 8, np.uint8)
        low = np.full(part.shape[2], self._low, np.float32)
        gain = np.full(part.shape[2], 255 / (self._high - self._low), np.float32)
        if self._mode == "LAB":
            gain[1:3] = 1 if part.dtype.kind == "f" else 255 / self._high
            low[1:3] = (0 if part.dtype.kind == "f" else 32768) - 128 / gain[1]
        if self._has_alpha:
            low[-1], gain[-1] = 0, 255 / self._opaque
        with np.errstate(over="ignore"):
            scaled = part.astype(np.float32)
            if part.dtype.kind == "f":
                scaled[np.isnan(scaled)] = 0
            scaled -= low
            scaled *= gain
        np.rint(scaled.clip(0, 255, out=scaled), out=scaled)
        return scaled.astype(np.uint8)
