"""The spaces that EM climbs in: one fixed by the trees, and one that follows the memberships."""

from typing import Protocol

import numpy as np

from learning.core.ridge import Ridge, class_targets, lower_root, solve_lower
from learning.stages import KernelDiscriminant, Stage, Views, kernel_values
from learning.types import Floats, Mask

_MAX_LANDMARKS = 1024  # the most images that a query is compared with
_SHARPNESS = 0.7  # of the kernel, which is exp(-0.7) for unrelated images
_JITTER = 2e-3
_LABEL_WEIGHT, _GUESS_WEIGHT = 20.0, 3.0  # in the regression, against a ridge of 1
_TETHER = 0.2  # the share of the labels-only discriminant, which keeps EM from drifting
_STEADYING = 4  # a class's mean is drawn to the usual place as if by this many images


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


class KernelSpace:
    """A kernel discriminant: one ridge regression of each class's membership on kernel values.

    The landmarks are the first labelled rows and then the first others.
    """

    def __init__(self, rows: Floats, views: Views, labelled: Mask) -> None:
        self.views, self.labelled = views, labelled
        order = np.argsort(~labelled, kind="stable")[:_MAX_LANDMARKS]
        embedded = views.embed(rows)
        self.landmarks = views.landmarks(embedded[:, order], _SHARPNESS)
        values = kernel_values(embedded, self.landmarks)
        self.root = lower_root(values[order], _JITTER)
        self.features = solve_lower(self.root, values.T).T
        # The root is triangular, so the first features are those of the first landmarks alone.
        width = labelled[order].sum()
        self.taught = Ridge(self.features[:, :width], labelled * np.float32(_LABEL_WEIGHT))
        self._guessed: Ridge | None = None

    def _ridge(self, memberships: Floats) -> Ridge:
        if not memberships[~self.labelled].any():
            return self.taught
        if self._guessed is None:
            weights = np.where(self.labelled, _LABEL_WEIGHT, _GUESS_WEIGHT).astype(np.float32)
            self._guessed = Ridge(self.features, weights)
        return self._guessed

    def place(self, memberships: Floats) -> Floats:
        targets = class_targets(memberships)
        guessed, taught = self._ridge(memberships).held_out(targets), self.taught.held_out(targets)
        points = (1 - _TETHER) * guessed + _TETHER * taught
        return points + memberships @ _steadying(points, memberships)

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        targets = class_targets(memberships)
        weights = (1 - _TETHER) * self._ridge(memberships).coefficients(targets)
        weights[: len(self.taught.root)] += _TETHER * self.taught.coefficients(targets)
        used = len(weights)
        directions = solve_lower(self.root[:used, :used], weights, "T")
        arrays = map(np.ascontiguousarray, (self.landmarks[..., :used], directions))
        return (KernelDiscriminant(self.views, *arrays),)


def _steadying(points: Floats, memberships: Floats) -> Floats:
    """For each class, a shift toward where classes usually lie: few images give a noisy mean."""
    counts = memberships.sum(axis=0)[:, None]
    means = memberships.T @ points / counts
    # Ridge regression is timid about small classes, so they lie nearer the origin.
    ideal = class_targets(np.eye(len(counts))) * np.sqrt(counts / counts.mean())
    fellows = counts - 1
    usual = (fellows * means * ideal).sum() / ((fellows * ideal**2).sum() + 1e-9)
    return np.asarray(_STEADYING / (_STEADYING + fellows) * (max(usual, 0.1) * ideal - means))
