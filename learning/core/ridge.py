"""Ridge regression with leave-one-out values in closed form (Allen, 1974), and its features."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from learning.types import Floats, Integers


class Ridge:
    """Factors features (n, k) with a weight for each row once, and then serves any targets."""

    def __init__(self, features: Floats, weights: Floats) -> None:
        weights = weights.astype(np.float32)
        weighted = features[weights > 0] * np.sqrt(weights[weights > 0])[:, None]
        self.root = lower_root(weighted.T @ weighted, 1.0)
        self.basis = solve_lower(self.root, features.T).T
        self.weights = weights[:, None]
        leverage = weights * np.einsum("ij,ij->i", self.basis, self.basis)
        self.leverage = np.minimum(leverage, 0.999)[:, None]

    def leave_one_out(self, targets: Floats) -> Floats:
        """Each row's value (n, C) under the regression on all the other rows."""
        fitted = self.basis @ (self.basis.T @ (self.weights * targets))
        return np.asarray((fitted - self.leverage * targets) / (1 - self.leverage))

    def coefficients(self, targets: Floats) -> Floats:
        """(k, C)."""
        return solve_lower(self.root, self.basis.T @ (self.weights * targets), "T")


def nystroem(values: Floats, landmarks: Integers) -> tuple[Floats, Floats]:
    """Nyström features (Williams and Seeger, 2001), and the Cholesky factor that made them.

    `values` (n, M) are kernel values against the rows numbered in `landmarks`.
    """
    root = lower_root(values[landmarks], 2e-3)
    return solve_lower(root, values.T).T, root


def lower_root(matrix: Floats, ridge: float = 0.0) -> Floats:
    """The Cholesky factor of matrix + ridge I, in single precision."""
    matrix = matrix.astype(np.float32)
    matrix[np.diag_indices(len(matrix))] += ridge
    return np.asarray(cholesky(matrix, lower=True, overwrite_a=True, check_finite=False))


def solve_lower(lower: Floats, right: Floats, trans: str = "N") -> Floats:
    """Solve for a lower triangular matrix or, with "T", for its transpose."""
    return np.asarray(solve_triangular(lower, right, trans, lower=True, check_finite=False))
