"""The fitted steps that turn a descriptor into synthesized features. Inference only."""

from dataclasses import dataclass

import numpy as np

from learning.core.kernels import block_kernel, lift
from learning.discriminant.projection import Projection
from learning.gp.trees import Trees, run_all
from learning.types import Floats

_NOVELTY_SLOPE = 50


@dataclass(frozen=True)
class Scaling:
    """Standardises each column, and with `arcsinh` tames its tails."""

    centre: Floats
    gain: Floats
    arcsinh: bool = False

    def transform(self, rows: Floats) -> Floats:
        scaled: Floats = (rows - self.centre) * self.gain
        return np.arcsinh(scaled, out=scaled) if self.arcsinh else scaled


@dataclass(frozen=True)
class Operators:
    """Composite operators: evolved formulas over the features."""

    trees: Trees
    extra_leaves: Projection | None = None  # only models converted from format 1 have them
    limits: Floats | None = None  # (2, d): outputs are mapped from this range into -1..1
    append: bool = False  # pass the features on too, before the outputs

    def transform(self, rows: Floats) -> Floats:
        leaves = np.hstack([rows, self.extra_leaves.transform(rows)]) if self.extra_leaves else rows
        if self.trees.max() >= leaves.shape[1]:  # the compiled code checks no index
            raise ValueError("a tree uses a feature that the rows lack")
        outputs = run_all(self.trees, np.ascontiguousarray(leaves.T, np.float32)).T
        if self.limits is not None:
            low, high = self.limits
            outputs = (2 * np.clip(outputs, low, high) - low - high) / (high - low)
        return np.hstack([rows, outputs]) if self.append else outputs


@dataclass(frozen=True)
class Views:
    """V whitened views of a row, each of k dimensions, and a Gaussian kernel in each."""

    centre: Floats  # (D,)
    axes: Floats  # (D, V * k), scaled so that a view's mean squared length is 1
    shares: Floats  # (V,): each view's part in the kernel

    def embed(self, rows: Floats) -> Floats:
        """(n, D) -> (V, n, k + 2), as `block_kernel` takes them."""
        shape = len(rows), len(self.shares), self.axes.shape[1] // len(self.shares)
        views = ((rows - self.centre) @ self.axes).reshape(shape)
        lengths = np.sqrt(np.einsum("nvk,nvk->vn", views, views) + np.float32(1e-12))
        # Halfway to unit length: unusual images are drawn in, but stay unusual.
        return lift(views.transpose(1, 0, 2) / np.sqrt(lengths)[..., None])


@dataclass(frozen=True)
class KernelDiscriminant:
    """One kernel discriminant direction for each class."""

    views: Views
    landmarks: Floats  # (V, k + 2, M), from `as_landmarks`
    directions: Floats  # (M, d)

    def transform(self, rows: Floats) -> Floats:
        return self.inspect(rows)[0]

    def inspect(self, rows: Floats) -> tuple[Floats, Floats]:
        """Also how familiar each row is."""
        values = block_kernel(self.views.embed(rows), self.landmarks)
        return values @ self.directions, familiarity(values)


def familiarity(values: Floats) -> Floats:
    """The log of each row's kernel value (n, M) with its nearest landmark."""
    return np.asarray(np.log(values.max(axis=1) + 1e-30))


def familiar(familiarity: Floats, threshold: float) -> Floats:
    """From 0 to 1, and a half at the threshold. A row unlike all that was seen belongs nowhere."""
    return np.asarray(0.5 + 0.5 * np.tanh(_NOVELTY_SLOPE * (familiarity - threshold)))


Stage = Scaling | Operators | KernelDiscriminant | Projection
