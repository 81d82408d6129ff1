"""A trained model: from descriptors to synthesized features to classes. Inference only."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from learning.core.gaussians import Gaussians, softmax
from learning.detector import Detector
from learning.stages import KernelDiscriminant, Stage, familiar
from learning.types import Floats, Floats32, Integers, Mask

_CHUNK = 512  # rows at a time, so that memory does not grow with the batch


@dataclass(frozen=True)
class Classifier:
    """The published methods' result: stages of feature synthesis, and Gaussians in their space."""

    stages: tuple[Stage, ...]
    gaussians: Gaussians
    component_classes: Floats  # (K, m): 1 where a component is of a class or a background cluster
    inverse_temperature: float = 1.0
    novelty_threshold: float = -100.0  # the familiarity at which a row is as likely novel as not

    def synthesize(self, rows: Floats) -> Floats:
        for stage in self.stages:
            rows = stage.transform(rows)
        return rows

    def evidence(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each component's log joint density (n, K), and each row's familiarity (n,)."""
        familiarity: Floats = np.zeros(len(rows))
        for stage in self.stages:
            if isinstance(stage, KernelDiscriminant):
                rows, familiarity = stage.inspect(rows)
            else:
                rows = stage.transform(rows)
        return self.gaussians.log_joint(rows), familiarity

    def weigh(self, log_joint: Floats, familiarity: Floats) -> Floats:
        """Calibrated posteriors (n, m)."""
        known = familiar(familiarity, self.novelty_threshold)
        components = softmax(log_joint * self.inverse_temperature)
        return np.asarray(components @ self.component_classes * known[:, None])

    def posteriors(self, rows: Floats) -> Floats:
        return self.weigh(*self.evidence(rows))

    def novelty(self, rows: Floats) -> Floats:
        return 1 - familiar(self.evidence(rows)[1], self.novelty_threshold)


@dataclass(frozen=True)
class HeldOut:
    """A model's out-of-fold predictions, kept so that a later one can be compared with it."""

    trained_checksums: NDArray[np.uint32]  # of all the labelled descriptors
    checksums: NDArray[np.uint32]  # of those that were held out
    posteriors: Floats  # (held out, C)


@dataclass(frozen=True)
class Model:
    """Its posteriors have a column for each class id, then one for each background cluster."""

    method: str
    class_ids: tuple[int, ...]  # an id repeats once classes have been merged
    classifier: Classifier | Detector
    duplicate_radius: float  # nearer descriptors are taken for copies, whatever their classes
    held_out: HeldOut

    def with_merged(self, merged_into: Mapping[int, int]) -> "Model":
        """The same model, with each id in `merged_into` replaced by its value there."""
        return replace(self, class_ids=tuple(merged_into.get(i, i) for i in self.class_ids))

    def synthesize(self, descriptors: Floats) -> Floats32:
        """(n, D) -> (n, d)."""
        return _in_chunks(self.classifier.synthesize, descriptors)

    def encode(self, descriptors: Floats) -> Floats32:
        """(n, D) -> posteriors (n, m), which no merge changes."""
        return _in_chunks(self.classifier.posteriors, descriptors)

    def novelty(self, descriptors: Floats) -> Floats32:
        """(n, D) -> (n,): how unlike all the training images each is, from 0 to 1."""
        return _in_chunks(self.classifier.novelty, descriptors)

    @cached_property
    def classes(self) -> tuple[int, ...]:
        """The distinct class ids, ascending: the columns of `probabilities` and `decide`."""
        return tuple(sorted(set(self.class_ids)))

    @cached_property
    def _competing_columns(self) -> Mask:
        if isinstance(self.classifier, Detector):
            return self.classifier.calibration.competing
        return np.ones((len(self.class_ids),) * 2, bool)

    @cached_property
    def competing(self) -> Mask:
        """(C, C): the classes that exclude each other, and each with itself."""
        merged = np.equal.outer(self.class_ids, self.classes).astype(np.float32)
        same = np.eye(len(self.classes), dtype=bool)
        return np.asarray((merged.T @ ~self._competing_columns @ merged == 0) | same)

    def probabilities(self, posteriors: Floats) -> Floats:
        """(n, m) -> a column for each of `classes`.

        Merged classes add up if they excluded each other. Otherwise the likelier counts, for two
        names of one thing are not twice the evidence.
        """
        ids = self.class_ids
        if ids == self.classes:
            return posteriors[:, : len(ids)]
        sums = posteriors[:, : len(ids)] @ (np.equal.outer(ids, ids) & self._competing_columns)
        order = np.argsort(ids)
        starts = np.searchsorted(np.take(ids, order), self.classes)
        return np.minimum(np.maximum.reduceat(sums[:, order], starts, axis=1), 1)

    def decide(self, posteriors: Floats) -> Mask:
        """(n, m) -> (n, C): the classes that each image is guessed to be of, if any.

        Those are the classes of more than even odds, and the likeliest if it has them together
        with its competitors.
        """
        probabilities = self.probabilities(posteriors)
        rows, best = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        chosen = probabilities > 0.5
        together = (probabilities * self.competing[best]).sum(axis=1)
        chosen[rows, best] = together >= 0.5
        return chosen

    def predict(self, posteriors: Floats) -> tuple[Integers, Floats]:
        """The likeliest guess's class id, or -1 for no known class, and its probability."""
        probabilities, guessed = self.probabilities(posteriors), self.decide(posteriors).any(axis=1)
        best = probabilities.argmax(axis=1)
        unknown = 1 - (probabilities * self.competing[best]).sum(axis=1)
        ids = np.where(guessed, np.take(self.classes, best), -1)
        return ids, np.where(guessed, probabilities.max(axis=1), unknown)


def pool_merged(class_ids: Sequence[int], posteriors: Floats) -> Floats:
    """Give each column of a merged class their sum, so that inner products see one class."""
    if len(set(class_ids)) == len(class_ids) or not posteriors.size:
        return posteriors
    classes, clusters = np.split(posteriors, [len(class_ids)], axis=1)
    return np.hstack([classes @ np.equal.outer(class_ids, class_ids), clusters])


def _in_chunks(function: Callable[[Floats], Floats], descriptors: Floats) -> Floats32:
    starts = range(0, max(len(descriptors), 1), _CHUNK)
    parts = [function(np.asarray(descriptors[at : at + _CHUNK], np.float32)) for at in starts]
    return np.concatenate(parts, dtype=np.float32)
