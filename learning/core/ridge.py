"""Ridge regression with leave-one-out values in closed form (Allen, 1974), and its features."""

from functools import cached_property

import numpy as np
import scipy  # which loads its slow parts on first use

from learning.types import Floats, Integers

NYSTROEM_RIDGE = 2e-3


class Ridge:
    """Factors features (n, k) with a weight for each row once, and then serves any targets."""

    def __init__(self, features: Floats, weights: Floats) -> None:
        self.features, self.weights = features, weights.astype(np.float32)[:, None]
        weighted = (features * np.sqrt(self.weights))[weights > 0]
        self.root = lower_root(weighted.T @ weighted, 1.0)

    @cached_property
    def _leverage(self) -> Floats:
        basis = solve_lower(self.root, self.features.T)
        leverage: Floats = self.weights * np.einsum("kn,kn->n", basis, basis)[:, None]
        return np.minimum(leverage, 0.999)

    def leave_one_out(self, targets: Floats, coefficients: Floats) -> Floats:
        """Each row's value (n, C) under the regression on all the other rows."""
        fitted = self.features @ coefficients
        return np.asarray((fitted - self._leverage * targets) / (1 - self._leverage))

    def coefficients(self, targets: Floats) -> Floats:
        """(k, C)."""
        moments = self.features.T @ (self.weights * targets)
        return solve_lower(self.root, solve_lower(self.root, moments), "T")


def nystroem(values: Floats, landmarks: Integers) -> tuple[Floats, Floats]:
    """Nyström features (Williams and Seeger, 2001), and the Cholesky factor that made them.

    `values` (n, M) are kernel values against the rows numbered in `landmarks`.
    """
    root = lower_root(values[landmarks], NYSTROEM_RIDGE)
    return solve_lower(root, values.T).T, root


def lower_root(matrix: Floats, ridge: float = 0.0) -> Floats:
    """The Cholesky factor of matrix + ridge I, in single precision."""
    matrix = matrix.astype(np.float32)
    matrix[np.diag_indices(len(matrix))] += ridge
    return np.asarray(
        scipy.linalg.cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
    )


def solve_lower(lower: Floats, right: Floats, trans: str = "N") -> Floats:
    """Solve for a lower triangular matrix or, with "T", for its transpose."""
    return np.asarray(
        scipy.linalg.solve_triangular(lower, right, trans, lower=True, check_finite=False)
    )
