"""Metric learning by whitening what varies between neighbours and within classes.

This is relevant component analysis (Bar-Hillel et al., 2003), on the whole row and on each block.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from learning.core.kernels import largest, nearest_neighbours
from learning.core.ridge import lower_root, solve_lower
from learning.core.scatter import shrink
from learning.detector import NEIGHBOURS, Neighbours
from learning.stages import Scaling, Views
from learning.types import Floats, Integers

_KNEE = 3.0  # standard deviations from which a feature grows only logarithmically
_OWN_WEIGHT = 0.4  # the power of its spread that a feature keeps within its block
_WHOLE_SHARE = 0.28  # of the kernel; the blocks share the rest
_WIDTH = 96  # dimensions kept in a view
_WITHIN_SHARE = 0.7  # of the noise; the rest is the scatter between neighbours
_SHRINKAGE = 0.35  # with many rows; it nears 1 as they fall below _FEW_ROWS
_FEW_ROWS = 100
_RELEVANCE = 0.7
_SAMPLE = 2000


class Metric:
    """All that is learned without labels. Rows should be in random order."""

    def __init__(self, rows: Floats, blocks: Sequence[int]) -> None:
        spread = rows.std(axis=0)
        spread += 0.05 * spread.mean() + 1e-9
        self.scaling = Scaling(rows.mean(axis=0), 1 / (_KNEE * spread), arcsinh=True)
        self.features = self.scaling.transform(rows)
        self.parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *blocks]))]
        self.gains, sample = spread**_OWN_WEIGHT, self.features[:_SAMPLE]
        for part in self.parts:
            self.gains[part] /= np.linalg.norm(self.gains[part] * sample[:, part].std(axis=0)) or 1
        self.centre = sample.mean(axis=0)
        sample = (sample - self.centre) * self.gains
        self.total = sample.T @ sample / len(sample)
        # Neighbours give a metric, which gives better neighbours.
        self.noise = _gap_scatter(sample, nearest_neighbours(sample, 2))
        near = _nearest_others(_unit(self.views(whole=True), self.features), 3, 2 * _SAMPLE)
        self.noise = _gap_scatter((self.features - self.centre) * self.gains, near.T)
        view = self.views(whole=True)
        self.neighbours = Neighbours(view, _unit(view, self.features))
        self.near = _nearest_others(self.neighbours.vectors, NEIGHBOURS, len(rows))

    def views(self, memberships: Floats | None = None, whole: bool = False) -> Views:
        """Given memberships (n, groups), also by what varies within groups. Rows of 0 are out."""
        noise, total, gains = self.noise, self.total, self.gains
        if memberships is not None:
            seen = np.flatnonzero(memberships.any(axis=1))[: 2 * _SAMPLE]
            rows, shares = (self.features[seen] - self.centre) * gains, memberships[seen]
            shares = shares / shares.sum(axis=1, keepdims=True)
            explained = shares @ (shares.T @ rows / (shares.sum(axis=0)[:, None] + 1))
            relevance = explained.var(axis=0) / (rows.var(axis=0) + 1e-12)
            rows = (rows - explained)[:_SAMPLE]
            noise = _WITHIN_SHARE * _unit_trace(rows.T @ rows) + (1 - _WITHIN_SHARE) * noise
            more = (relevance + 0.05) ** _RELEVANCE
            noise, total, gains = noise * (both := np.outer(more, more)), total * both, gains * more
        several = len(self.parts) > 1 and not whole
        parts = [slice(None), *self.parts * several]
        width = min(len(gains), _WIDTH if several else 3 * _WIDTH // 2)
        shrinkage = _SHRINKAGE + (1 - _SHRINKAGE) / (1 + (len(self.features) / _FEW_ROWS) ** 2)
        axes = np.zeros((len(gains), len(parts), width), np.float32)
        for view, part in enumerate(parts):
            found = _white_axes(shrink(noise[part, part], shrinkage), total[part, part], width)
            axes[part, view, : found.shape[1]] = gains[part, None] * found
        shares = np.r_[_WHOLE_SHARE, [(1 - _WHOLE_SHARE) / len(self.parts)] * (len(parts) - 1)]
        return Views(
            self.centre, axes.reshape(len(gains), -1), np.asarray(shares / shares.sum(), "f4")
        )


def _unit(view: Views, features: Floats) -> Floats:
    vectors = view.embed(features)[0, :, :-2]
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))


def _nearest_others(vectors: Floats, count: int, first: int) -> Integers:
    """(first, count): those of the first unit vectors."""
    found = []
    for start in range(0, min(len(vectors), first), 64):
        values = vectors[start : start + 64] @ vectors.T
        np.fill_diagonal(values[:, start:], -np.inf)
        found.append(largest(values, min(count, max(len(vectors) - 1, 1))))
    return np.concatenate(found)


def _gap_scatter(rows: Floats, near: Integers) -> Floats:
    """The scatter, of trace 1, of the differences between the first rows and those `near` each."""
    gaps = (rows[: len(others)] - rows[others] for others in near)
    return _unit_trace(sum((gap.T @ gap for gap in gaps), np.zeros((rows.shape[1],) * 2, "f4")))


def _unit_trace(scatter: Floats) -> Floats:
    """Zero, if there is no more in it than rounding."""
    trace = float(np.trace(scatter))
    return scatter / trace if trace > 1e-9 else np.zeros_like(scatter)


def _white_axes(noise: Floats, total: Floats, width: int) -> Floats:
    """The axes of most variance once the noise is white, scaled to a total variance of 1."""
    inverse = solve_lower(
        lower_root(noise / noise.diagonal().mean()), np.eye(len(noise), dtype="f4")
    )
    white = inverse @ total @ inverse.T
    if len(white) > 3 * width:  # subspace iteration (Halko et al., 2011) costs a fifth
        basis = np.random.default_rng(0).standard_normal((len(white), 2 * width), np.float32)
        for _ in range(2):
            basis = np.linalg.qr(white @ (white @ basis))[0]
        white, inverse = basis.T @ white @ basis, basis.T @ inverse
    variances, axes = np.linalg.eigh(white)
    kept = max(float(variances[-width:].sum()), 1e-6)
    return np.asarray(inverse.T @ axes[:, -width:] / kept**0.5)
