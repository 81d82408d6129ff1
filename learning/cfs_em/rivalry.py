"""Which of several competing classes an image is of: Gaussians in the discriminant's space."""

import numpy as np
from scipy.optimize import minimize

from learning.core.gaussians import fit_gaussians
from learning.core.odds import shares
from learning.detector import Rivalry
from learning.labels import Labels
from learning.types import Floats, Mask

_MAX_OWN_COVARIANCES = 60_000  # components x dimensions² beyond which all share one covariance
_POOLING, _RIDGE, _SPHERE = 0.8, 0.01, 0.5
_LEAST_TO_SPLIT = 10  # images in each half
_BIMODAL = 0.8  # share of the variance between the halves: 0.64 if normal, 0.75 if uniform
_PRIOR = np.array([0.15, 0.3])


def fit_rivalry(points: Floats, memberships: Floats) -> Rivalry:
    """The M-step, on near-hard memberships, or doubt and spread would feed each other."""
    likeliest = memberships.max(axis=1, keepdims=True)
    seen = likeliest[:, 0] > 0.02
    points, memberships, likeliest = points[seen], memberships[seen], likeliest[seen]
    hard = (memberships / likeliest) ** 8
    hard *= np.minimum(memberships.sum(axis=1, keepdims=True), 1) / hard.sum(axis=1, keepdims=True)
    parts = [_modes(points, column) for column in hard.T]
    shared = sum(map(len, parts)) * points.shape[1] ** 2 > _MAX_OWN_COVARIANCES
    gaussians = fit_gaussians(points, np.concatenate(parts).T, shared or _POOLING, _RIDGE, _SPHERE)
    return Rivalry(gaussians, np.cumsum([0, *map(len, parts[:-1])]))


def fit_blend(logits: Floats, densities: Floats, labels: Labels, tested: Mask) -> Floats:
    """The factors on the formulas' log-odds and the Gaussians' under which held-out labels win."""
    rows = np.flatnonzero(tested)[: max(60_000 // logits.shape[1], 500)]
    logits, densities, positive = logits[rows], densities[rows], labels.positive[rows]
    doubt = 1 / (len(rows) + 2)  # a few right answers are no ground for certainty

    def loss(point: Floats) -> float:
        first, second = _PRIOR * np.exp(point)
        losses = -np.log(shares(first * logits + second * densities, labels.competing) + 1e-3)
        return float(losses[positive].sum() + doubt * losses.mean(axis=1).sum() + point @ point)

    options = {"initial_simplex": [[0, 0], [-1, 0], [0, -1]], "xatol": 0.1, "fatol": 0.1}
    return np.asarray(
        _PRIOR * np.exp(minimize(loss, [0, 0], method="Nelder-Mead", options=options).x), "f4"
    )


def _longest_axis(centred: Floats) -> Floats:
    """From the smaller Gram matrix, or the work for C classes would grow as C to the fourth."""
    if len(centred) >= centred.shape[1]:
        return np.asarray(np.linalg.eigh(centred.T @ centred)[1][:, -1])
    axis = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
    return np.asarray(axis / (np.linalg.norm(axis) + 1e-12))


def _modes(points: Floats, weights: Floats) -> list[Floats]:
    """A class's memberships, divided for as long as its longest axis is bimodal (Otsu, 1979)."""
    members = np.flatnonzero(weights > 0.5)
    if len(members) < 2 * _LEAST_TO_SPLIT:
        return [weights]
    centre = points[members].mean(axis=0)
    centred = points[members] - centre
    axis = _longest_axis(centred)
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
