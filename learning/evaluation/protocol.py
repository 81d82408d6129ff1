"""The evaluation protocol: half of each class is the collection, the other half the queries."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from learning.core.kernels import squared_distances
from learning.evaluation.baselines import BASELINES, tuned_probabilities
from learning.evaluation.metrics import average_precision, ranked_hits
from learning.methods import Method, TooFewLabels
from learning.retrieval.ranking import Points, Ranker, RankingRule, duplicate_radius, score
from learning.training import Learner, sample_rows, silent, train
from learning.types import UNLABELLED, Floats, Floats32, Integers, Progress

NO_LEARNING = "no-learning"
METHODS = (NO_LEARNING, *get_args(Method), *BASELINES)
DEFAULT_METHODS = (NO_LEARNING, "cfs-em", *BASELINES)
MAX_PER_HALF = 5_000  # a larger folder is sampled, because every query ranks the whole collection


@dataclass(frozen=True)
class Row:
    """Means over the seeds."""

    method: str
    labels_per_class: int
    accuracy: float
    precision_at_20: float
    map: float


class Split(NamedTuple):
    collection: Floats32
    truth: Integers  # of the collection
    classes: Integers  # the same, but -1 where unlabelled
    queries: Floats32
    query_truth: Integers


class Searcher(NamedTuple):
    """A method, ready to answer a split's queries."""

    model: Ranker
    collection: Points
    queries: Points
    guesses: Integers  # the likeliest known class of each query


def evaluate(
    descriptors: Floats,
    labels: Sequence[str],
    feature_names: Sequence[str],
    *,
    blocks: Mapping[str, int] | None = None,
    labels_per_class: Sequence[int] = (10,),
    seeds: int = 5,
    methods: Sequence[str] = DEFAULT_METHODS,
    progress: Progress = silent,
) -> list[Row]:
    """One row for each number of labels and method. Classes of under four images are left out."""
    if unknown := sorted(set(methods) - set(METHODS)):
        raise ValueError(f"Unknown method '{unknown[0]}': choose from {', '.join(METHODS)}.")
    if seeds < 1 or min(labels_per_class) < 2:
        raise ValueError("Evaluation needs at least 1 seed and at least 2 labels a class.")
    _, truth, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if np.count_nonzero(counts >= 4) < 2:
        raise TooFewLabels("Evaluation needs at least 2 classes with 4 images each.")
    kept = counts[truth] >= 4
    rows = np.asarray(descriptors, np.float32)[kept]
    truth = np.unique(truth[kept], return_inverse=True)[1]
    cases = list(itertools.product(labels_per_class, methods))
    table = []
    for index, (count, method) in enumerate(cases):
        figures = []
        for seed in range(seeds):
            progress((index + seed / seeds) / len(cases), f"{method}, {count} labels a class")
            split = make_split(rows, truth, count, seed)
            figures.append(
                measure(prepare(method, split, seed, feature_names, blocks), split).mean(axis=0)
            )
        table.append(Row(method, count, *np.mean(figures, axis=0).tolist()))
    return table


def make_split(rows: Floats32, truth: Integers, labels_per_class: int, seed: int) -> Split:
    """The halves depend on the seed alone, so more labels only add to fewer."""
    rng = np.random.default_rng(seed)
    collection, queries, classes = [], [], []
    for label in range(truth.max() + 1):
        members = rng.permutation(np.flatnonzero(truth == label))
        members = members[: max(2 * MAX_PER_HALF * len(members) // len(truth), 4)]
        half = (len(members) + 1) // 2
        collection.append(members[:half])
        queries.append(members[half:])
        classes.append(np.where(np.arange(half) < labels_per_class, label, UNLABELLED))
    # Shuffled, so that tied scores favour no class.
    order = rng.permutation(sum(map(len, collection)))
    inside, outside = np.concatenate(collection)[order], np.concatenate(queries)
    known = np.concatenate(classes)[order]
    return Split(rows[inside], truth[inside], known, rows[outside], truth[outside])


def prepare(
    method: str | Learner,
    split: Split,
    seed: int,
    names: Sequence[str],
    blocks: Mapping[str, int] | None = None,
) -> Searcher:
    """Fit a method to the collection alone. With no learning, the nearest label classifies."""
    rows, _, classes, queries, _ = split
    model: Ranker = RankingRule(duplicate_radius(rows))
    both = np.concatenate([rows, queries])
    if method == NO_LEARNING:
        nearest = squared_distances(queries, rows[classes != UNLABELLED]).argmin(axis=1)
        guesses = classes[classes != UNLABELLED][nearest]
        return Searcher(model, Points(rows, rows[:, :0]), Points(queries, queries[:, :0]), guesses)
    if isinstance(method, str) and method in BASELINES:
        with threadpool_limits(1):  # the problems are too small to gain from threads
            posteriors = tuned_probabilities(method, rows, classes, both).astype(np.float32)
    else:
        used, ours = sample_rows(classes, seed), cast(Learner, method)
        model = train(rows[used], classes[used], names, blocks=blocks, method=ours, seed=seed).model
        posteriors = model.encode(both)
    inside, outside = np.split(posteriors, [len(rows)])
    guesses = outside[:, : classes.max() + 1].argmax(axis=1)
    return Searcher(model, Points(rows, inside), Points(queries, outside), guesses)


def measure(searcher: Searcher, split: Split) -> Floats:
    """For each query: whether it is classified right, precision at 20 and average precision."""
    figures = []
    for row, label in enumerate(split.query_truth):
        query = searcher.queries.row(row)
        hits = ranked_hits(score(searcher.model, query, searcher.collection), split.truth == label)
        figures.append((searcher.guesses[row] == label, hits[:20].mean(), average_precision(hits)))
    return np.array(figures, np.float64)
