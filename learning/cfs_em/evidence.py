"""The M-step: kernel discriminants, as least squares on memberships (Cai, He and Han, 2011)."""

from typing import NamedTuple

import numpy as np

from learning.cfs_em.formulas import NEIGHBOURS_WEIGHT, evolve_formulas, plain_formulas
from learning.cfs_em.rivalry import fit_rivalry
from learning.core.kernels import as_landmarks, block_kernel
from learning.core.odds import shares
from learning.core.ridge import NYSTROEM_RIDGE, Ridge, lower_root, solve_lower
from learning.detector import (
    LEAVES,
    Evidence,
    Formulas,
    Levelling,
    Rivalry,
    combine,
    contrasts,
    standing_out,
)
from learning.gp.trees import Trees
from learning.labels import Labels
from learning.stages import KernelDiscriminant, Views, familiarity
from learning.types import Floats, Integers, Mask

FIRST_LANDMARKS = 512  # suffice for the labels alone, and for EM's first steps
# The images that a query is compared with. Many classes need more: about ten each.
_LANDMARKS, _FOLD_LANDMARKS = (1024, 2560), 704
_GAMMA = 0.8  # the kernel is exp(-0.8) for unrelated images
# Against a ridge of 1: an answer's weight, and an unlabelled image's.
_LABELS_ALONE = (6.0, 0.15)
_WITH_GUESSES = (24.0, 1.0)
# Of the evidence, which keeps EM from drifting: among background, and where all have a class.
_LABELS_SHARE = (0.55, 0.2)
_BLOCK_WEIGHTS = (0.2, 0.03)
_LEAST_AGAINST = 2
_SOFTENING = 0.4
_FIRST_SLOPE = 8
_NOISE_REACH = 130


class KernelSpace:
    """Nyström features. The root is triangular, so the first need only the first landmarks."""

    def __init__(self, features: Floats, views: Views, landmarks: Integers) -> None:
        self.views, self.lifted = views, views.embed(features)
        self.landmarks = as_landmarks(self.lifted[:, landmarks], views.shares, _GAMMA)
        values = block_kernel(self.lifted, self.landmarks)
        self.root = lower_root(values[landmarks], NYSTROEM_RIDGE)
        self.familiarity = familiarity(values)
        self.levelling = Levelling.of(values)
        self.values = self.levelling.apply(values)
        self.features = solve_lower(self.root, self.values.T).T


def choose_landmarks(labels: Labels, memberships: Floats, used: Mask) -> Integers:
    """The answered rows, then likely members and other rows in turn."""
    order = np.arange(len(used), dtype=np.float64)
    likely = ~labels.answered & (memberships.max(axis=1) > 0.2)
    for kind in (likely, ~likely):
        order[kind] = np.arange(kind.sum())
    order[labels.answered] = np.arange(-labels.answered.sum(), 0)
    # In a large collection the folds cost most, and they only place the cuts.
    least = _FOLD_LANDMARKS if not used.all() and len(used) > 2000 else _LANDMARKS[0]
    count = min(used.sum(), np.clip(10 * len(labels.class_ids), least, _LANDMARKS[1]))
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
        answer, guess = weights
        # Where a class's labels would outweigh all the rest, everything would seem to be of it.
        most, answers = labels.positive[used].sum(axis=0).max(), labels.answered[used].sum()
        lacking = answer * (_LEAST_AGAINST * most - (answers - most))
        guess = np.clip(lacking / max(used.sum() - answers, 1), guess, answer / 2)
        self.weights = np.asarray(used * np.where(labels.answered, answer, guess), np.float32)
        self.ridge = Ridge(features, self.weights)

    def fit(self, memberships: Floats | Mask) -> Fit:
        means = np.asarray(self.weights @ memberships / self.weights.sum(), np.float32)
        coefficients = self.ridge.coefficients(targets := np.asarray(memberships - means, "f4"))
        values = self.ridge.leave_one_out(targets, coefficients)
        spread = values.std(axis=0) + 1e-3 * means + 1e-9
        return Fit(coefficients / spread, means / spread, (values + means) / spread)


