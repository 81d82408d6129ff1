"""The default learner's result: each class's evidence, and its formula. Inference only."""

from dataclasses import dataclass

import numpy as np

from learning.core.gaussians import Gaussians, softmax
from learning.core.kernels import block_kernel, largest
from learning.core.odds import presence, shares
from learning.gp.trees import Trees, run_all
from learning.stages import KernelDiscriminant, Scaling, Views, familiar, familiarity
from learning.types import Floats, Integers, Mask

NEIGHBOURS = 8
LEAVES = ("all", "neighbours")  # and then one for each block, if there are several
_COMMON = 0.7
_LEVELLING = 0.8
_CLUSTER_SHARPNESS = 5
_DOUBT = 0.04


@dataclass(frozen=True)
class Neighbours:
    """The training images, in a metric that owes nothing to the labels."""

    view: Views
    vectors: Floats  # (n, k), of unit length

    def find(self, features: Floats) -> Integers:
        """The nearest training images of each row, (n, NEIGHBOURS)."""
        return largest(self.view.embed(features)[0, :, :-2] @ self.vectors.T, NEIGHBOURS)


@dataclass(frozen=True)
class Rivalry:
    """One or more Gaussians for each class, in the space of the classes' `all`."""

    gaussians: Gaussians
    starts: Integers  # (C,): each class's first component

    def densities(self, points: Floats) -> Floats:
        """Log joint densities, (n, C)."""
        logs = self.gaussians.log_joint(points)
        return np.asarray(
            np.maximum.reduceat(logs - logs.max(axis=1)[:, None], self.starts, 1), "f4"
        )


@dataclass(frozen=True)
class Calibration:
    """From the evidence to probabilities: whether an image has a class at all, and which."""

    known_share: float  # of the collection, which is of some class
    slopes: Floats  # (C,): with the intercepts, from evidence to log-odds against the background
    intercepts: Floats
    gains: Floats  # (2, C): see `presence`
    blend: Floats  # (2,): the factors on the formulas' log-odds and on the Gaussians'
    competing: Mask  # (C, C)

    def probabilities(self, values: Floats, whole: Floats, densities: Floats) -> Floats:
        """(n, C), from the formulas' values, `all` and the Gaussians' densities."""
        logits = standing_out(values, whole, self.known_share) * self.slopes + self.intercepts
        which = self.blend[0] * (values * self.slopes + self.intercepts) + self.blend[1] * densities
        return presence(logits, self.competing, self.gains) * shares(which, self.competing)


def standing_out(values: Floats, whole: Floats, known_share: float) -> Floats:
    """The evidence against the background. A formula parts a class from the rest of the collection,
    so where that is mostly other classes, `all` tells better what is of none.
    """
    return np.asarray((1 - known_share) * values + known_share * whole)


@dataclass(frozen=True)
class Levelling:
    """Evens out how far images' kernel values stray from the usual ones.

    Otherwise those that stray most would rank high for every class, and EM would drift to them.
    """

    usual: Floats  # (M,)
    spread: float

    @classmethod
    def of(cls, values: Floats) -> "Levelling":
        usual = values.mean(axis=0)
        return cls(usual, float((values[:1000] - usual).std(axis=1).mean()) + 1e-6)

    def apply(self, values: Floats) -> Floats:
        """(n, M), in place."""
        values -= self.usual
        squares = np.einsum("nm,nm->n", values, values) / values.shape[1] - values.mean(axis=1) ** 2
        values *= np.maximum(squares / self.spread**2, 0.05)[:, None] ** (-_LEVELLING / 2)
        return np.add(values, self.usual, out=values)


@dataclass(frozen=True)
class Evidence:
    """For each class, the leaves of its formula, as standard scores over the collection."""

    discriminant: KernelDiscriminant  # columns: `all` (C), then background clusters (K)
    levelling: Levelling
    block_directions: Floats  # (blocks, k + 2, C), each in its own view
    training_values: Floats  # (n, C): `all`, of each of `Neighbours.vectors`
    centres: Floats  # (leaves, C)

    def inspect(self, features: Floats, near: Integers) -> tuple[Floats, Floats, Floats]:
        """Leaves (leaves, n, C), cluster scores (n, K), and each row's familiarity (n,)."""
        lifted = self.discriminant.views.embed(features)
        known = familiarity(values := block_kernel(lifted, self.discriminant.landmarks))
        return *self.weigh(lifted, self.levelling.apply(values), near), known

    def weigh(self, lifted: Floats, values: Floats, near: Integers) -> tuple[Floats, Floats]:
        count = self.centres.shape[1]
        whole, clusters = np.split(values @ self.discriminant.directions, [count], axis=1)
        votes = self.training_values[near].mean(axis=1, dtype=np.float32)
        leaves = np.array([whole, votes, *lifted[1:] @ self.block_directions])
        leaves -= self.centres[:, None]
        leaves[len(LEAVES) :] = contrasts(leaves[len(LEAVES) :])
        return leaves, clusters


