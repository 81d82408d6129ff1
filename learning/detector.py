"""The default learner's result: each class's evidence, and its formula. Inference only."""

from dataclasses import dataclass

import numpy as np

from learning.core.gaussians import Gaussians, softmax
from learning.core.kernels import block_kernel, largest
from learning.core.odds import presence, shares
from learning.gp.trees import Trees, run_all
from learning.stages import KernelDiscriminant, Scaling, Views, familiar
from learning.types import Floats, Integers, Mask

NEIGHBOURS = 8
LEAVES = ("all", "neighbours")  # and then one for each block, if there are several
_COMMON = 0.7  # of the blocks' mean is taken from each, since `all` holds it already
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
    blend: Floats  # (2,): the factors on the formulas' log-odds and on the Gaussians'
    competing: Mask  # (C, C)

    def probabilities(
        self, values: Floats, leaves: Floats, densities: Floats, caution: float = 0.0
    ) -> Floats:
        """(n, C), from the formulas' values. `caution` is taken from the log-odds of any class."""
        logits = standing_out(values, leaves, self.known_share) * self.slopes + self.intercepts
        which = self.blend[0] * (values * self.slopes + self.intercepts) + self.blend[1] * densities
        # Where nearly all images have a class, a middling one surely has.
        present = presence(logits - caution, self.competing, 1 + 2 * self.known_share**4)
        return present * shares(which, self.competing)


def standing_out(values: Floats, leaves: Floats, known_share: float) -> Floats:
    """The evidence against the background. A formula parts a class from the rest of the collection,
    so where that is mostly other classes, `all` tells better what is of none.
    """
    return np.asarray((1 - known_share) * values + known_share * leaves[0])


@dataclass(frozen=True)
class Evidence:
    """For each class, the leaves of its formula, as standard scores over the collection."""

    discriminant: KernelDiscriminant  # columns: `all` (C), then background clusters (K)
    block_directions: Floats  # (blocks, k + 2, C), each in its own view
    training_values: Floats  # (n, C): `all`, of each of `Neighbours.vectors`
    centres: Floats  # (leaves, C)

    def inspect(self, features: Floats, near: Integers) -> tuple[Floats, Floats, Floats]:
        """Leaves (leaves, n, C), cluster scores (n, K), and each row's familiarity (n,)."""
        lifted = self.discriminant.views.embed(features)
        return self.weigh(lifted, block_kernel(lifted, self.discriminant.landmarks), near)

    def weigh(
        self, lifted: Floats, values: Floats, near: Integers
    ) -> tuple[Floats, Floats, Floats]:
        count = self.centres.shape[1]
        whole, clusters = np.split(values @ self.discriminant.directions, [count], axis=1)
        votes = self.training_values[near].mean(axis=1, dtype=np.float32)
        leaves = (
            np.array([whole, votes, *lifted[1:] @ self.block_directions]) - self.centres[:, None]
        )
        blocks = leaves[len(LEAVES) :]
        blocks -= _COMMON * blocks.sum(axis=0) / max(len(blocks), 1)
        return leaves, clusters, np.log(values.max(axis=1) + 1e-30)


def combine(trees: Trees, leaves: Floats) -> Floats:
    """Each class's formula (C, width) on its own leaves (leaves, n, C) -> (n, C)."""
    count, rows, classes = leaves.shape
    if trees.max() >= count or len(trees) != classes:  # the compiled code checks no index
        raise ValueError("a formula uses evidence that the model lacks")
    columns = np.ascontiguousarray(leaves.transpose(2, 0, 1), np.float32)
    shifted = trees + (trees >= 0) * count * np.arange(classes, dtype=np.int32)[:, None]
    return run_all(shifted.astype(np.int32), columns.reshape(count * classes, rows)).T


@dataclass(frozen=True)
class Detector:
    scaling: Scaling
    neighbours: Neighbours
    evidence: Evidence
    trees: Trees  # (C, width)
    rivalry: Rivalry
    calibration: Calibration
    novelty_threshold: float

    def inspect(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        features = self.scaling.transform(rows)
        return self.evidence.inspect(features, self.neighbours.find(features))

    def synthesize(self, rows: Floats) -> Floats:
        leaves, clusters, _ = self.inspect(rows)
        logits = combine(self.trees, leaves) * self.calibration.slopes
        return np.hstack([logits, _CLUSTER_SHARPNESS * clusters])

    def posteriors(self, rows: Floats) -> Floats:
        """The classes, then the clusters, which share what the classes leave."""
        leaves, clusters, familiarity = self.inspect(rows)
        densities = self.rivalry.densities(leaves[0])
        values = combine(self.trees, leaves)
        classes = self.calibration.probabilities(values, leaves, densities)
        # A thin background is mostly doubtful members, which should not attract each other.
        weight = min(2 * (1 - self.calibration.known_share), 1)
        left = weight * np.maximum(1 - classes.sum(axis=1, keepdims=True), 0)
        # Short of certainty, by the evidence, so that the surest images keep an order in float16.
        classes *= 1 - _DOUBT * classes**4 / (
            1 + np.maximum(values * self.calibration.slopes, 0) / 10
        )
        both = np.hstack([classes, left * softmax(_CLUSTER_SHARPNESS * clusters)])
        return np.asarray(both * familiar(familiarity, self.novelty_threshold)[:, None])

    def novelty(self, rows: Floats) -> Floats:
        return 1 - familiar(self.inspect(rows)[2], self.novelty_threshold)
