"""HEIC, up to the 200 megapixels that phones take. Needs the `heic` extra."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from features.image.errors import PictureError
from features.image.picture import Traits
from features.image.readers.frame import MAX_PIXELS, Frame, Raster, holding
from features.image.samples import Samples
from features.image.view import View


def frames(data: bytes, view: View) -> Iterator[Frame]:
    try:
        from pillow_heif import open_heif
    except ModuleNotFoundError:
        raise PictureError("HEIC pictures need Lookalike's `heic` extra (pillow-heif)") from None
    file = open_heif(data)
    count, primary = len(file), file.primary_index
    for index in sorted(range(count), key=lambda index: index != primary):
        # A file keeps the pixels of every image that was read from it, so each gets its own.
        image: Any = file[index] if index == primary else open_heif(data)[index]
        (width, height), bits = image.size, image.info.get("bit_depth", 8)
        memory = width * height * (5 + 2 * image.has_alpha + 2 * (bits > 8))
        traits = Traits(count, bits=bits)
        yield Frame("image/heif", image.size, memory, partial(_load, image), traits, MAX_PIXELS)


def _load(image: Any) -> Raster:
    """libheif sets it upright. The embedded preview goes unused, as its texture differs."""
    samples = Samples(np.asarray(image), premultiplied=image.premultiplied_alpha)
    return Raster(
        samples,
        profile=image.info.get("icc_profile"),
        tagged=(holding({key: value for key, value in image.info.items() if value}),),
    )
