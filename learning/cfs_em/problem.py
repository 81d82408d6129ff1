"""What a learner is given besides the descriptors."""

from typing import NamedTuple

import numpy as np

from learning.labels import Labels
from learning.types import Floats, Integers, Mask

_FEW_LABELS = 5  # a class


class Problem(NamedTuple):
    labels: Labels
    folds: Integers  # (n,): the fold that holds each row out, or -1
    groups: Integers  # (n,): the same for copies of one picture
    weights: Floats  # (n,): the images that each row stands for

    @property
    def tested(self) -> Mask:
        return self.labels.answered & (self.folds >= 0)

    @property
    def mostly_guesses(self) -> bool:
        """Whether there are starting guesses, and too few labels to place the cuts by."""
        labels = self.labels
        few = labels.positive[self.tested].sum() < _FEW_LABELS * len(labels.class_ids)
        return bool(few and labels.provisional.any())

    def known_share(self, memberships: Floats) -> float:
        """Of the collection, which is of some class."""
        return float(np.average(np.minimum(memberships.sum(axis=1), 1), weights=self.weights))

    def clamp(self, probabilities: Floats) -> Floats:
        return np.where(self.labels.known, self.labels.positive, probabilities)
