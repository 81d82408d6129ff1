"""Finding images of no known class, and giving them classes of their own.

If every image were of a known class, the unlabelled ones would lie as close to the labels as the
labels lie to each other. An excess of images far from all labels measures the background.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from learning.discriminant.kernels import squared_distances
from learning.gaussians import Floats

_MAX_CLUSTERS = 24
_RISK = 0.01  # of seeing a background where there is none, at each cut that is tried
_SEEDS = 8  # images of a cluster that get its class
_LONGEST_RUN = 12
_MAX_LABELLED, _MAX_UNLABELLED = 600, 1500


def label_background(
    looks: Floats, classes: NDArray[np.intp], rng: np.random.Generator
) -> NDArray[np.intp]:
    """`classes`, with some images of each background cluster given a new class.

    Only the first rows are looked at, so they should be in random order.
    """
    count = classes.max() + 1
    labelled = np.flatnonzero(classes >= 0)[: max(_MAX_LABELLED, 5 * count)]
    unlabelled = np.flatnonzero(classes < 0)[:_MAX_UNLABELLED]
    if len(unlabelled) < 10:
        return classes
    closeness = _closeness(looks[np.concatenate([labelled, unlabelled])], classes[labelled])
    ours, theirs = np.split(closeness, [len(labelled)])
    share = _background_share(ours, theirs)
    strangers = unlabelled[np.argsort(theirs)[: int(0.8 * share * len(unlabelled))]]
    if len(strangers) < 8 or share < 0.05:
        return classes
    # Smaller than the classes, since a cluster had better be pure than complete.
    wanted = min(2.5 * count * share / (1 - share) + 1, _MAX_CLUSTERS, len(strangers) / 4)
    clusters = k_means(looks[strangers], int(wanted), rng)
    extended = classes.copy()
    for number, cluster in enumerate(np.flatnonzero(np.bincount(clusters) >= 2)):
        extended[rng.permutation(strangers[clusters == cluster])[:_SEEDS]] = count + number
    return extended


def _closeness(looks: Floats, classes: NDArray[np.intp]) -> Floats:
    """How early one class's labels come among each row's neighbours. Labelled rows are first."""
    distances = squared_distances(looks, looks)
    np.fill_diagonal(distances, np.inf)
    ranks = np.empty(distances.shape, np.float32)
    np.put_along_axis(ranks, distances.argsort(axis=1), np.arange(len(looks))[None], axis=1)
    labels, others = ranks[:, : len(classes)], ranks[:, len(classes) :]
    weights = 1 / (labels + 0.6 * len(looks) / len(classes))
    members = (classes[:, None] == np.arange(classes.max() + 1)).astype(np.float32)
    # The labels of a large class are far apart, so each class is measured by its own.
    usual = (weights[: len(classes)] @ members * members).sum(axis=0) / members.sum(axis=0)
    # Owners label runs of near-identical shots, which would make all else seem far away.
    run = np.minimum(np.partition(others, 1, axis=1)[:, 1:2], _LONGEST_RUN)
    return np.asarray(((weights * (labels >= run)) @ members / usual).max(axis=1))


def _background_share(labelled: Floats, unlabelled: Floats) -> float:
    """A lower confidence bound on the share of the unlabelled that is of no known class."""
    count = len(labelled)
    places = np.arange(1, int(0.7 * count) + 1)
    below = np.searchsorted(np.sort(unlabelled), np.sort(labelled)[places - 1]) / len(unlabelled)
    trust = len(unlabelled) / (len(unlabelled) + count)  # both samples are finite
    by_chance = betaincinv(trust * places, trust * (count + 1 - places), 1 - _RISK)
    return float(np.clip(((below - by_chance) / (1 - by_chance)).max(), 0, 0.98))


def k_means(points: Floats, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Each point's cluster, from a random start; a cluster may end up empty."""
    centres = points[rng.choice(len(points), count, replace=False)]
    for _ in range(15):
        clusters = squared_distances(points, centres).argmin(axis=1)
        members = (clusters == np.arange(count)[:, None]).astype(points.dtype)
        centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return np.asarray(clusters)
