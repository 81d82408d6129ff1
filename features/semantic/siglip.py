"""SigLIP's two towers, which put pictures and words into one space. Needs the `semantic` extra."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor

from features.jit import Floats
from features.semantic.transformer import EPSILON, HEAD_WIDTH, Encoder


class _Tower:
    def __init__(self, folder: Path, name: str, last_norm: str, eight_bits: bool | None) -> None:
        self._file, self._name = folder / "model.safetensors", name
        with safe_open(self._file, "numpy") as file:
            layers = sum(k.startswith(name) and k.endswith("layer_norm1.bias") for k in file.keys())  # noqa: SIM118
        positions = self.weight("embeddings.position_embedding.weight")
        self.encoder = Encoder(self.weight, layers, positions.shape[1], eight_bits)
        self.positions = positions @ self.encoder.rotation
        self._unrotation = self.encoder.rotation.T * self.weight(f"{last_norm}.weight")
        self._shift = self.weight(f"{last_norm}.bias")

    def weight(self, name: str, rows: list[int] | None = None) -> Floats:
        """The file is opened each time, so that its pages do not stay in memory."""
        with safe_open(self._file, "numpy") as file:
            part = file.get_slice(f"{self._name}.{name}")
            return np.asarray(
                part[:] if rows is None else [part[r : r + 1][0] for r in rows], np.float32
            )

    def linear(self, name: str) -> tuple[Floats, Floats]:
        return self.weight(f"{name}.weight").T, self.weight(f"{name}.bias")

    def restored(self, outputs: Floats) -> Floats:
        return np.asarray(outputs @ self._unrotation + self._shift)


class PictureTower(_Tower):
    def __init__(self, folder: Path, eight_bits: bool | None = None) -> None:
        super().__init__(folder, "vision_model", "post_layernorm", eight_bits)
        settings = json.loads((folder / "preprocessor_config.json").read_text())
        kernel = self.weight("embeddings.patch_embedding.weight")
        self._patch, self._side = kernel.shape[-1], settings["size"]["height"]
        self._resample = Image.Resampling(settings["resample"])
        self._mean, self._deviation = (
            255 * np.float32(settings[k]) for k in ("image_mean", "image_std")
        )
        self._patches = (
            kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)) @ self.encoder.rotation
        )
        self.positions += self.weight("embeddings.patch_embedding.bias") @ self.encoder.rotation
        self._prepare_pooling()

    def embed(self, pixels: NDArray[np.uint8]) -> Floats:
        """A unit vector."""
        grid, patch = self._side // self._patch, self._patch
        square = np.asarray(Image.fromarray(pixels).resize((self._side,) * 2, self._resample))
        cells = square[: grid * patch, : grid * patch].reshape(grid, patch, grid, patch, 3)
        scaled = (cells.transpose(0, 2, 1, 3, 4) - self._mean) / self._deviation
        tokens = scaled.reshape(grid * grid, -1) @ self._patches + self.positions
        return _unit(self._pool(self.encoder(tokens[None])[0]))

    def _prepare_pooling(self) -> None:
        """The pooling attention has one fixed query, which folds into its keys."""
        matrices = np.split(self.weight("head.attention.in_proj_weight"), 3)
        biases = np.split(self.weight("head.attention.in_proj_bias"), 3)
        by_head = (-1, HEAD_WIDTH, len(matrices[0]))
        query = (matrices[0] @ self.weight("head.probe").ravel() + biases[0]).reshape(by_head[:2])
        keys = np.einsum("hd,hdw->wh", query, matrices[1].reshape(by_head)) / HEAD_WIDTH**0.5
        self._keys = self._unrotation @ keys
        self._values = matrices[2].reshape(by_head).copy(), biases[2]
        self._head = [
            self.linear(f"head.{n}")
            for n in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
        ]

    def _pool(self, outputs: Floats) -> Floats:
        logits = outputs @ self._keys
        attention = np.exp(logits - logits.max(axis=0))
        means = self.restored((attention / attention.sum(axis=0)).T @ outputs)
        out, norm, first, second = self._head
        pooled = ((self._values[0] @ means[:, :, None]).ravel() + self._values[1]) @ out[0] + out[1]
        normed = (pooled - pooled.mean()) / np.sqrt(pooled.var() + EPSILON) * norm[0] + norm[1]
        hidden = normed @ first[0] + first[1]
        gelu = 0.5 * hidden * (1 + np.tanh(0.7978846 * (hidden + 0.044715 * hidden**3)))
        return np.asarray(pooled + gelu @ second[0] + second[1])


class TextTower(_Tower):
    def __init__(self, folder: Path, eight_bits: bool | None = None) -> None:
        super().__init__(folder, "text_model", "final_layer_norm", eight_bits)
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / "tokenizer.model"))
        self._head = self.linear("head")

    def embed(self, text: str) -> Floats:
        """A unit vector. The model was trained on lower case, padded to its full length."""
        length, tokenizer = len(self.positions), self._tokenizer
        ids = [*tokenizer.encode(text.lower())[: length - 1], tokenizer.eos_id()]
        # Two thirds of the tower is its token table, of which only these rows are read.
        rows = self.weight("embeddings.token_embedding.weight", [*ids, tokenizer.pad_id()])
        tokens = (rows @ self.encoder.rotation)[np.minimum(np.arange(length), len(ids))]
        last = self.restored(self.encoder((tokens + self.positions)[None])[0, -1])
        return _unit(last @ self._head[0] + self._head[1])


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)
