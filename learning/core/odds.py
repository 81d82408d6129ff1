"""From log-odds to probabilities, where only some classes exclude each other."""

from collections.abc import Iterable

import numpy as np

from learning.types import Floats, Mask

_LIMIT = 75  # single precision holds the sum of 500 such odds


def odds_and_totals(logits: Floats, competing: Mask) -> tuple[Floats, Floats]:
    """Each class's odds against the background (n, C), and 1 plus those of its competitors."""
    odds = np.exp(np.clip(logits, -_LIMIT, _LIMIT))
    return odds, 1 + rivals(odds, competing)


def rivals(values: Floats, competing: Mask) -> Floats:
    """For each class, the sum over itself and the classes that it excludes."""
    if competing.all():
        return np.asarray(values.sum(axis=1, keepdims=True))
    return np.asarray(values @ competing.astype(values.dtype))


def presence(logits: Floats, competing: Mask, gains: Iterable[Floats | float] = (1, 1)) -> Floats:
    """The probability of each class or one of its competitors, as against the background.

    `gains` multiply its log-odds where they are negative, and where they are positive.
    """
    logs = np.log(rivals(np.exp(np.clip(logits, -_LIMIT, _LIMIT)), competing))
    against = np.exp(np.minimum(-logs * np.where(logs < 0, *gains), _LIMIT))
    return np.asarray(1 / (1 + against), np.float32)


def shares(logits: Floats, competing: Mask) -> Floats:
    """A softmax over each class and its competitors; 1 for a class that has none."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -_LIMIT))
    return np.asarray(odds / rivals(odds, competing))
