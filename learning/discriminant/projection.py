"""A fitted discriminant projection, linear or on kernel values. Inference only."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads its slow parts on first use

from learning.core.kernels import Kernel
from learning.types import Floats


@dataclass(frozen=True)
class Basis:
    """The map from a row to its kernel values against the (M, D) kernel vectors."""

    kernel: Kernel
    vectors: Floats

    @cached_property
    def root(self) -> Floats:
        """The Cholesky factor of the vectors' own kernel matrix."""
        vectors = self.vectors.astype(np.float64)
        gram = self.kernel(vectors, vectors)
        return np.linalg.cholesky(gram + 1e-5 * gram.diagonal().mean() * np.eye(len(gram)))


def expand(rows: Floats, basis: Basis | None) -> Floats:
    """(n, D) -> (n, M) kernel values; with no basis, the rows themselves."""
    return rows if basis is None else basis.kernel(rows, basis.vectors)


def coordinates(rows: Floats, basis: Basis | None) -> Floats:
    """Like `expand`, but on orthonormal axes, so that a ridge acts in the kernel's own space."""
    if basis is None:
        return rows
    return np.asarray(
        scipy.linalg.solve_triangular(basis.root, expand(rows, basis).T, lower=True).T
    )


@dataclass(frozen=True)
class Projection:
    """x -> (expand(x) - mean) @ directions."""

    mean: Floats
    directions: Floats
    basis: Basis | None = None

    @property
    def width(self) -> int:
        """D, the length of a row."""
        return len(self.mean) if self.basis is None else int(self.basis.vectors.shape[1])

    def transform(self, rows: Floats) -> Floats:
        """(n, D) -> (n, d)."""
        return (expand(rows, self.basis) - self.mean) @ self.directions

    def through(self, basis: Basis | None) -> "Projection":
        """A projection fitted to `coordinates`, as one of the rows themselves."""
        if basis is None:
            return self
        directions = scipy.linalg.solve_triangular(
            basis.root, self.directions, lower=True, trans="T"
        )
        return Projection(basis.root @ self.mean, directions, basis)
