"""The names of the learning methods, and the labels that they need."""

from collections.abc import Mapping
from typing import Literal

Method = Literal["cfs-em", "cfs-em-2005", "cgp", "em", "dem", "kdem"]

MAX_CLASSES = 500


class TooFewLabels(ValueError):
    """The labels cannot be learned from; the message says what is missing."""


def check_labels(counts: Mapping[str, int]) -> None:
    """Raise TooFewLabels unless two classes have two images each."""
    if len(counts) > MAX_CLASSES:
        raise TooFewLabels(
            f"Training takes at most {MAX_CLASSES} different labels and there are {len(counts)}: "
            "merge some, so that more images share each label."
        )
    if sum(count >= 2 for count in counts.values()) >= 2:
        return
    largest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:3]
    have = ", ".join(f"'{label}' has {count}" for label, count in largest)
    if len(counts) == 1:
        have += " and there is no other label"
    raise TooFewLabels(
        f"Training needs at least 2 labels with 2 images each: {have or 'no image is labelled'}."
    )
