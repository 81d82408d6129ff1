"""Folds for cross-validation, in which the copies of a picture stay together."""

import zlib

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from learning.core.folds import class_ranks
from learning.core.kernels import squared_distances
from learning.labels import Labels
from learning.types import Floats, Integers

FOLDS = 5
# Two images count as copies if they are nearer than this share of a usual distance: between two
# labels of their class, or between an image and its nearest neighbour.
_OF_CLASS, _OF_NEIGHBOUR = 0.3, 0.55
_MAX_COMPARED = 2000  # of one class


def checksums(rows: Floats) -> NDArray[np.uint32]:
    """Identifies descriptors, at the precision in which they are stored."""
    with np.errstate(over="ignore"):
        return np.array([zlib.crc32(row.astype(np.float16).tobytes()) for row in rows], np.uint32)


def group_copies(rows: Floats, labels: Labels, copies: Integers | None = None) -> Integers:
    """A group for each row. `copies` (2, pairs) are rows that are known to show one picture."""
    _, first, same = np.unique(checksums(rows), return_index=True, return_inverse=True)
    pairs = [np.array([np.arange(len(rows)), first[same]]), *([] if copies is None else [copies])]
    distinct = rows[first[:_MAX_COMPARED]]
    nearest = np.sort(squared_distances(distinct[:200], distinct), axis=1)[:, :2].max(axis=1)
    least = _OF_NEIGHBOUR**2 * float(np.median(nearest))
    for column in np.unique(labels.rarest[labels.answered]):
        members = np.flatnonzero(labels.answered & (labels.rarest == column))[:_MAX_COMPARED]
        distances = squared_distances(rows[members], rows[members])
        limit = max(_OF_CLASS**2 * float(np.quantile(distances, 0.6)), least)
        pairs.append(members[np.array(np.nonzero(distances <= limit))])
    edges = np.hstack(pairs)
    graph = coo_array((np.ones(edges.shape[1]), edges), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def make_folds(
    rows: Floats, labels: Labels, groups: Integers, seed: int
) -> tuple[Integers, Integers]:
    """The order in which to learn from the rows, and the fold that holds each row out.

    Starting guesses, and the only picture of a class, are never held out: their fold is -1.
    """
    rng, answered = np.random.default_rng(seed), np.flatnonzero(labels.answered)
    # By checksum, so that the next training holds out much the same images together.
    answered = answered[np.lexsort((checksums(rows[answered]), labels.rarest[answered]))]
    leaders = answered[np.sort(np.unique(groups[answered], return_index=True)[1])]
    dealt = np.full(groups.max() + 1, -1)
    count = min(FOLDS, len(leaders))
    dealt[groups[leaders]] = (np.arange(len(leaders)) + rng.integers(count)) % count
    for members in labels.positive[answered].T:
        if len(own := np.unique(groups[answered[members]])) == 1:
            dealt[own] = -1
    folds = np.where(labels.answered, dealt[groups], rng.permutation(len(rows)) % count)
    folds[labels.provisional] = -1
    order = rng.permutation(len(rows))
    # Classes take turns, so that any first part of the rows holds them all.
    turns = class_ranks(labels.rarest[answered], np.arange(len(answered)))[0]
    order[labels.answered[order]] = answered[np.argsort(turns, kind="stable")]
    return order, folds
