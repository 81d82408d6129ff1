"""The `semantic` descriptor: `classic`'s blocks, then SigLIP's embedding."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from features.handcrafted import classic
from features.image.decode import Picture
from features.jit import Floats
from features.neural.embedder import find_model
from features.registry import FeaturesUnavailable

if TYPE_CHECKING:
    from features.semantic.siglip import PictureTower, TextTower

WIDTH = 768
NAMES = (*classic.NAMES, *(f"embedding_{index}" for index in range(WIDTH)))
# The learner gives each block an equal say, and the embedding deserves twice that of the look.
BLOCKS = {"look": len(classic.NAMES), "embedding_a": WIDTH // 2, "embedding_b": WIDTH // 2}
# Without a model, the subject counts for more than the look.
CLASSIC_WEIGHT, EMBEDDING_WEIGHT = 0.4, 1.1
FILES = ["config.json", "preprocessor_config.json", "model.safetensors", "tokenizer.model"]

_reading = threading.Lock()


class Embedder:
    """Nothing is downloaded or read before it is needed, so turning the set on delays no search."""

    def __init__(self, model: str) -> None:
        self._model = model

    def describe(self, pictures: Sequence[Picture]) -> Floats:
        looks = np.array([classic.describe(picture.square) for picture in pictures])
        embeddings = np.array([embed_picture(self._model, picture) for picture in pictures])
        return np.hstack([CLASSIC_WEIGHT * looks, EMBEDDING_WEIGHT * embeddings], dtype=np.float32)


def embed_picture(model: str, picture: Picture) -> Floats:
    with _reading:
        tower: PictureTower = _tower(model, "PictureTower")
    return tower.embed(picture.pixels)


def embed_text(model: str, text: str) -> Floats:
    with _reading:
        tower: TextTower = _tower(model, "TextTower")
    return tower.embed(text)


@cache
def _tower(model: str, kind: str) -> Any:
    try:
        from features.semantic import siglip
    except ImportError as error:
        raise FeaturesUnavailable(
            f"semantic features need Lookalike's `semantic` extra ({error})"
        ) from None
    folder = find_model(model, FILES)
    try:
        tower = getattr(siglip, kind)(folder)
        if (width := tower.positions.shape[1]) != WIDTH:
            raise ValueError(f"it is {width} wide, where the base models are {WIDTH}")
    except Exception as error:  # safetensors, sentencepiece and ONNX Runtime each raise their own
        raise FeaturesUnavailable(f"cannot read {model} as a SigLIP model: {error}") from error
    return tower
