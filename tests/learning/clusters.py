"""Seeded classes of descriptors, about 1 apart like real ones."""

import numpy as np

WIDTH = 24
NAMES = [f"f{column}" for column in range(WIDTH)]


def clusters(sizes, noise=0.5, seed=0, width=WIDTH):
    """Rows and their classes. The centres are the same whatever the seed."""
    centres = np.random.default_rng(99).normal(size=(len(sizes), width))
    truth = np.repeat(np.arange(len(sizes)), sizes)
    rows = centres[truth] + noise * np.random.default_rng(seed).normal(size=(len(truth), width))
    return (rows / np.sqrt(2 * width * (1 + noise**2))).astype(np.float32), truth


def first_labels(truth, count, classes=None):
    """Class ids for the first `count` rows of each class below `classes`, and -1 for the rest."""
    ranks = np.arange(len(truth)) - np.searchsorted(truth, truth)
    known = (ranks < count) & (truth < (classes or len(truth)))
    return np.where(known, truth, -1)
