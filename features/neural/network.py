"""A pretrained picture model as a function from pixels to descriptors. Needs the `neural` extra."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from features.neural import int8

# The share of the width and height that is kept, as in these models' own evaluation.
_CROP_FRACTION = 0.875
_NORM = 0.8  # of a descriptor, which puts unrelated pictures about 1 apart


class Network:
    def __init__(self, folder: Path, width: int) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        # Callers bring one thread a core, and torch's own would only compete with them.
        torch.set_num_threads(1)
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        # Each thread that touches a GPU has its own costly set-up, so one feeds it for all.
        self._feeder = ThreadPoolExecutor(1) if self.device.type == "cuda" else None
        self._width = width
        self._model = _read_model(folder).to(self.device)
        if self.device.type == "cpu" and self._is_dinov2() and int8.is_supported():
            int8.quantize(self._model)

        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        sample = processor(Image.new("RGB", (256, 256)), return_tensors="pt")["pixel_values"]
        self.size = sample.shape[3], sample.shape[2]
        self._mean = 255 * torch.tensor(processor.image_mean, device=self.device)
        self._std = 255 * torch.tensor(processor.image_std, device=self.device)
        with torch.inference_mode():
            pooled, again = (self._pool(sample.to(self.device)) for _ in range(2))
        if not torch.allclose(normalize(pooled), normalize(again), atol=1e-3):
            raise ValueError("it gives other numbers each time it sees the same picture")
        self._projection = _fixed_projection(pooled.shape[1], width).to(self.device)

    def _is_dinov2(self) -> bool:
        """The family on which eight-bit arithmetic was measured to hold the quality."""
        return bool(self._model.config.model_type == "dinov2")

    def embed(self, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """(pictures, width)."""
        result = np.empty((len(pictures), self._width), np.float32)
        # A CPU gains nothing from batches, and alone a picture always gives the very same numbers.
        step = 64 if self._feeder else 1
        for start in range(0, len(pictures), step):
            batch = np.stack([self._resize(pixels) for pixels in pictures[start : start + step]])
            rows = (
                self._feeder.submit(self._run, batch).result() if self._feeder else self._run(batch)
            )
            result[start : start + step] = rows
        return result

    @torch.inference_mode()
    def _run(self, batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        inputs = (torch.from_numpy(batch).to(self.device) - self._mean) / self._std
        pooled = self._pool(inputs.permute(0, 3, 1, 2)) @ self._projection
        return (_NORM * normalize(pooled)).cpu().numpy()

    def _resize(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Squeezed, not cut square, so that the ends of a wide picture or crop count too."""
        height, width = pixels.shape[:2]
        near, far = (1 - _CROP_FRACTION) / 2, (1 + _CROP_FRACTION) / 2
        box = (near * width, near * height, far * width, far * height)
        return np.asarray(Image.fromarray(pixels).resize(self.size, Image.Resampling.BICUBIC, box))

    def _pool(self, inputs: Tensor) -> Tensor:
        on_gpu = self.device.type == "cuda"
        with torch.autocast(self.device.type, torch.float16, enabled=on_gpu):
            output = self._model(pixel_values=inputs)
        if not (hasattr(self._model, "layernorm") and hasattr(self._model.embeddings, "cls_token")):
            return torch.flatten(output.pooler_output, 1).float()
        # The class token names the subject; the patches keep more of the look.
        tokens = output.last_hidden_state.float()
        return normalize(tokens[:, 0]) + normalize(tokens[:, 1:].mean(1))


def _read_model(folder: Path) -> Any:
    model, report = transformers.AutoModel.from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    # transformers makes up what a file lacks. Classifiers lack a pooler, but theirs goes unused.
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise ValueError(f"its weights lack {min(missing)}")
    if model.config.model_type == "vit_mae":  # which hides most patches at random, as in training
        model.embeddings.random_masking = _keep_every_patch
    return getattr(model, "vision_model", model).eval()


def _keep_every_patch(patches: Tensor, *_: Any, **__: Any) -> tuple[Tensor, None, None]:
    return patches, None, None


def _fixed_projection(native: int, width: int) -> Tensor:
    """(native, width): zero padding, or for a wide model a random projection (Achlioptas, 2003)."""
    if native <= width:
        return torch.eye(native, width)
    # NumPy promises that this generator's stream never changes.
    return torch.from_numpy(np.random.RandomState(0).choice((-1.0, 1.0), (native, width))).float()
