"""From whatever a file stores to opaque 8-bit sRGB."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

_SRGB = ImageCms.createProfile("sRGB")


def is_plain(image: Image.Image) -> bool:
    """Whether its pixels can be averaged as they are."""
    return image.mode in ("L", "RGB", "CMYK") and not image.has_transparency_data


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Bring a picture to L, LA, RGB, RGBA or CMYK, the modes whose pixels can be averaged."""
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def backdrop(image: Image.Image) -> str:
    """White, or dark grey for what would vanish on white, such as a logo made for dark pages."""
    size = min(image.width, 128), min(image.height, 128)
    sample = np.asarray(image.resize(size, Image.Resampling.NEAREST).convert("RGBA"))
    cover = sample[..., 3] / 255
    darkest = np.minimum(np.minimum(sample[..., 0], sample[..., 1]), sample[..., 2])
    if not 0 < (covered := cover.mean()) < 0.95:
        return "white"
    faint = np.average(darkest < 224, weights=cover) < 0.005
    # White lettering beside a coloured emblem. A white page or a dark-rimmed icon shows as it is.
    outline = cover - cv2.erode(cover, np.ones((3, 3), np.uint8))
    lettering = covered < 0.6 and all(
        (weights * (darkest >= 250)).sum() > weights.sum() / 2 for weights in (cover, outline)
    )
    return "#303030" if faint or lettering else "white"


def to_srgb(image: Image.Image, profile: bytes | None, ground: str) -> Image.Image:
    """Apply the ICC profile to the result of `to_eight_bits`, and flatten it on `ground`."""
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
    return Image.composite(image, Image.new("RGB", image.size, ground), alpha)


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
