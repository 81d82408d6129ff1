"""Metric learning by within-class whitening (Bar-Hillel et al., 2003), neighbours included."""

import numpy as np

from learning.core.kernels import nearest_neighbours
from learning.core.ridge import lower_root, solve_lower
from learning.core.scatter import scatters, shrink
from learning.stages import Views
from learning.types import Floats

# Neighbouring columns come from one descriptor, such as colour or texture. A kernel on each third
# lets a class be known by one of them alone.
_SHARES = np.array([0.4, 0.2, 0.2, 0.2], np.float32)  # all columns, then each third
_WIDTH = 80  # dimensions kept in a view
_WITHIN_SHARE = 0.7  # of the noise; the rest is the scatter between neighbours
_SHRINKAGE = 0.35  # with many rows; it nears 1 as they fall below _FEW_ROWS
_FEW_ROWS = 100


def fit_views(rows: Floats, gains: Floats, memberships: Floats, guessed: bool) -> Views:
    """Whiten `rows * gains` by what varies within classes and between neighbours.

    Once unlabelled rows have `guessed` memberships, there are enough to weigh each column too.
    """
    centre, seen = rows.mean(axis=0), memberships.any(axis=1)
    _, between_root, within = scatters(rows[seen], memberships[seen])
    if guessed:
        between = (between_root**2).sum(axis=0)
        relevance = between / (between + np.diag(within) + 1e-12)
        gains = gains * ((relevance + 0.05) ** 0.7).astype(np.float32)
    rows = (rows - centre) * gains
    noise = _WITHIN_SHARE * _unit_trace(within * np.outer(gains, gains))
    noise += (1 - _WITHIN_SHARE) * _neighbour_scatter(rows)
    total = rows.T @ rows / len(rows)
    shrinkage = _SHRINKAGE + (1 - _SHRINKAGE) / (1 + (len(rows) / _FEW_ROWS) ** 2)
    columns = np.arange(len(centre))
    parts = [columns, *np.array_split(columns, 3)] if len(columns) >= 12 else [columns]
    axes = np.zeros((len(centre), len(parts), min(len(centre), _WIDTH)), np.float32)
    for view, part in enumerate(parts):
        block = np.ix_(part, part)
        found = _white_axes(shrink(noise[block], shrinkage), total[block])
        axes[part, view, : found.shape[1]] = gains[part, None] * found
    shares = _SHARES[: len(parts)]
    return Views(centre, axes.reshape(len(centre), -1), shares / shares.sum())


def whiten(rows: Floats) -> Floats:
    """The rows as unit vectors, in a metric that owes nothing to the labels."""
    rows = rows - rows.mean(axis=0)
    white = solve_lower(lower_root(shrink(_neighbour_scatter(rows), 0.6)), rows.T).T
    return np.asarray(white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-12))


def _neighbour_scatter(rows: Floats) -> Floats:
    """The scatter, of trace 1, of the differences between rows and their two nearest."""
    some = np.arange(min(len(rows), 1500))
    gaps = np.vstack([rows[some] - rows[near] for near in nearest_neighbours(rows[:3000], 2, some)])
    return _unit_trace(gaps.T @ gaps)


def _unit_trace(scatter: Floats) -> Floats:
    """Zero, if there is no more in it than rounding."""
    trace = float(np.trace(scatter))
    return scatter / trace if trace > 1e-9 else np.zeros_like(scatter)


def _white_axes(noise: Floats, total: Floats) -> Floats:
    """The axes of most variance once the noise is white, scaled to a total variance of 1."""
    root = lower_root(noise)
    variances, axes = np.linalg.eigh(solve_lower(root, solve_lower(root, total).T))
    kept = max(float(variances[-_WIDTH:].sum()), 1e-6)
    return np.asarray(solve_lower(root, axes[:, -_WIDTH:], "T") / kept**0.5)
