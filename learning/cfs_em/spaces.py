"""The spaces that EM runs in: one fixed by the trees, and one that follows the memberships."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from learning.core.kernels import as_landmarks, block_kernel
from learning.core.ridge import Ridge, nystroem, solve_lower
from learning.stages import KernelDiscriminant, Stage, Views
from learning.types import Floats, Mask

_MAX_LANDMARKS = 1024  # the most images that a query is compared with
_GAMMA = 0.7  # the kernel is exp(-0.7) for unrelated images
_LABEL_WEIGHT, _GUESS_WEIGHT = 20.0, 3.0  # in the regression, against a ridge of 1
_SUPERVISED_SHARE = 0.2  # of the labels-only discriminant, which keeps EM from drifting
_MEAN_PRIOR = 4  # a class's mean is drawn to the usual place as if by this many images


class FixedSpace(NamedTuple):
    """The paper's: the trees' outputs as they are."""

    points: Floats

    def place(self, memberships: Floats) -> Floats:
        return self.points

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        return ()


class KernelSpace:
    """A kernel discriminant, as least squares on the memberships (Cai, He and Han, 2011)."""

    def __init__(self, rows: Floats, views: Views, labelled: Mask) -> None:
        self.views, self.labelled = views, labelled
        order = np.argsort(~labelled, kind="stable")[:_MAX_LANDMARKS]
        lifted = views.embed(rows)
        self.landmarks = as_landmarks(lifted[:, order], views.shares, _GAMMA)
        self.features, self.root = nystroem(block_kernel(lifted, self.landmarks), order)
        # The root is triangular, so the first features are those of the labelled landmarks alone.
        width = labelled[order].sum()
        self.supervised = Ridge(self.features[:, :width], labelled * _LABEL_WEIGHT)

    @cached_property
    def _semi_supervised(self) -> Ridge:
        return Ridge(self.features, np.where(self.labelled, _LABEL_WEIGHT, _GUESS_WEIGHT))

    def _ridge(self, memberships: Floats) -> Ridge:
        return self._semi_supervised if memberships[~self.labelled].any() else self.supervised

    def place(self, memberships: Floats) -> Floats:
        """Every training row's position, (n, C), uninfluenced by the row's own membership."""
        targets = _centred(memberships)
        points = (1 - _SUPERVISED_SHARE) * self._ridge(memberships).leave_one_out(targets)
        points += _SUPERVISED_SHARE * self.supervised.leave_one_out(targets)
        return points + memberships @ _mean_shrinkage(points, memberships)

    def stages(self, memberships: Floats) -> tuple[Stage, ...]:
        """What puts new rows into the same space."""
        targets = _centred(memberships)
        weights = (1 - _SUPERVISED_SHARE) * self._ridge(memberships).coefficients(targets)
        supervised, used = self.supervised.coefficients(targets), len(weights)
        weights[: len(supervised)] += _SUPERVISED_SHARE * supervised
        directions = solve_lower(self.root[:used, :used], weights, "T")
        arrays = map(np.ascontiguousarray, (self.landmarks[..., :used], directions))
        return (KernelDiscriminant(self.views, *arrays),)


Space = FixedSpace | KernelSpace


def _centred(memberships: Floats) -> Floats:
    """Regression targets (n, C), in which zero means no preference."""
    return np.asarray(memberships - 1 / memberships.shape[1], np.float32)


def _mean_shrinkage(points: Floats, memberships: Floats) -> Floats:
    """For each class, a shift toward where classes usually lie: few images give a noisy mean."""
    counts = memberships.sum(axis=0)[:, None]
    means = memberships.T @ points / counts
    # Ridge regression shrinks small classes most, so they lie nearer the origin.
    ideal = _centred(np.eye(len(counts))) * np.sqrt(counts / counts.mean())
    others = counts - 1
    usual = (others * means * ideal).sum() / ((others * ideal**2).sum() + 1e-9)
    return np.asarray(_MEAN_PRIOR / (_MEAN_PRIOR + others) * (max(usual, 0.1) * ideal - means))
