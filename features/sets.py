"""The feature sets, by name. Importing this is cheap: each set's libraries load on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from features.decoding import Picture

# Raise a set's version whenever its numbers change, so that collections are extracted again.
_VERSIONS = {"classic": 1, "paper": 1, "neural": 1}


class FeaturesUnavailable(RuntimeError):
    """A feature set cannot be used here. The message says what is missing."""


@dataclass(frozen=True)
class FeatureSet:
    """Plain Euclidean distance compares its descriptors; unrelated pictures lie about 1 apart."""

    identity: str
    names: tuple[str, ...]
    duplicate_distance: float  # resized and recompressed copies are nearer than this
    batch_size: int  # pictures worth handing over in one call
    extract: Callable[[Sequence[Picture]], Sequence[NDArray[np.float32]]]

    def describe(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        """(pictures, names). Safe to call from many threads."""
        import numpy as np

        return np.array(self.extract(pictures), np.float32).reshape(-1, len(self.names))


def identify(name: str, neural_model: str = "facebook/dinov2-small") -> str:
    """The identity that is stored with descriptors, such as `classic-1`."""
    if name not in _VERSIONS:
        raise FeaturesUnavailable(f"no feature set is called {name!r}: use {', '.join(_VERSIONS)}")
    return f"{name}-{_VERSIONS[name]}" + (f":{neural_model}" if name == "neural" else "")


@cache
def load(identity: str) -> FeatureSet:
    from features import classic, paper

    for name, module in (("classic", classic), ("paper", paper)):
        if identity == identify(name):
            return FeatureSet(
                identity,
                module.NAMES,
                0.3,
                8,
                lambda ps, m=module: [m.describe(p.square) for p in ps],
            )
    raise FeaturesUnavailable(f"this version of Lookalike has no feature set {identity!r}")
