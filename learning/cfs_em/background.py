"""Clusters of the background, so that a query of an untaught subject finds its like."""

import numpy as np

from learning.types import Floats

_MAX_CLUSTERS = 32
_CLUSTER_SIZE = 20
_STEPS = 10


def cluster_background(vectors: Floats, memberships: Floats, seed: int) -> Floats:
    """Each row's cluster, one-hot (n, K), by spherical k-means (Dhillon and Modha, 2001).

    Unit `vectors` weigh by how surely their `memberships` leave them to the background.
    """
    weights = np.maximum(1 - memberships.sum(axis=1), 0) ** 2 + 1e-9
    count = int(np.clip(weights.sum() / _CLUSTER_SIZE, 1, _MAX_CLUSTERS))
    draws = np.random.default_rng(seed).exponential(size=len(weights)) / weights
    centres = vectors[np.argsort(draws)[:count]]
    for _ in range(_STEPS):
        clusters = np.eye(count, dtype=np.float32)[(vectors @ centres.T).argmax(axis=1)]
        centres = (clusters.T * weights) @ vectors
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    return np.asarray(clusters)
