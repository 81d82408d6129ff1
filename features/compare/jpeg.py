"""A JPEG's quantisation: its 8 x 8 blocks, and the steps to which their coefficients round."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from features.image.view import turn_of

BLOCK = 8
_PHASES = np.pi * np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5) / BLOCK
_COSINES = np.cos(_PHASES) * np.sqrt(np.where(np.arange(BLOCK), 2, 1) / BLOCK)[:, None]
_DCT = np.kron(_COSINES, _COSINES).astype(np.float32)
_UNDOING = {6: 8, 8: 6}  # any other EXIF orientation undoes itself


class Quantisation(NamedTuple):
    steps: list[int]  # of brightness, 64 in row order
    orientation: int

    def as_stored(self, upright: Image.Image) -> Image.Image:
        turn = turn_of(_UNDOING.get(self.orientation, self.orientation)).method
        return upright if turn is None else upright.transpose(turn)

    def applied(self, grey: Image.Image) -> Image.Image:
        """The picture, saved with these steps and read again."""
        grey.save(file := io.BytesIO(), "JPEG", qtables=[self.steps])
        return Image.open(file, formats=["JPEG"])


def read_quantisation(data: bytes) -> Quantisation | None:
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            return Quantisation(list(image.quantization[0]), int(orientation))  # type: ignore[attr-defined]
    except Exception:  # another format, or damaged metadata: the pixels must tell alone
        return None


def blocks_of(grey: Image.Image) -> NDArray[np.float32]:
    """The whole blocks' pixels, (n, 64)."""
    down, across = grey.height // BLOCK, grey.width // BLOCK
    pixels = np.asarray(grey, np.float32)[: down * BLOCK, : across * BLOCK]
    return pixels.reshape(down, BLOCK, across, BLOCK).swapaxes(1, 2).reshape(-1, BLOCK**2)


def coefficients_of(blocks: NDArray[np.float32]) -> NDArray[np.float32]:
    return (blocks - 128) @ _DCT.T
