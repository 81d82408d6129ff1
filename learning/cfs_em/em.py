"""Expectation-maximization of Gaussians with clamped labels (Nigam et al., 2000)."""

from dataclasses import dataclass

import numpy as np

from learning.core.gaussians import Gaussians, fit_gaussians
from learning.types import Floats

_SETTLED = 1e-3  # mean change of a row's memberships at which EM ends
_MAX_OWN_COVARIANCES = 100_000  # classes x dimensions² beyond which all share one covariance


@dataclass(frozen=True)
class EMConfig:
    """The defaults are the paper's maximum likelihood."""

    steps: int = 30
    prior: float = 0.0  # a covariance is drawn to the pooled one by this many images a dimension
    ridge: float = 1e-4  # widens every Gaussian; see `fit_gaussians`


def maximize(points: Floats, memberships: Floats, config: EMConfig) -> Gaussians:
    """The M-step: a Gaussian for each class."""
    seen = memberships.any(axis=1)
    points, memberships = points[seen], memberships[seen]
    if memberships.shape[1] * points.shape[1] ** 2 > _MAX_OWN_COVARIANCES:
        return fit_gaussians(points, memberships, 1, config.ridge)
    prior = config.prior * points.shape[1]
    pooling = prior / (prior + memberships.sum(axis=0) + 1e-9)
    return fit_gaussians(points, memberships, pooling, config.ridge)


def run_em(points: Floats, memberships: Floats, known: Floats, config: EMConfig) -> Floats:
    """Alternate the steps until the memberships (n, C) settle; a row of zeros takes no part yet."""
    for _ in range(config.steps):
        before, guesses = memberships, maximize(points, memberships, config).posteriors(points)
        memberships = np.where(known.any(1, keepdims=True), known, guesses)
        if np.abs(memberships - before).sum() < _SETTLED * len(before):
            break
    return memberships
