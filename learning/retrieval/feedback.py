"""Relevance feedback: "more like these, less like those".

A kernel Fisher discriminant (Mika et al., 1999) parts the positives from the negatives and from the
candidates, which count as faint negatives: most are, and they show what is commonplace. A plain
kernel draws up a shortlist, and one fitted to the shortlist puts it in order.
"""

import numpy as np
import scipy  # which loads its slow parts on first use

from learning.core.kernels import Kernel, mean_squared_distance, nearest_neighbours
from learning.core.scatter import scatters, solve
from learning.model import Model
from learning.retrieval.adaptive_kernel import adaptive_kernel, spaced
from learning.retrieval.ranking import Points, score
from learning.types import Floats, Floats32, Integers, Mask

_SHORTLIST = 300
_BACKGROUND = 60  # candidates that stand for all the others
_UNMARKED_WEIGHT = 1.5  # of all the candidates together, in marks
_TRUST = 0.5  # in the first pass's guesses
_RIDGE = 0.04
_NEIGHBOURS = 5
_SMOOTHING = 0.3  # the neighbours' share in a score
_MODEL_WEIGHT = 0.2


def score_feedback(
    model: Model | None, positives: Points, negatives: Points, candidates: Points
) -> Floats32:
    """How relevant each candidate is, from 0 to 1. One positive alone is an ordinary search."""
    liked, unmarked = len(positives.descriptors), len(candidates.descriptors)
    marked = liked + len(negatives.descriptors)
    if not liked:
        raise ValueError("Feedback needs at least one positive image.")
    if marked == 1 or not unmarked:
        return score(model, positives.row(0), candidates)
    groups = [group for group in (positives, negatives, candidates) if len(group.descriptors)]
    points = Points(*map(np.concatenate, zip(*groups, strict=True)))
    points = points._replace(posteriors=_class_features(model, points.posteriors, liked))
    memberships = np.zeros((marked + unmarked, 2))
    memberships[:liked, 0] = memberships[liked:marked, 1] = 1
    memberships[marked:, 1] = _UNMARKED_WEIGHT / unmarked

    rows = points.descriptors
    kernel = Kernel(mean_squared_distance(rows[spaced(len(rows), 200)]) / 2.5)
    rough = _discriminate(kernel(rows, rows[:marked]), points, memberships, np.arange(marked))
    scores = _squash(rough)
    _rerank(points, memberships, scores, marked)
    return scores[marked:]


def _rerank(points: Points, memberships: Floats, scores: Floats32, marked: int) -> None:
    """Score the best candidates again, in place, and keep all the others below them."""
    order = marked + np.argsort(-scores[marked:], kind="stable")
    shortlist, background = order[:_SHORTLIST], order[spaced(len(order), _BACKGROUND)]
    others = np.setdiff1d(background, shortlist)
    memberships[others, 1] = _UNMARKED_WEIGHT / len(background)
    # An E-step. Without it, likely candidates would count as negatives as fully as any other.
    guesses = _TRUST * scores[marked:, None]
    memberships[marked:] = memberships[marked:, 1:] * np.hstack([guesses, 1 - guesses])
    kept = np.concatenate([np.arange(marked), shortlist, others])
    is_landmark = (kept < marked) | np.isin(kept, background)
    values = _fine(points.take(kept), memberships[kept], is_landmark, marked)
    refined = _squash(values[marked : marked + len(shortlist)])
    scores *= refined.min()
    scores[shortlist] = refined


def _class_features(model: Model | None, posteriors: Floats, liked: int) -> Floats32:
    """What the model adds to the kernel: nothing, unless the positives are of one known class."""
    if model is None or not posteriors.size:
        return np.empty((len(posteriors), 0), np.float32)
    probabilities = model.probabilities(posteriors)
    agreement = probabilities[:liked].mean(axis=0).max()
    return np.asarray(np.sqrt(_MODEL_WEIGHT * agreement**4 * probabilities), np.float32)


def _fine(points: Points, memberships: Floats, chosen: Mask, marked: int) -> Floats:
    rows, landmarks = points.descriptors, np.flatnonzero(chosen)
    near = nearest_neighbours(rows, _NEIGHBOURS)
    typical = landmarks[marked:] if len(landmarks) - marked == _BACKGROUND else landmarks
    features = adaptive_kernel(rows, landmarks, rows - rows[near[:3]].mean(axis=0), typical)
    values = _discriminate(features, points, memberships, landmarks)
    smoothing = _SMOOTHING * min(len(rows) / _SHORTLIST, 1)  # among few, neighbours are unrelated
    return np.asarray((1 - smoothing) * values + smoothing * values[near].mean(axis=0))


def _discriminate(
    features: Floats, points: Points, memberships: Floats, landmarks: Integers
) -> Floats:
    """Each row's place along the Fisher direction, from the unwanted mean (0) to the wanted (1)."""
    features = features + points.posteriors @ points.posteriors[landmarks].T
    _, between_root, within = scatters(features, memberships)
    roughness = _RIDGE / memberships.sum() * features[landmarks]
    directions, _ = solve(between_root, within + roughness, shrinkage=1e-4)
    values = features @ directions[:, 0]
    wanted, unwanted = values @ memberships / memberships.sum(axis=0)
    return np.asarray((values - unwanted) / (wanted - unwanted or np.inf))


def _squash(values: Floats) -> Floats32:
    return np.asarray(scipy.special.expit(4 * values - 2), np.float32)
