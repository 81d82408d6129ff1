"""The Bayesian classifier: a mixture of Gaussians fitted to soft memberships."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learning.core.kernels import squared_distances
from learning.types import Floats, Integers

_TINY = 1e-12


@dataclass(frozen=True)
class Gaussians:
    """K components in d dimensions."""

    weights: Floats  # (K,), summing to 1
    means: Floats  # (K, d)
    whiteners: Floats  # (K, d, d), or (1, d, d) if shared: (x - mean) @ whitener is standard normal

    @cached_property
    def _log_peaks(self) -> Floats:
        constant = self.means.shape[1] * np.log(2 * np.pi) / 2
        return np.asarray(np.log(self.weights) + np.linalg.slogdet(self.whiteners)[1] - constant)

    @cached_property
    def _white_means(self) -> Floats:
        return np.asarray((self.means[:, None] @ self.whiteners)[:, 0])

    @cached_property
    def _side_by_side(self) -> Floats:
        return np.concatenate(list(self.whiteners), axis=1)

    def distances(self, points: Floats) -> Floats:
        """Squared Mahalanobis distances, (n, K)."""
        if len(self.whiteners) == 1:
            return squared_distances(points @ self.whiteners[0], self._white_means)
        white = (points @ self._side_by_side).reshape(len(points), *self.means.shape)
        white -= self._white_means
        return np.asarray(np.einsum("nkd,nkd->nk", white, white))

    def log_joint(self, points: Floats) -> Floats:
        """log(weight * density) of every component, (n, K)."""
        return self._log_peaks - self.distances(points) / 2

    def posteriors(self, points: Floats) -> Floats:
        """The probability that each component made each point, (n, K)."""
        return softmax(self.log_joint(points))


def softmax(logits: Floats) -> Floats:
    """Rows of log-odds as probabilities."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def one_hot(classes: Integers, count: int = 0) -> Floats:
    """Memberships (n, C) of at least `count` classes; an unlabelled row's are all 0."""
    return np.asarray(classes[:, None] == np.arange(max(count, classes.max() + 1)), np.float64)


def fit_gaussians(
    points: Floats,
    memberships: Floats,
    pooling: float | Floats = 0.0,
    ridge: float = 1e-6,
    sphere: float = 0.0,
) -> Gaussians:
    """The M-step, for points (n, d) and non-negative memberships (n, K); rows need not sum to 1.

    `pooling`, from 0 to 1, moves each covariance toward the pooled one (Friedman, 1989).
    `ridge` is added to every variance, as a share of that column's variance over all points,
    and so is `sphere`, as a share of the mean variance within components.
    """
    points, memberships = np.asarray(points, np.float64), np.asarray(memberships, np.float64)
    counts = memberships.sum(axis=0) + _TINY
    mass = memberships.sum(axis=1)
    centre = mass @ points / counts.sum()
    centred = points - centre
    means = memberships.T @ centred / counts[:, None]
    total = (centred.T * mass) @ centred / counts.sum()
    covariances = (total - (means.T * counts) @ means / counts.sum())[None]
    floor = ridge * np.diag(total) + sphere * np.trace(covariances[0]) / len(total) + _TINY
    if np.any(pooling < 1):
        own = [
            (centred.T * column) @ centred / count - np.outer(mean, mean)
            for column, count, mean in zip(memberships.T, counts, means, strict=True)
        ]
        pooled = np.reshape(pooling, (-1, 1, 1))
        covariances = pooled * covariances + (1 - pooled) * np.stack(own)
    covariances = covariances + np.diag(floor)
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1)
    return Gaussians(counts / counts.sum(), means + centre, np.ascontiguousarray(whiteners))
