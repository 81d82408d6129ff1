"""The spaces that EM climbs in: one fixed by the trees, and one that follows the memberships."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from learning.discriminant.kernels import squared_distances
from learning.discriminant.projection import Projection
from learning.discriminant.scatter import scatters, shrink
from learning.gaussians import Floats
from learning.stages import Discriminant, Stage, Views, kernel_values

ANCHORS = 1024  # most images that a query is compared with
PARTS = 3  # views of neighbouring columns, beside the view of all of them
WHOLE_SHARE = 0.4
VIEW_WIDTH = 80
SHARPNESS = 0.7
SHRINKAGE = 0.35
WITHIN_SHARE = 0.7
RELEVANCE = 0.7
LABEL_WEIGHT = 20.0
GUESS_WEIGHT = 3.0
FEW = 100
STEADY = 4
TETHER = 0.2
_JITTER = 2e-3


class Space(Protocol):
    def place(self, memberships: Floats) -> Floats:
        """Every training row's position, (n, d), uninfluenced by the row's own membership."""

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        """What puts new rows into the same space."""


class FixedSpace:
    """The paper's: the trees' outputs as they are."""

    def __init__(self, points: Floats) -> None:
        self.points = points

    def place(self, memberships: Floats) -> Floats:
        return self.points

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        return ()


class Ridge:
    """Weighted ridge regression on fixed features, for many targets, with leave-one-out values."""

    def __init__(self, features: Floats, weights: Floats) -> None:
        weighted = features[weights > 0] * np.sqrt(weights[weights > 0])[:, None]
        self.root = _cholesky(weighted.T @ weighted, 1.0)
        self.basis = _solve(self.root, features.T).T
        self.weights = weights[:, None]
        leverage = weights * np.einsum("ij,ij->i", self.basis, self.basis)
        self.leverage = np.minimum(leverage, 0.999)[:, None]

    def held_out(self, targets: Floats) -> Floats:
        fitted = self.basis @ (self.basis.T @ (self.weights * targets))
        return np.asarray((fitted - self.leverage * targets) / (1 - self.leverage))

    def coefficients(self, targets: Floats) -> Floats:
        return _solve(self.root, self.basis.T @ (self.weights * targets), "T")


class KernelSpace:
    """A kernel discriminant: one ridge regression of each class's membership on kernel values.

    Rows must come in the order in which they are wanted as anchors. While only the labelled rows
    have memberships, only they count.
    """

    def __init__(self, rows: Floats, views: Views, labelled: NDArray[np.bool_]) -> None:
        self.views, self.labelled = views, labelled
        order = _anchor_rows(labelled)
        embedded = views.embed(rows)
        self.anchors = views.anchors(embedded[:, order], SHARPNESS)
        values = kernel_values(embedded, self.anchors)
        self.root = _cholesky(values[order], _JITTER)
        self.features = _solve(self.root, values.T).T
        # The root is triangular, so the first features are those of the first anchors alone.
        width = len(order) if labelled[order].sum() < labelled.sum() else labelled.sum()
        self.taught = Ridge(self.features[:, :width], labelled * np.float32(LABEL_WEIGHT))
        self._guessed: Ridge | None = None

    def _ridge(self, memberships: Floats) -> Ridge:
        if not memberships[~self.labelled].any():
            return self.taught
        if self._guessed is None:
            weights = np.where(self.labelled, LABEL_WEIGHT, GUESS_WEIGHT).astype(np.float32)
            self._guessed = Ridge(self.features, weights)
        return self._guessed

    def place(self, memberships: Floats) -> Floats:
        targets = _targets(memberships)
        guessed, taught = self._ridge(memberships).held_out(targets), self.taught.held_out(targets)
        points = (1 - TETHER) * guessed + TETHER * taught
        return points + memberships @ _steadying(points, memberships)

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        targets = _targets(memberships)
        weights = (1 - TETHER) * self._ridge(memberships).coefficients(targets)
        weights[: len(self.taught.root)] += TETHER * self.taught.coefficients(targets)
        used = len(weights)
        directions = np.ascontiguousarray(_solve(self.root[:used, :used], weights, "T"))
        return (
            Discriminant(self.views, np.ascontiguousarray(self.anchors[..., :used]), directions),
        )


def _steadying(points: Floats, memberships: Floats) -> Floats:
    """For each class, a shift toward where classes usually lie: few images give a noisy mean."""
    counts = memberships.sum(axis=0)[:, None]
    means = memberships.T @ points / counts
    # Ridge regression is timid about small classes, so they lie nearer the origin.
    ideal = _targets(np.eye(len(counts))) * np.sqrt(counts / counts.mean())
    fellows = counts - 1
    usual = (fellows * means * ideal).sum() / ((fellows * ideal**2).sum() + 1e-9)
    return np.asarray(STEADY / (STEADY + fellows) * (max(usual, 0.1) * ideal - means))


def linear_directions(rows: Floats, memberships: Floats) -> tuple[Projection, Floats]:
    """A linear discriminant direction for each class, and the rows' leave-one-out values on it."""
    centre, targets = rows.mean(axis=0), _targets(memberships)
    weight = 1 / (float(rows.var(axis=0).sum()) + 1e-9)
    ridge = Ridge(rows - centre, memberships.any(axis=1) * np.float32(weight))
    return Projection(centre, ridge.coefficients(targets)), ridge.held_out(targets)


