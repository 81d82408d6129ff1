"""From whatever a file stores to 8-bit sRGB on white."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

_SRGB = ImageCms.createProfile("sRGB")


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Bring a picture to L, LA, RGB, RGBA or CMYK, the modes whose pixels can be averaged."""
    if image.mode.startswith(("I", "F")):
        return _scale_grey(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def _scale_grey(image: Image.Image) -> Image.Image:
    """Scale deep grey to the smallest usual range that holds it, or else stretch it.

    Pillow's own conversion clips at 255, and cameras store 12 bits in 16 without saying so.
    """
    values = np.asarray(image)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    whites = [255.0, 4095.0, 65535.0]
    if image.mode == "F":
        values = np.where(np.isfinite(values), values, np.float32(0))
        whites.insert(0, 1.0)
    low, high = float(values.min()), float(values.max())
    white = next((white for white in whites if high <= white), None)
    if low >= 0 and white and (image.mode != "F" or high >= white / 16):
        low, high = 0.0, white
    gain = 255 / (high - low or 1)
    grey = cv2.convertScaleAbs(values, alpha=gain, beta=-low * gain)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply the ICC profile to the result of `to_eight_bits`, and flatten it on white."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile changes nothing, or is one that viewers ignore too."""
    try:
        # Without NOCACHE a transform keeps its last pixel, and threads could not share it.
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), _SRGB, mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        probe = np.mgrid[:256:17, :256:17, :256:17].T.reshape(64, 64, 3)
        seen = transform.apply(Image.fromarray(probe.astype(np.uint8)))
        if np.abs(np.asarray(seen) - probe).max() <= 1:
            return None
    return transform
