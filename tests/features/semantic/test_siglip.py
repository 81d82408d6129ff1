"""Our towers against the model card's recipe, on the real model."""

import numpy as np
import pytest
from PIL import Image

from features.neural.embedder import find_model
from features.registry import identify
from features.semantic.descriptor import FILES, embed_text
from tests.features.drawing import photographs

pytest.importorskip("onnxruntime", reason="needs the semantic extra")
MODEL = identify("semantic").partition(":")[2]


def test_embeddings_agree_with_the_model_cards():
    torch = pytest.importorskip("torch", reason="needs the neural extra")
    transformers = pytest.importorskip("transformers", reason="needs the neural extra")
    from features.semantic.siglip import PictureTower

    folder = find_model(MODEL, [*FILES, "tokenizer*.json", "special_tokens_map.json"])
    pixels = np.asarray(next(iter(photographs())))
    texts = ["A red BUS", "кошка на диване", "猫 🐈", "word " * 100]
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        text=[text.lower() for text in texts],
        images=[Image.fromarray(pixels)],
        padding="max_length",
        max_length=64,
        truncation=True,
        return_tensors="pt",
    )
    with torch.inference_mode():
        card = transformers.AutoModel.from_pretrained(folder)(**inputs)
    for text, theirs in zip(texts, card.text_embeds.numpy(), strict=True):
        assert embed_text(MODEL, text) @ theirs > 0.998, text
    # Without eight bits it is the graph that a GPU runs.
    for eight_bits, least in ((True, 0.997), (False, 0.9999)):
        assert PictureTower(folder, eight_bits).embed(pixels) @ card.image_embeds[0].numpy() > least
