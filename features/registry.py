"""The feature sets, by name. Importing this is cheap: each set's libraries load on first use."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from string import digits
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from features.image.decode import Picture
    from features.jit import Floats

DEFAULT_MODEL = "facebook/dinov2-small"
# The module of each version of each set, the latest last. When a set's numbers change, add a
# version and keep the old one: it serves each collection until a job has described it again.
VERSIONS = {
    "classic": {1: "features.handcrafted.classic_1", 2: "features.handcrafted.classic"},
    "paper": {1: "features.handcrafted.paper"},
    "neural": {1: "features.neural.embedder"},
    "semantic": {1: "features.semantic.descriptor"},
}
# The sets that run a network: its default, and the pictures worth handing over in one call.
_NETWORKS = {"neural": (DEFAULT_MODEL, 16), "semantic": ("google/siglip2-base-patch16-224", 4)}
_loading = threading.Lock()


class FeaturesUnavailable(RuntimeError):
    """A feature set cannot be used here. The message says what is missing."""


@dataclass(frozen=True)
class FeatureSet:
    """Plain Euclidean distance compares its descriptors; unrelated pictures lie about 1 apart."""

    identity: str
    names: tuple[str, ...]
    blocks: Mapping[str, int]  # kinds of evidence, such as colour, and their widths in turn
    batch_size: int  # pictures worth handing over in one call
    describe: Callable[[Sequence[Picture]], Floats]  # (pictures, names); safe from many threads


def identify(name: str, neural_model: str = DEFAULT_MODEL) -> str:
    """The identity that is stored with descriptors, such as `classic-1`."""
    if name not in VERSIONS:
        raise FeaturesUnavailable(f"no feature set is called {name!r}: use {', '.join(VERSIONS)}")
    identity = f"{name}-{max(VERSIONS[name])}"
    if name not in _NETWORKS:
        return identity
    neural_model = _NETWORKS[name][0] if neural_model == DEFAULT_MODEL else neural_model
    folder = Path(neural_model).expanduser()
    return f"{identity}:{folder.resolve() if folder.is_dir() else neural_model}"


def latest(identity: str) -> str:
    """The newest version of the set that `identity` names."""
    name, _, rest = identity.partition("-")
    return f"{name}-{max(VERSIONS[name])}{rest.lstrip(digits)}" if name in VERSIONS else identity


def load(identity: str) -> FeatureSet:
    """One object for each identity. A neural network itself is read on the first `describe`."""
    with _loading:
        return _load(identity)


@cache
def _load(identity: str) -> FeatureSet:
    versioned, _, model = identity.partition(":")
    name, _, version = versioned.partition("-")
    if not (module_name := VERSIONS.get(name, {}).get(int(version) if version.isdecimal() else 0)):
        raise FeaturesUnavailable(f"this version of Lookalike has no feature set {identity!r}")
    module = import_module(module_name)
    describe = module.Embedder(model).describe if name in _NETWORKS else _one_by_one(module)
    batch_size = _NETWORKS[name][1] if name in _NETWORKS else 8
    blocks = getattr(module, "BLOCKS", {name: len(module.NAMES)})
    return FeatureSet(identity, module.NAMES, blocks, batch_size, describe)


def _one_by_one(module: ModuleType) -> Callable[[Sequence[Picture]], Floats]:
    import numpy as np

    def describe(pictures: Sequence[Picture]) -> Floats:
        rows = [module.describe(picture.square) for picture in pictures]
        return np.array(rows, np.float32).reshape(-1, len(module.NAMES))

    return describe