class Run:
    """EM in one space, on the `used` rows. No row is placed by its own guess.

    `near` (n, NEIGHBOURS) are each row's nearest others.
    """

    def __init__(self, space: KernelSpace, labels: Labels, near: Integers, used: Mask) -> None:
        self.space, self.labels, self.near, self.used = space, labels, near, used
        first = Regression(space.features[:, :FIRST_LANDMARKS], labels, used, _LABELS_ALONE)
        alone = first.fit(labels.positive)
        padding = (0, space.features.shape[1] - len(alone.coefficients)), (0, 0)
        self.fit = self.alone = alone._replace(coefficients=np.pad(alone.coefficients, padding))
        self.memberships: Floats = labels.positive.astype(np.float32)
        self.guessed = Regression(space.features, labels, used, _WITH_GUESSES)
        self.steps = 0
        self.trees = plain_formulas(len(labels.class_ids), len(space.lifted) - 1)
        self._terms: Floats = np.zeros((1, 1), np.float32)

    def adopt(self, trees: Trees | None, seed: int = 0) -> None:
        """Take these formulas, or evolve them.

        The blocks learn from the labels alone: EM's guesses would only echo `all`.
        """
        views, (count, classes) = self.space.lifted[1:], self.labels.stated.shape
        leaves = np.zeros((len(LEAVES) + len(views), count, classes), np.float32)
        self._directions = np.zeros((len(views), views.shape[2], classes), np.float32)
        self._centres, blocks = np.zeros((len(views), classes), np.float32), leaves[len(LEAVES) :]
        for block, view in enumerate(views):
            own = Regression(view[:, :-2], self.labels, self.used, _BLOCK_WEIGHTS).fit(
                self.labels.positive
            )
            self._directions[block, :-2] = own.coefficients
            self._centres[block] = (mean := own.values.mean(axis=0)) - own.intercepts
            blocks[block] = own.values - mean
        if trees is None:
            members = self.labels.positive & self.used[:, None]
            trees = evolve_formulas(self._plain(), blocks, members, seed)
        blocks[:] = contrasts(blocks)
        self.trees, self._terms = trees, combine(trees, leaves)

    def _plain(self) -> Floats:
        around = self.fit.around(self.near)
        return np.asarray(self.fit.values + NEIGHBOURS_WEIGHT * around / _spread(around))

    def formulas(self) -> tuple[Formulas, Floats]:
        """Also their values (n, C)."""
        values = (plain := self._plain()) + self._terms
        gains = _spread(plain) / _spread(values)
        shifts = plain.mean(axis=0) - gains * values.mean(axis=0)
        return Formulas(self.trees, gains, shifts), values * gains + shifts

    def evidence(self, known_share: float) -> tuple[Floats, Floats]:
        """(n, C) and its unit (C,). Each run has its own, so that the folds' cuts suit any."""
        values = standing_out(self.formulas()[1], self.fit.values, known_share)
        return values / (unit := units(values)), np.asarray(unit, np.float32)

    def rivalry(self) -> Rivalry:
        return fit_rivalry(self.fit.values[self.used], self.memberships[self.used])

    def shares(self) -> Floats:
        """Among competing classes. The labels alone are too few for Gaussians."""
        if self.steps:
            logits = _SOFTENING * self.rivalry().densities(self.fit.values)
        else:
            # Not from the mean: that of a large class would hand its outskirts to the small ones.
            logits = _FIRST_SLOPE * self.fit.values / units(self.fit.values)
        return shares(logits, self.labels.competing)

    def step(self, present: Floats) -> None:
        """An E-step, given the probability of each class or a competitor, and an M-step."""
        self.memberships = np.where(
            self.labels.known, self.labels.positive, present * self.shares()
        )
        known = np.minimum(self.memberships.sum(axis=1), 1).mean()
        share = float(np.interp(known, (0, 1), _LABELS_SHARE))
        self.fit = self.guessed.fit(self.memberships).blended(self.alone, share)
        self.steps += 1

    def finish(self, background: Floats) -> Evidence:
        """What puts new rows into the same space. `background` holds the clusters' memberships."""
        space, clusters = self.space, self.guessed.fit(background)
        sharp = clusters.coefficients / np.maximum(units(clusters.values), 1)
        coefficients = np.hstack([self.fit.coefficients, sharp], dtype="f4")
        directions = np.ascontiguousarray(solve_lower(space.root, coefficients, "T"))
        votes = self.fit.values / _spread(self.fit.around(self.near))
        centres = np.vstack([-self.fit.intercepts, np.zeros_like(votes[0]), self._centres])
        discriminant = KernelDiscriminant(space.views, space.landmarks, directions)
        stored = np.clip(votes, -1e4, 1e4).astype(np.float16)
        return Evidence(
            discriminant, space.levelling, self._directions, stored, centres.astype("f4")
        )


def _spread(values: Floats) -> Floats:
    return np.asarray(values.std(axis=0) + 1e-3)
