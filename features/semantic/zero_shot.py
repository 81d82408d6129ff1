"""Choosing the pictures that most surely show each of some names."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from features.jit import Floats

TEMPLATES = ("{}", "a photo of {}.", "this is a photo of a {}.")
AT_LEAST = 3
RIVAL_WEIGHT = 0.5
# Of the way from the typical picture to the best ones. A rare subject then gets few.
THRESHOLD = 0.6


def name_vector(embed: Callable[[str], Floats], name: str) -> Floats:
    """The mean over a few prompts (Radford and others, 2021)."""
    words = name.replace("_", " ")
    mean = np.mean([embed(template.format(words)) for template in TEMPLATES], axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float32)


def surest(cosines: Floats, counts: Sequence[int]) -> list[NDArray[np.intp]]:
    """From (pictures, names), up to `counts` rows for each name, and no row twice."""
    # Some names lie nearer than others to every picture.
    scores = cosines - cosines.mean(axis=0)
    padded = np.column_stack([scores, np.zeros((len(scores), 2), scores.dtype)])
    second, first = np.partition(padded, -2, axis=1)[:, -2:].T
    best = scores.argmax(axis=1)
    margins = scores - RIVAL_WEIGHT * np.where(
        best[:, None] == range(len(counts)), second[:, None], first[:, None]
    )
    # A name that is no picture's best, beside a near synonym, takes a few from the others.
    for name in np.flatnonzero(np.bincount(best, minlength=len(counts)) < AT_LEAST).tolist():
        spare = (np.bincount(best, minlength=len(counts))[best] > 2 * AT_LEAST) | (best == name)
        rows = np.flatnonzero(spare)
        best[rows[np.argsort(-margins[rows, name], kind="stable")[:AT_LEAST]]] = name
    chosen = []
    for name, (margin, count) in enumerate(zip(margins.T, counts, strict=True)):
        own = np.flatnonzero(best == name)
        rows = own[np.argsort(-margin[own], kind="stable")[:count]]
        if len(rows) > AT_LEAST:
            typical = np.median(margin)
            cut = typical + THRESHOLD * (margin[rows[:AT_LEAST]].mean() - typical)
            rows = rows[: max(AT_LEAST, (margin[rows] > cut).sum())]
        chosen.append(rows)
    return chosen
