"""A decoded picture, and what its file's encoding says about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.image.metadata import Embedded
from features.image.resize import resize

SQUARE_SIDE = 128


class Traits(NamedTuple):
    """What tells a master from a copy, and is no longer seen in the reduced pixels."""

    frames: int = 1  # or pages; previews, pyramid levels and layers do not count
    damaged: bool = False  # its end is missing
    bits: int = 8  # of one channel
    raw: bool = False
    lossless: bool = False
    layers: bool = False  # or channels that are not shown


@dataclass(eq=False)
class Picture:
    pixels: NDArray[np.uint8]  # (h, w, 3): upright, sRGB, reduced
    width: int  # of the upright original
    height: int
    media_type: str
    traits: Traits = field(default_factory=Traits)
    embedded: Embedded = field(default_factory=Embedded)  # only if `decode` was asked for it
    opacity: NDArray[np.uint8] | None = None  # (h, w), if some of it is not opaque
    square: NDArray[np.uint8] = field(init=False)  # the pixels at the descriptors' working size

    def __post_init__(self) -> None:
        self.square = resize(self.pixels, SQUARE_SIDE, SQUARE_SIDE)
