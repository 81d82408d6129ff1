"""The names of the learning methods, and the labels that they need."""

from collections.abc import Mapping
from typing import Literal

Method = Literal["cfs-em", "cfs-em-2005", "cgp", "em", "dem", "kdem"]

MAX_CLASSES = 500


class TooFewLabels(ValueError):
    """The labels cannot be learned from; the message says what is missing."""


def check_labels(counts: Mapping[str, int], method: str = "cfs-em") -> None:
    """Raise TooFewLabels unless a class has two images; the published methods need two such."""
    if len(counts) > MAX_CLASSES:
        raise TooFewLabels(
            f"Training takes at most {MAX_CLASSES} different labels and there are {len(counts)}: "
            "merge some, so that more images share each label."
        )
    needed = 1 if method == "cfs-em" else 2
    if sum(count >= 2 for count in counts.values()) >= needed:
        return
    largest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]
    have = ", ".join(f"'{label}' has {count}" for label, count in largest) or "no image is labelled"
    if needed == 1:
        raise TooFewLabels(f"Training needs a label with at least 2 images: {have}.")
    raise TooFewLabels(f"The method {method} needs at least 2 labels with 2 images each: {have}.")
