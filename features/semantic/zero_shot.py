"""Sorting pictures among some names, or none of them, with no labels.

Words place a picture only roughly, but pictures of one subject lie together. So the words' scores
and each name's mean picture are refined in turn, as in TransCLIP (Zanella and others, 2024).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from features.jit import Floats

TEMPLATES = ("{}", "a photo of {}.", "this is a photo of a {}.")
AT_LEAST = 3
_WIDTH, _NEIGHBOURS, _STEPS = 128, 10, 10
_WORDS, _LOOKS = 40, 20  # logits for a unit of cosine with the name, and with its mean picture
_ANSWER = 5  # guesses that a person's label weighs as much as
_BALANCE = 0.6  # how far the classes are pulled towards equal sizes
# A picture's height for a name runs from 0 for the typical picture to 1 for its best ones.
_TYPICAL, _BEST = 0.4, 5  # a quantile, and a count
_LOOKS_SHARE, _CUT, _SLOPE = 0.6, 0.6, 12
# A name whose best cosines lie below the first may be of no picture, and below the second it is.
_CLEAR_FIT, _LEAST_FIT = 0.11, 0.08


def name_vector(embed: Callable[[str], Floats], name: str) -> Floats:
    """The mean over a few prompts (Radford and others, 2021)."""
    words = name.replace("_", " ")
    mean = np.mean([embed(template.format(words)) for template in TEMPLATES], axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float32)


def sort_by_names(pictures: Floats, names: Floats, stated: NDArray[np.int8]) -> NDArray[np.intp]:
    """From their embeddings, the index of each picture's name, or -1.

    `stated` (pictures, names) is 1 where a picture is said to be of a name, and -1 where not.
    """
    places, cosines = _whitened(pictures), pictures @ names.T
    near = _nearest_others(places)

    def around(values: Floats) -> Floats:
        return np.asarray(sum(values[rows] for rows in near.T) / near.shape[1])

    def smoothed(values: Floats) -> Floats:
        return (values + around((values + around(values)) / 2)) / 2

    words, (liked, denied) = smoothed(cosines), (_nearest_of(places, stated == s) for s in (1, -1))
    shares = softmax(100 * (words + stated), axis=1)
    fits, _ = _heights(words, shares, np.zeros(len(words), np.float32))
    present = expit(_SLOPE * ((fits * shares).sum(axis=1) - _CUT))
    for _ in range(_STEPS):
        members = np.where(stated == 0, (shares * present[:, None]) ** 2, _ANSWER * (stated > 0))
        looks = places @ _unit(members.T @ places).T
        # A denial also speaks for the pictures that are nearer to it than to the class.
        barred = (denied > np.maximum(liked, looks)) & (stated <= 0) | (stated < 0)
        logits = _WORDS * words + _LOOKS * looks + around(shares)
        shares = _balanced(logits + 100.0 * (stated > 0) - 100.0 * barred, present)
        fits, sureness = _heights(words, shares, present, _CLEAR_FIT)
        likeness, _ = _heights(smoothed(looks), shares, present)
        heights = (1 - _LOOKS_SHARE) * fits + _LOOKS_SHARE * likeness
        best = shares.argmax(axis=1)
        own = (heights * sureness * ~barred)[np.arange(len(best)), best]
        # Where nearly all pictures have a name, a middling one surely has.
        present = expit(_SLOPE * (own - _CUT * (1 - np.mean(own > 0.5) ** 8)))
    cosines[stated < 0] = -1
    shown = np.asarray(((cosines > _LEAST_FIT) | (stated > 0)).any(axis=0))
    return _with_every_name(np.where((present > 0.5) & shown[best], best, -1), cosines)


def _whitened(pictures: Floats) -> Floats:
    """Half way, on the main axes, so that no single contrast decides who is near."""
    centred = pictures - pictures.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return _unit(centred @ axes[:, -_WIDTH:] / (np.abs(variances[-_WIDTH:]) + 1e-6) ** 0.25)


def _nearest_others(places: Floats) -> NDArray[np.intp]:
    """Fewer in a small collection, where ten would reach into other subjects."""
    count, found = int(np.clip(len(places) // 20, 1, _NEIGHBOURS)), []
    for start in range(0, len(places), 256):
        distances = -places[start : start + 256] @ places.T
        np.fill_diagonal(distances[:, start:], np.inf)
        found.append(np.argpartition(distances, count - 1, axis=1)[:, :count].copy())
    return np.concatenate(found)


def _nearest_of(places: Floats, marked: NDArray[np.bool_]) -> Floats:
    """For each column of `marked`, every picture's cosine with the nearest marked one."""
    alike = places[rows := marked.any(axis=1)] @ places.T
    return np.array([alike[own].max(axis=0, initial=-1) for own in marked[rows].T]).T


def _heights(
    scores: Floats, shares: Floats, present: Floats, clear: float = -1
) -> tuple[Floats, Floats]:
    """Also gives how far each name's best pictures come towards a `clear` score."""
    own = np.where(shares == shares.max(axis=1, keepdims=True), scores, -np.inf)
    best = np.sort(own, axis=0)[-_BEST:]
    top = np.where(np.isfinite(best), best, scores.max(axis=0)).mean(axis=0)
    # Without its members, or a subject that fills the collection would be the typical picture.
    others = (shares * present[:, None] < 0.5) | (scores == scores.min(axis=0))
    typical = np.nanquantile(np.where(others, scores, np.nan), _TYPICAL, axis=0)
    span = np.maximum(top - typical, 1e-6)
    return (scores - typical) / span, span / np.maximum(span, clear - typical)


def _balanced(logits: Floats, weights: Floats) -> Floats:
    """Sinkhorn's scaling, in part, since some names lie nearer than others to every picture."""
    shifts = np.zeros(logits.shape[1], np.float32)
    for _ in range(5):
        sizes = weights @ softmax(logits + shifts, axis=1) / (weights.sum() + 1e-9)
        shifts = _BALANCE * (shifts - np.log(sizes * len(sizes) + 1e-3))
    return np.asarray(softmax(logits + shifts, axis=1))


def _with_every_name(best: NDArray[np.intp], cosines: Floats) -> NDArray[np.intp]:
    """A name with too few pictures to learn from takes its best fits, that others can spare."""
    for name in range(cosines.shape[1]):
        for row in np.argsort(-cosines[:, name], kind="stable"):
            if (best == name).sum() >= AT_LEAST or cosines[row, name] <= _LEAST_FIT:
                break
            if best[row] < 0 or (best == best[row]).sum() > AT_LEAST:
                best[row] = name
    return best


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12), np.float32)