def _anchor_rows(labelled: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.argsort(~labelled, kind="stable")[:ANCHORS]


def _targets(memberships: Floats) -> Floats:
    return np.asarray(memberships - 1 / memberships.shape[1], np.float32)


def _cholesky(matrix: Floats, ridge: float) -> Floats:
    matrix[np.diag_indices(len(matrix))] += ridge
    return np.asarray(cholesky(matrix, lower=True, check_finite=False))


def _solve(lower: Floats, right: Floats, trans: str = "N") -> Floats:
    return np.asarray(solve_triangular(lower, right, trans, lower=True, check_finite=False))


def neighbour_scatter(rows: Floats) -> Floats:
    """The scatter of the differences between nearest neighbours: variation that means little."""
    some = rows[:1500]
    distances = squared_distances(some, rows[:3000])
    np.fill_diagonal(distances, np.inf)
    scatter = np.zeros((rows.shape[1],) * 2, np.float32)
    for _ in range(min(2, len(rows) - 1)):
        nearest = distances.argmin(axis=1)
        distances[np.arange(len(some)), nearest] = np.inf
        gaps = some - rows[nearest]
        scatter += gaps.T @ gaps
    return scatter


def unit_trace(scatter: Floats) -> Floats:
    return scatter / max(float(np.trace(scatter)), 1e-20)


def fit_views(rows: Floats, gains: Floats, memberships: Floats, guessed: bool) -> Views:
    """Whiten by what varies within classes and between neighbours, in the whole and in parts."""
    centre = rows.mean(axis=0)
    rows = (rows - centre) * gains
    seen = memberships.any(axis=1)
    _, between_root, within = scatters(rows[seen], memberships[seen])
    if guessed:
        between = (between_root**2).sum(axis=0)
        relevance = (between / (between + np.diag(within) + 1e-12) + 0.05) ** RELEVANCE
        rows, gains = rows * relevance.astype(np.float32), gains * relevance
        within = within * np.outer(relevance, relevance)
    noise = WITHIN_SHARE * unit_trace(within) + (1 - WITHIN_SHARE) * unit_trace(
        neighbour_scatter(rows)
    )
    shrinkage = SHRINKAGE + (1 - SHRINKAGE) * FEW / (FEW + len(rows) ** 2 / FEW)
    total = rows.T @ rows / len(rows)
    columns = np.arange(len(centre))
    parts = [columns, *np.array_split(columns, PARTS)] if len(columns) >= 4 * PARTS else [columns]
    axes = np.zeros((len(centre), len(parts), min(len(centre), VIEW_WIDTH)), np.float32)
    for view, part in enumerate(parts):
        found = _white_axes(noise[np.ix_(part, part)], total[np.ix_(part, part)], shrinkage)
        axes[part, view, : found.shape[1]] = gains[part, None] * found
    shares = np.array([WHOLE_SHARE] + [(1 - WHOLE_SHARE) / PARTS] * (len(parts) - 1), np.float32)
    return Views(centre, axes.reshape(len(centre), -1), shares / shares.sum())


def _white_axes(noise: Floats, total: Floats, shrinkage: float) -> Floats:
    """The axes of most variance once the noise is white, scaled to a total variance of 1."""
    root = _cholesky(shrink(noise, shrinkage).astype(np.float32), 0)
    variances, axes = np.linalg.eigh(_solve(root, _solve(root, total).T))
    kept = max(float(variances[-VIEW_WIDTH:].sum()), 1e-6)
    return _solve(root, axes[:, -VIEW_WIDTH:], "T") / kept**0.5


def plain_looks(rows: Floats) -> Floats:
    """Unit vectors in a metric that owes nothing to the labels."""
    rows = rows - rows.mean(axis=0)
    root = _cholesky(shrink(unit_trace(neighbour_scatter(rows)), 0.6).astype(np.float32), 0)
    white = _solve(root, rows.T).T
    return np.asarray(white / (np.linalg.norm(white, axis=1, keepdims=True) + 1e-12))
