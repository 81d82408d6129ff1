"""Finding images of no known class, by mixture proportion estimation (Blanchard et al., 2010).

If every image were of a known class, the unlabelled ones would lie as close to the labels as the
labels lie to each other. An excess of images far from all labels measures the background.
"""

from functools import partial

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.special import betaincinv

from learning.core.gaussians import one_hot
from learning.core.kernels import squared_distances
from learning.types import Floats, Integers

_MAX_CLUSTERS = 24
_RISK = 0.01  # of seeing a background where there is none, at each cut that is tried
_RISK_OF_SIZE = 0.1  # of overrating one that is there
_SEEDS = 8  # images of a cluster that get its class
_LONGEST_RUN = 12
_MAX_LABELLED, _MAX_UNLABELLED = 600, 1500


def background_share(whitened: Floats, classes: Integers) -> float:
    """The share of the unlabelled rows that is of no known class, or 0 without clear evidence."""
    labelled, unlabelled = _sample(classes)
    if len(unlabelled) < 10:
        return 0.0
    ranks = _neighbour_ranks(whitened[np.concatenate([labelled, unlabelled])])
    ours, theirs = np.split(_closeness(ranks, classes[labelled]), [len(labelled)])
    bound = partial(_least_share, ours, _label_weights(ranks, classes[labelled]), theirs)
    return bound(_RISK_OF_SIZE) if bound(_RISK) > 0 else 0.0


def label_background(
    whitened: Floats, classes: Integers, share: float, rng: np.random.Generator
) -> Integers:
    """`classes`, with some images of each background cluster given a new class."""
    count = classes.max() + 1
    labelled, unlabelled = _sample(classes)
    ranks = _neighbour_ranks(whitened[np.concatenate([labelled, unlabelled])])
    closeness = _closeness(ranks, classes[labelled])[len(labelled) :]
    outliers = unlabelled[np.argsort(closeness)[: int(0.8 * share * len(unlabelled))]]
    if len(outliers) < 8:
        return classes
    # Smaller than the classes, since a cluster had better be pure than complete.
    wanted = min(2.5 * count * share / (1 - share) + 1, _MAX_CLUSTERS, len(outliers) / 4)
    points = whitened[outliers]
    start = points[rng.choice(len(points), int(wanted), replace=False)]
    clusters = vq(points, kmeans(points, start)[0])[0]
    extended = classes.copy()
    for number, cluster in enumerate(np.flatnonzero(np.bincount(clusters) >= 2)):
        extended[rng.permutation(outliers[clusters == cluster])[:_SEEDS]] = count + number
    return extended


def _sample(classes: Integers) -> tuple[Integers, Integers]:
    """The first labelled and unlabelled rows; rows should be in random order."""
    enough = max(_MAX_LABELLED, 5 * (classes.max() + 1))
    return np.flatnonzero(classes >= 0)[:enough], np.flatnonzero(classes < 0)[:_MAX_UNLABELLED]


def _neighbour_ranks(whitened: Floats) -> Floats:
    """(n, n): where each column comes among the row's neighbours; a row itself comes last."""
    distances = squared_distances(whitened, whitened)
    np.fill_diagonal(distances, np.inf)
    ranks = np.empty(distances.shape, np.float32)
    np.put_along_axis(ranks, distances.argsort(axis=1), np.arange(len(whitened))[None], axis=1)
    return ranks


def _closeness(ranks: Floats, classes: Integers) -> Floats:
    """How early one class's labels come among each row's neighbours. Labelled rows are first."""
    labels, others = ranks[:, : len(classes)], ranks[:, len(classes) :]
    weights = 1 / (labels + 0.6 * len(ranks) / len(classes))
    members = one_hot(classes).astype(np.float32)
    # The labels of a large class are far apart, so each class is measured by its own.
    usual = (weights[: len(classes)] @ members * members).sum(axis=0) / members.sum(axis=0)
    # Owners label runs of near-identical shots, which would make all else seem far away.
    run = np.minimum(np.partition(others, 1, axis=1)[:, 1:2], _LONGEST_RUN)
    return np.asarray(((weights * (labels >= run)) @ members / usual).max(axis=1))


def _label_weights(ranks: Floats, classes: Integers) -> Floats:
    """In proportion to the images that each label stands for: those between its class's labels.

    If one class has nearly all the images, only its few labels are evidence.
    """
    weights = np.ones(len(classes))
    for label in np.flatnonzero(np.bincount(classes) > 1):
        members = np.flatnonzero(classes == label)
        between = ranks[np.ix_(members, members)][~np.eye(len(members), dtype=bool)]
        weights[members] = (np.median(between) + 1) / len(members)
    return weights


def _least_share(labelled: Floats, weights: Floats, unlabelled: Floats, risk: float) -> float:
    """A lower confidence bound on the share of the unlabelled that is of no known class."""
    order, weights = np.argsort(labelled), weights / weights.sum()
    expected = weights[order].cumsum()
    cuts = labelled[order][expected <= 0.7]
    below = np.searchsorted(np.sort(unlabelled), cuts) / len(unlabelled)
    # What the two samples are worth. Labels are measured against each other, so each counts half.
    count = 1 / (2 * (weights**2).sum() + 1 / len(unlabelled))
    places = np.maximum(count * expected[: len(cuts)], 1)
    by_chance = betaincinv(places, count + 1 - places, 1 - risk)
    return float(np.clip(((below - by_chance) / (1 - by_chance)).max(), 0, 0.98))
