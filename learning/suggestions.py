"""Labelling help: the images most worth labelling next, and the labels most likely wrong."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from learning.discriminant.kernels import Floats, sliced_rbf
from learning.gaussians import softmax
from learning.model import Model
from learning.ranking import Points


class Suspect(NamedTuple):
    row: int
    likely_label: str
    probability: float


def suggest(
    model: Model | None, labelled: Points, labels: Sequence[str], pool: Points, count: int
) -> NDArray[np.intp]:
    known, size = len(labels), len(pool.descriptors)
    if not size:
        return np.empty(0, np.intp)
    rows = np.concatenate(
        [pool.descriptors, labelled.descriptors.reshape(known, pool.descriptors.shape[1])]
    )
    likeness = sliced_rbf(rows, np.arange(min(size, 500)))
    covered = likeness[size:].max(axis=0, initial=0)
    chosen: list[int] = []
    for _ in range(min(count, size)):
        gains = np.maximum(likeness[:size] - covered, 0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return np.array(chosen, np.intp)


def suspects(labelled: Points, labels: Sequence[str], count: int) -> list[Suspect]:
    names, codes = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        return []
    vectors = np.unique(np.arange(300) * len(codes) // 300)
    features: Floats = sliced_rbf(labelled.descriptors, vectors).astype(float)
    truth = np.eye(len(names))[codes]
    ridge = 0.1 * features[vectors] + 1e-4 * np.eye(len(vectors))
    solved = features @ np.linalg.inv(features.T @ features + ridge)
    leverage = (solved * features).sum(axis=1, keepdims=True)
    odds = softmax(10 * (solved @ (features.T @ truth) - leverage * truth) / (1 - leverage))
    best = odds.argmax(axis=1)
    order = np.argsort((odds * truth).sum(axis=1) - odds.max(axis=1))
    return [
        Suspect(int(r), str(names[best[r]]), float(odds[r].max()))
        for r in order
        if best[r] != codes[r]
    ][:count]
