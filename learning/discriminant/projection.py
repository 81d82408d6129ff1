"""A fitted discriminant projection, and multiple discriminant analysis, which fits one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from learning.discriminant.kernels import Floats, Kernel
from learning.discriminant.scatter import scatters, solve


@dataclass(frozen=True)
class Basis:
    """The map from a row to its kernel values against the (M, D) kernel vectors."""

    kernel: Kernel
    vectors: Floats


def expand(rows: Floats, basis: Basis | None) -> Floats:
    """(n, D) -> (n, M) kernel values; with no basis, the rows themselves."""
    return rows if basis is None else basis.kernel(rows, basis.vectors)


@dataclass(frozen=True)
class Projection:
    """x -> (expand(x) - mean) @ directions."""

    mean: Floats
    directions: Floats
    basis: Basis | None = None

    def transform(self, rows: Floats) -> Floats:
        """(n, D) -> (n, d)."""
        return (expand(rows, self.basis) - self.mean) @ self.directions

    def to_arrays(self) -> dict[str, Floats]:
        arrays = {"mean": self.mean, "directions": self.directions}
        if self.basis is not None:
            arrays |= {"kernel": np.array(self.basis.kernel, float), "vectors": self.basis.vectors}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        basis = None
        if "kernel" in arrays:
            width, degree = arrays["kernel"]
            basis = Basis(Kernel(float(width), int(degree)), arrays["vectors"])
        return cls(arrays["mean"], arrays["directions"], basis)


def fit_mda(
    rows: Floats, memberships: Floats, shrinkage: float, basis: Basis | None = None
) -> Projection:
    """The C - 1 directions that best part the classes, given soft (n, C) memberships.

    The shrunk within-class scatter of the result is the identity. With a basis this is kernel MDA.
    """
    mean, between_root, within = scatters(expand(rows, basis), memberships)
    directions, _ = solve(between_root, within, shrinkage)
    return Projection(mean, directions[:, : max(memberships.shape[1] - 1, 1)], basis)
