"""Relevance feedback: "more like these, less like those"."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from learning.discriminant.kernels import Floats, sliced_rbf
from learning.discriminant.scatter import scatters, solve
from learning.model import Model
from learning.ranking import Points, score

_UNMARKED_VECTORS = 80
_UNMARKED_WEIGHT = 3.0  # of all the candidates together, in marks
_RIDGE = 0.02
_MODEL_WEIGHT = 0.3


def score_feedback(
    model: Model | None, positives: Points, negatives: Points, candidates: Points
) -> NDArray[np.float32]:
    """How relevant each candidate is, from 0 to 1, given at least one positive.

    A kernel discriminant parts the positives from the negatives and from the candidates, which
    count as faint negatives: most of them are, and they show which likenesses are commonplace.
    """
    liked, unmarked = len(positives.descriptors), len(candidates.descriptors)
    marked = liked + len(negatives.descriptors)
    if not liked:
        raise ValueError("Feedback needs at least one positive image.")
    if marked == 1 or not unmarked:
        return score(model, Points(positives.descriptors[:1], positives.codes[:1]), candidates)
    spaced = np.unique(np.arange(_UNMARKED_VECTORS) * unmarked // _UNMARKED_VECTORS)
    vectors = np.concatenate([np.arange(marked), marked + spaced])
    features = _kernel_values([positives, negatives, candidates], vectors)
    memberships = np.zeros((len(features), 2))
    memberships[:liked, 0] = memberships[liked:marked, 1] = 1
    memberships[marked:, 1] = _UNMARKED_WEIGHT / unmarked
    return _relevance(features, memberships, vectors)[marked:]


def _kernel_values(groups: list[Points], vectors: NDArray[np.intp]) -> Floats:
    """Likeness of looks and, with a model, of class probabilities."""
    features = sliced_rbf(np.concatenate([group.descriptors for group in groups]), vectors)
    if groups[0].codes.size:
        roots = np.sqrt(np.abs(np.concatenate([g.codes for g in groups if len(g.codes)])))
        features += _MODEL_WEIGHT * roots @ roots[vectors].T
    return features


def _relevance(
    features: Floats, memberships: Floats, vectors: NDArray[np.intp]
) -> NDArray[np.float32]:
    """The Fisher discriminant, squashed so that the two classes' means lie near 1 and near 0."""
    _, between_root, within = scatters(features, memberships)
    roughness = _RIDGE / memberships.sum() * features[vectors]
    directions, _ = solve(between_root, within + roughness, shrinkage=1e-4)
    values = features @ directions[:, 0]
    wanted, unwanted = values @ memberships / memberships.sum(axis=0)
    position = (values - unwanted) / (wanted - unwanted or np.inf)
    return np.asarray(expit(4 * position - 2), np.float32)
