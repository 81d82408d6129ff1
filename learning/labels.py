"""What the owner has said about the training rows, and what follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from learning.types import UNLABELLED, Floats, Integers, Mask

_SLIPS = 0.02  # of a class's images may carry an excluded label by mistake
_TELLING = 3  # images that two classes would share by chance, of which none is evidence


@dataclass(frozen=True)
class Labels:
    class_ids: tuple[int, ...]  # ascending
    stated: NDArray[np.int8]  # (n, C): 1 for "of this class", -1 for "not", 0 if nothing was said
    # (n,): the rows whose labels are a machine's starting guesses. They are never taken for the
    # truth, and EM may overrule them.
    provisional: Mask

    @classmethod
    def single(cls, class_ids: ArrayLike) -> "Labels":
        """From a class id for each row, or -1."""
        given = np.asarray(class_ids)
        ids = np.unique(given[given != UNLABELLED])
        return cls(
            tuple(ids.tolist()),
            np.equal.outer(given, ids).astype(np.int8),
            np.zeros(len(given), bool),
        )

    def take(self, rows: Integers | Mask) -> "Labels":
        return replace(self, stated=self.stated[rows], provisional=self.provisional[rows])

    @cached_property
    def positive(self) -> Mask:
        return self.stated > 0

    @cached_property
    def answered(self) -> Mask:
        """(n,): the rows about which anything was said."""
        return np.asarray(self.stated.any(axis=1))

    @cached_property
    def asked(self) -> Floats:
        """(C,): about what share of a class's labels answered questions, as its denials did."""
        denials, labels = (
            (self.stated < 0).sum(axis=0),
            self.positive[~self.provisional].sum(axis=0),
        )
        return np.asarray(np.minimum(denials / (labels + 1e-6), 1), np.float32)

    @cached_property
    def rarest(self) -> Integers:
        """(n,): the column of each row's rarest label, or -1."""
        rarity = self.positive / (self.positive.sum(axis=0, dtype=np.float32) + 1)
        return np.asarray(np.pad(rarity, ((0, 0), (1, 0))).argmax(axis=1) - 1)

    @cached_property
    def competing(self) -> Mask:
        """(C, C): classes that exclude each other, and each class with itself.

        They share no image, although the owner gives each of them alone, or chance would have
        brought them together.
        """
        members = self.positive[self.positive.any(axis=1)].astype(np.float32)
        counts, alone = members.sum(axis=0), members[members.sum(axis=1) == 1].sum(axis=0)
        apart = members.T @ members <= _SLIPS * np.minimum.outer(counts, counts)
        single = 2 * alone >= counts
        shown = np.outer(single, single) | (np.outer(counts, counts) >= _TELLING * len(members))
        return np.asarray(apart & shown | np.eye(len(counts), dtype=bool))

    @cached_property
    def known(self) -> Mask:
        """(n, C): where membership was stated, or is ruled out by a competing label."""
        excluded = self.positive.astype(np.float32) @ self.competing.astype(np.float32)
        sure = ~self.provisional[:, None] & (self.positive | (excluded > 0))
        return np.asarray(sure | (self.stated < 0))
