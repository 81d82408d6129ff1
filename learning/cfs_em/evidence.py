"""The M-step: kernel discriminants, as least squares on memberships (Cai, He and Han, 2011)."""

from typing import NamedTuple

import numpy as np

from learning.cfs_em.rivalry import fit_rivalry
from learning.core.kernels import as_landmarks, block_kernel
from learning.core.odds import shares
from learning.core.ridge import Ridge, nystroem, solve_lower
from learning.detector import Evidence, Rivalry
from learning.labels import Labels
from learning.stages import KernelDiscriminant, Views
from learning.types import Floats, Integers, Mask

FIRST_LANDMARKS = 512  # suffice for the labels alone, and for EM's first steps
# The images that a query is compared with. Many classes need more: about ten each.
_LANDMARKS = (1024, 2560)
_GAMMA = 0.8  # the kernel is exp(-0.8) for unrelated images
# Against a ridge of 1: an answer's weight, and an unlabelled image's.
_LABELS_ALONE = (6.0, 0.15)
_WITH_GUESSES = (16.0, 2.0)
_LABELS_SHARE = 0.3  # of the evidence, which keeps EM from drifting
_BLOCK_WEIGHTS = (0.2, 0.1)
_SMOOTHING = 0.3
_SOFTENING = 0.4
_FIRST_SLOPE = 8
_NOISE_REACH = 130


class KernelSpace:
    """Nyström features. The root is triangular, so the first need only the first landmarks."""

    def __init__(self, features: Floats, views: Views, landmarks: Integers) -> None:
        self.views, self.lifted = views, views.embed(features)
        self.landmarks = as_landmarks(self.lifted[:, landmarks], views.shares, _GAMMA)
        self.values = block_kernel(self.lifted, self.landmarks)
        self.features, self.root = nystroem(self.values, landmarks)


def choose_landmarks(labels: Labels, memberships: Floats, used: Mask) -> Integers:
    """The answered rows, then likely members and other rows in turn."""
    order = np.arange(len(used), dtype=np.float64)
    likely = ~labels.answered & (memberships.max(axis=1) > 0.2)
    for kind in (likely, ~likely):
        order[kind] = np.arange(kind.sum())
    order[labels.answered] = np.arange(-labels.answered.sum(), 0)
    count = min(used.sum(), np.clip(10 * len(labels.class_ids), *_LANDMARKS))
    return np.argsort(np.where(used, order, np.inf), kind="stable")[:count]


def units(values: Floats) -> Floats:
    """For values (n, C) that are 0 for non-members but for noise: twice each class's likely cut.

    That is where its members lie, or further if noise from the many others would reach so far.
    """
    above, below = np.maximum(values, 0), np.minimum(values, 0)
    squares = (above**2).mean(axis=0) + 1e-12
    members = (above**3).mean(axis=0) / squares + 1e-6
    rarity = np.log(np.clip(members**2 / squares - 1, 1.3, 100))
    return np.asarray(np.sqrt(members**2 + _NOISE_REACH * rarity * (below**2).mean(axis=0)))


class Fit(NamedTuple):
    """In units of the values' spread over the collection."""

    coefficients: Floats  # (k, C)
    intercepts: Floats  # (C,)
    values: Floats  # (n, C): each row's, without its own memberships

    def around(self, near: Integers) -> Floats:
        """The mean of each row's neighbours' values, without holding them all at once."""
        return np.asarray(sum(self.values[rows] for rows in near.T) / near.shape[1])

    def blended(self, other: "Fit", share: float) -> "Fit":
        return Fit(*((1 - share) * a + share * b for a, b in zip(self, other, strict=True)))


class Regression:
    """A ridge regression of memberships, in which answers and guesses have their own weights."""

    def __init__(
        self, features: Floats, labels: Labels, used: Mask, weights: tuple[float, float]
    ) -> None:
        self.weights = np.asarray(used * np.where(labels.answered, *weights), np.float32)
        self.ridge = Ridge(features, self.weights)

    def fit(self, memberships: Floats | Mask) -> Fit:
        means = np.asarray(self.weights @ memberships / self.weights.sum(), np.float32)
        coefficients = self.ridge.coefficients(targets := np.asarray(memberships - means, "f4"))
        values = self.ridge.leave_one_out(targets, coefficients)
        spread = values.std(axis=0) + 1e-3 * means + 1e-9
        return Fit(coefficients / spread, means / spread, (values + means) / spread)


class Run:
    """EM in one space, on the `used` rows. No row is placed by its own guess."""

    def __init__(self, space: KernelSpace, labels: Labels, used: Mask) -> None:
        self.space, self.labels, self.used = space, labels, used
        first = Regression(space.features[:, :FIRST_LANDMARKS], labels, used, _LABELS_ALONE)
        alone = first.fit(labels.positive)
        padding = (0, space.features.shape[1] - len(alone.coefficients)), (0, 0)
        self.fit = self.alone = alone._replace(coefficients=np.pad(alone.coefficients, padding))
        self.memberships: Floats = labels.positive.astype(np.float32)
        self.guessed = Regression(space.features, labels, used, _WITH_GUESSES)
        self.steps = 0

    def evidence(self, near: Integers) -> Floats:
        """(n, C), in `units`."""
        values = (1 - _SMOOTHING) * self.fit.values + _SMOOTHING * self.fit.around(near)
        return np.asarray(values / units(values))

    def rivalry(self) -> Rivalry:
        return fit_rivalry(self.fit.values[self.used], self.memberships[self.used])

    def shares(self) -> Floats:
        """Among competing classes. The labels alone are too few for Gaussians."""
        if self.steps:
            logits = _SOFTENING * self.rivalry().densities(self.fit.values)
        else:
            logits = self.fit.values - self.fit.values.mean(axis=0)
            logits *= _FIRST_SLOPE / max(
                logits[self.labels.positive & self.used[:, None]].mean(), 0.5
            )
        return shares(logits, self.labels.competing)

    def step(self, present: Floats) -> None:
        """An E-step, given the probability of each class or a competitor, and an M-step."""
        self.memberships = np.where(
            self.labels.known, self.labels.positive, present * self.shares()
        )
        self.fit = self.guessed.fit(self.memberships).blended(self.alone, _LABELS_SHARE)
        self.steps += 1

    def finish(self, background: Floats, near: Integers) -> Evidence:
        """What puts new rows into the same space. `background` holds the clusters' memberships."""
        space, clusters = self.space, self.guessed.fit(background)
        sharp = clusters.coefficients / np.maximum(units(clusters.values), 1)
        coefficients = np.hstack([self.fit.coefficients, sharp], dtype="f4")
        directions = np.ascontiguousarray(solve_lower(space.root, coefficients, "T"))
        votes = self.fit.values / (self.fit.around(near).std(axis=0) + 1e-3)
        centres = [-self.fit.intercepts, np.zeros_like(votes[0])]
        blocks = np.zeros((len(space.lifted) - 1, space.lifted.shape[2], votes.shape[1]), "f4")
        for block, view in zip(blocks, space.lifted[1:, :, :-2], strict=True):
            own = Regression(view, self.labels, self.used, _BLOCK_WEIGHTS).fit(self.memberships)
            block[:-2] = own.coefficients
            centres.append(own.values.mean(axis=0) - own.intercepts)
        discriminant = KernelDiscriminant(space.views, space.landmarks, directions)
        stored = np.clip(votes, -1e4, 1e4).astype(np.float16)
        return Evidence(discriminant, blocks, stored, np.array(centres, np.float32))