def contrasts(blocks: Floats) -> Floats:
    """Each block's evidence (blocks, ...), less most of their mean, which `all` holds already."""
    return np.asarray(blocks - _COMMON * blocks.sum(axis=0) / max(len(blocks), 1))


@dataclass(frozen=True)
class Formulas:
    """Each class's tree, with what gives its values the mean and spread of the plain formula's."""

    trees: Trees  # (C, width)
    gains: Floats  # (C,)
    shifts: Floats

    def values(self, leaves: Floats) -> Floats:
        return np.asarray(combine(self.trees, leaves) * self.gains + self.shifts)


def combine(trees: Trees, leaves: Floats) -> Floats:
    """Each class's formula (C, width) on its own leaves (leaves, n, C) -> (n, C)."""
    count, rows, classes = leaves.shape
    if trees.max() >= count or len(trees) != classes:  # the compiled code checks no index
        raise ValueError("a formula uses evidence that the model lacks")
    columns = np.ascontiguousarray(leaves.transpose(2, 0, 1), np.float32)
    shifted = trees + (trees >= 0) * count * np.arange(classes, dtype=np.int32)[:, None]
    return run_all(shifted.astype(np.int32), columns.reshape(count * classes, rows)).T


@dataclass(frozen=True)
class Outliers:
    """Rows beyond a Mahalanobis distance are novel."""

    centre: Floats  # (D,)
    axes: Floats  # (D, k): the principal ones, each scaled by how much of it is not counted
    limit: float

    def known(self, rows: Floats) -> Floats:
        """From 0 to 1, and a half at the limit."""
        gaps = rows - self.centre
        distances = (gaps**2).sum(1) - ((gaps @ self.axes) ** 2).sum(1)
        return np.asarray(0.5 + 0.5 * np.tanh(10 * (1 - distances / self.limit)))


@dataclass(frozen=True)
class Detector:
    scaling: Scaling
    neighbours: Neighbours
    evidence: Evidence
    formulas: Formulas
    rivalry: Rivalry
    calibration: Calibration
    novelty_threshold: float
    outliers: Outliers | None

    def inspect(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The leaves, the cluster scores, and how far each row is from novel, from 0 to 1."""
        features = self.scaling.transform(rows)
        leaves, clusters, nearness = self.evidence.inspect(features, self.neighbours.find(features))
        known = familiar(nearness, self.novelty_threshold)
        if self.outliers:
            known = np.minimum(known, self.outliers.known(rows))
        return leaves, clusters, known

    def synthesize(self, rows: Floats) -> Floats:
        leaves, clusters, _ = self.inspect(rows)
        logits = self.formulas.values(leaves) * self.calibration.slopes
        return np.hstack([logits, _CLUSTER_SHARPNESS * clusters])

    def posteriors(self, rows: Floats) -> Floats:
        """The classes, then the clusters, which share what the classes leave."""
        leaves, clusters, known = self.inspect(rows)
        densities = self.rivalry.densities(leaves[0])
        values = self.formulas.values(leaves)
        classes = self.calibration.probabilities(values, leaves[0], densities)
        # A thin background is mostly doubtful members, which should not attract each other.
        weight = min(2 * (1 - self.calibration.known_share), 1)
        left = weight * np.maximum(1 - classes.sum(axis=1, keepdims=True), 0)
        # Short of certainty, by the evidence, so that the surest images keep an order in float16.
        classes *= 1 - _DOUBT * classes**4 / (
            1 + np.maximum(values * self.calibration.slopes, 0) / 10
        )
        both = np.hstack([classes, left * softmax(_CLUSTER_SHARPNESS * clusters)])
        return np.asarray(both * known[:, None])

    def novelty(self, rows: Floats) -> Floats:
        return 1 - self.inspect(rows)[2]
