"""The `neural` feature set: finding a pretrained model, and reading it once when first needed."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from features.registry import FeaturesUnavailable

if TYPE_CHECKING:
    from features.image.decode import Picture
    from features.jit import Floats
    from features.neural.network import Network

# transformers 5 saves a processor of text and pictures as processor_config.json.
_FILES = ["config.json", "*processor_config.json", "model*.safetensors*"]
# Every model is brought to this width, so training and storage never need the model itself.
NAMES = tuple(f"neural_{index}" for index in range(384))

if sys.platform == "darwin":
    # torch and FAISS each bring a libomp, and the second to start aborts the process. Two can
    # coexist as long as torch starts no threads of its own, which `Network` sees to.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


class Embedder:
    """`model` is a name on the Hugging Face hub, or a folder with the same files."""

    def __init__(self, model: str) -> None:
        if missing := [name for name in ("torch", "transformers") if not find_spec(name)]:
            raise FeaturesUnavailable(
                f"neural features need Lookalike's `neural` extra ({' and '.join(missing)} missing)"
            )
        self._model, self._folder = model, find_model(model)
        self._network: Network | None = None
        self._reading = threading.Lock()

    def describe(self, pictures: Sequence[Picture]) -> Floats:
        with self._reading:
            self._network = self._network or self._read()
        return self._network.embed([picture.pixels for picture in pictures])

    def _read(self) -> Network:
        try:
            from features.neural.network import Network

            return Network(self._folder, len(NAMES))
        except Exception as error:  # torch, transformers and safetensors each raise their own
            raise _unavailable(f"cannot read {self._model} as a picture model", error) from error


def find_model(model: str, files: Sequence[str] = _FILES) -> Path:
    """The folder of a model that has `files`, downloaded if need be."""
    folder = Path(model)
    if not folder.is_dir():
        if folder.is_absolute() or model.startswith((".", "~")):
            raise FeaturesUnavailable(f"the model's folder {model} does not exist")
        folder = _download(model, files)
    if missing := _missing(folder, files):
        raise FeaturesUnavailable(f"the model {model} has no {missing}")
    return folder


def _missing(folder: Path, files: Sequence[str]) -> str | None:
    return next(
        (
            name.replace("*pro", "prepro").replace("*", "")
            for name in files
            if not any(folder.glob(name))
        ),
        None,
    )


def _download(model: str, files: Sequence[str]) -> Path:
    """The copy on disk comes first: it works offline, and a new upload cannot alter it."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(model, allow_patterns=list(files), local_files_only=True))
        if not _missing(folder, files):
            return folder
    try:
        return Path(snapshot_download(model, allow_patterns=list(files)))
    except Exception as error:  # the hub's errors share no base class with its HTTP library's
        raise _unavailable(f"cannot download the model {model}", error) from error


def _unavailable(what: str, error: Exception) -> FeaturesUnavailable:
    return FeaturesUnavailable(f"{what}: {(str(error).strip() or repr(error)).splitlines()[0]}")
