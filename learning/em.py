"""Expectation-maximization with clamped labels."""

from dataclasses import dataclass

import numpy as np

from learning.gaussians import Floats, Gaussians, fit_gaussians, softmax
from learning.spaces import Space

_SETTLED = 1e-3  # mean change of a row's memberships at which the climb ends
_MAX_OWN_COVARIANCES = 100_000  # components x dimensions² beyond which all share one covariance
_LEAST_TO_SPLIT = 30  # images in each half


@dataclass(frozen=True)
class Climb:
    """Settings of EM; the defaults are the paper's maximum likelihood."""

    steps: int = 30
    pooling: float = 0.0
    ridge: float = 1e-4
    sharpness: float = 1.0  # below 1 softens the E-step
    split: bool = False  # whether a class may have several Gaussians


def maximize(points: Floats, memberships: Floats, settings: Climb) -> tuple[Gaussians, Floats]:
    """The M-step: the Gaussians, and the (K, C) matrix of the class that each belongs to."""
    seen = memberships.any(axis=1)
    points, memberships = points[seen], memberships[seen]
    affordable = memberships.shape[1] * points.shape[1] ** 2 <= _MAX_OWN_COVARIANCES
    pooling = settings.pooling if affordable else 1.0
    owners = np.eye(memberships.shape[1])
    return fit_gaussians(points, memberships, pooling, settings.ridge), owners


def expect(points: Floats, memberships: Floats, known: Floats, settings: Climb) -> Floats:
    """An M-step and then an E-step: new memberships, with the rows of `known` clamped."""
    gaussians, owners = maximize(points, memberships, settings)
    guesses = softmax(gaussians.log_joint(points) * settings.sharpness) @ owners
    return np.where(known.any(axis=1, keepdims=True), known, guesses)


def climb(space: Space, memberships: Floats, known: Floats, settings: Climb) -> Floats:
    """Alternate the steps until the memberships (n, C) settle; a row of zeros takes no part yet."""
    for _ in range(settings.steps):
        before = memberships
        memberships = expect(space.place(before), before, known, settings)
        if np.abs(memberships - before).sum() < _SETTLED * len(before):
            break
    return memberships
