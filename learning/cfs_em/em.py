"""Expectation-maximization with clamped labels (Nigam et al., 2000)."""

from dataclasses import dataclass

import numpy as np

from learning.cfs_em.spaces import Space
from learning.core.gaussians import Gaussians, fit_gaussians, softmax
from learning.types import Floats

_SETTLED = 1e-3  # mean change of a row's memberships at which EM ends
_MAX_OWN_COVARIANCES = 100_000  # components x dimensions² beyond which all share one covariance
_LEAST_TO_SPLIT = 10  # images in each half
_BIMODAL = 0.8  # share of the variance between the halves: 0.64 if normal, 0.75 if uniform


@dataclass(frozen=True)
class EMConfig:
    """The defaults are the paper's maximum likelihood."""

    steps: int = 30
    pooling: float = 0.0  # how far each covariance is shrunk to the pooled one
    prior: float = 0.0  # and further for a small class, as if by this many images a dimension
    ridge: float = 1e-4  # this and `sphere` widen every Gaussian; see `fit_gaussians`
    sphere: float = 0.0
    inverse_temperature: float = 1.0  # below 1 softens the E-step
    share_above: float = 1.0  # a shared covariance is kept if it gets this share right
    harden: bool = False  # fit to near-hard memberships, or doubt and spread feed each other
    split: bool = False  # whether a class may have several Gaussians


def maximize(points: Floats, memberships: Floats, config: EMConfig) -> tuple[Gaussians, Floats]:
    """The M-step: the Gaussians, and the (K, C) matrix of the class that each belongs to."""
    seen = memberships.any(axis=1)
    points, memberships = points[seen], memberships[seen]
    component_classes = np.eye(memberships.shape[1])
    if config.harden:
        memberships = memberships**8
        memberships /= memberships.sum(axis=1, keepdims=True)
    if config.split:
        parts = [_modes(points, column) for column in memberships.T]
        component_classes = component_classes.repeat([len(part) for part in parts], axis=0)
        memberships = np.concatenate(parts).T
    shared = fit_gaussians(points, memberships, 1, config.ridge, config.sphere)
    if len(component_classes) * points.shape[1] ** 2 > _MAX_OWN_COVARIANCES:
        return shared, component_classes
    if config.share_above < 1:
        guesses = shared.posteriors(points) @ component_classes
        agreement = (guesses * (memberships @ component_classes)).sum(axis=1)
        if agreement.mean() > config.share_above:
            return shared, component_classes
    prior = config.prior * points.shape[1]
    pooling = np.maximum(config.pooling, prior / (prior + memberships.sum(axis=0) + 1e-9))
    own = fit_gaussians(points, memberships, pooling, config.ridge, config.sphere)
    return own, component_classes


def _modes(points: Floats, weights: Floats) -> list[Floats]:
    """A class's memberships, divided for as long as its longest axis is bimodal (Otsu, 1979)."""
    members = np.flatnonzero(weights > 0.5)
    if len(members) < 2 * _LEAST_TO_SPLIT:
        return [weights]
    centre = points[members].mean(axis=0)
    centred = points[members] - centre
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = np.sort(centred @ axis)
    sizes = np.arange(_LEAST_TO_SPLIT, len(along) - _LEAST_TO_SPLIT + 1)
    between = along.cumsum()[sizes - 1] ** 2 * len(along) / (sizes * (len(along) - sizes))
    if between.max() <= _BIMODAL * (along @ along) + 1e-9:
        return [weights]
    cut = sizes[between.argmax()]
    side = (points - centre) @ axis > (along[cut - 1] + along[cut]) / 2
    if side[members].all() or not side[members].any():
        return [weights]
    return _modes(points, weights * side) + _modes(points, weights * ~side)


def run_em(space: Space, memberships: Floats, known: Floats, config: EMConfig) -> Floats:
    """Alternate the steps until the memberships (n, C) settle; a row of zeros takes no part yet."""
    for _ in range(config.steps):
        before, points = memberships, space.place(memberships)
        gaussians, component_classes = maximize(points, before, config)
        components = softmax(gaussians.log_joint(points) * config.inverse_temperature)
        memberships = np.where(known.any(1, keepdims=True), known, components @ component_classes)
        if np.abs(memberships - before).sum() < _SETTLED * len(before):
            break
    return memberships
