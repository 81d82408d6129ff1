"""Labelling help: how many labels suggestions save, and how well planted mistakes are found.

python -m benchmarks.suggestions DATA_FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.feedback import Photos, describe, report_sets
from benchmarks.quality import COLLECTIONS
from learning.evaluation.protocol import Split, make_split
from learning.retrieval.active_learning import suggest, suspects
from learning.retrieval.ranking import Points
from learning.training import train

PAGE = 20


def labelling_order(split: Split, budget: int) -> Any:
    """From no labels at all, label every suggestion, a page at a time, without retraining."""
    points, done = Points(split.collection, split.collection[:, :0]), np.empty(0, np.intp)
    while len(done) < budget:
        pool = np.setdiff1d(np.arange(len(split.truth)), done)
        labels = [str(label) for label in split.truth[done]]
        page = suggest(points.take(done), labels, points.take(pool), PAGE)
        done = np.append(done, pool[page])
    return done[:budget]


def accuracy(split: Split, labelled: Any, seed: int) -> float:
    """The default learner's, on the queries. A class with a single label cannot be taught."""
    sizes = np.bincount(split.truth[labelled])
    labels, taught = np.full(len(split.truth), -1), labelled[sizes[split.truth[labelled]] > 1]
    labels[taught] = split.truth[taught]
    names = [str(column) for column in range(split.collection.shape[1])]
    model = train(split.collection, labels, names, seed=seed).model
    guesses = model.probabilities(model.encode(split.queries)).argmax(axis=1)
    return float(np.mean(np.array(model.class_ids)[guesses] == split.query_truth))


def savings(collections: dict[str, Photos], seeds: int, shares: list[int]) -> None:
    table: dict[str, list[float]] = {}
    for photos in collections.values():
        figures = []
        for seed in range(seeds):
            split = make_split(photos.points.descriptors, photos.classes, 10, seed)
            drawn = np.flatnonzero(split.classes >= 0)
            order = labelling_order(split, len(drawn) * max(shares) // 100)
            choices = [drawn, *(order[: len(drawn) * share // 100] for share in shares)]
            figures.append([accuracy(split, labelled, seed) for labelled in choices])
        names = ["10 random labels a class", *(f"suggested, {share}% as many" for share in shares)]
        for name, figure in zip(names, np.mean(figures, axis=0), strict=True):
            table.setdefault(name, []).append(figure)
    report_sets("Accuracy of the default learner", table)


def discovered(photos: Photos, seed: int) -> tuple[float, float]:
    """Of the classes with no label, every third, the share on one suggested or random page."""
    split = make_split(photos.points.descriptors, photos.classes, 10, seed)
    points = Points(split.collection, split.collection[:, :0])
    missing = np.arange(seed % 3, split.truth.max() + 1, 3)
    taught = (split.classes >= 0) & ~np.isin(split.truth, missing)
    labels = [str(label) for label in split.truth[taught]]
    page = suggest(points.take(taught), labels, points.take(~taught), PAGE)
    rest = split.truth[~taught]  # in random order
    return np.isin(missing, rest[page]).mean(), np.isin(missing, rest[:PAGE]).mean()


def discovery(collections: dict[str, Photos], seeds: int) -> None:
    shares = [
        np.mean([discovered(photos, seed) for seed in range(seeds)], axis=0)
        for photos in collections.values()
    ]
    suggested, random = np.transpose(shares).tolist()
    report_sets("Unlabelled classes on the first page", {"suggested": suggested, "random": random})


def planted(photos: Photos, per_class: int, seed: int) -> tuple[float, float]:
    """A tenth of the labels are changed at random, and as many suspects are asked for."""
    split = make_split(photos.points.descriptors, photos.classes, per_class, seed)
    rows, truth = split.collection[split.classes >= 0], split.truth[split.classes >= 0]
    rng, classes, given = np.random.default_rng(seed), truth.max() + 1, truth.copy()
    wrong = rng.choice(len(truth), len(truth) // 10, replace=False)
    given[wrong] = (truth[wrong] + rng.integers(1, classes, len(wrong))) % classes
    doubts = suspects(Points(rows, rows[:, :0]), [str(label) for label in given], len(wrong))
    found = [doubt for doubt in doubts if doubt.row in wrong]
    mended = [doubt.likely_label == str(truth[doubt.row]) for doubt in found]
    return len(found) / len(wrong), float(np.mean(mended))


def mistakes(collections: dict[str, Photos], seeds: int) -> None:
    table = {}
    for per_class in (10, 30):
        figures = [
            np.mean([planted(photos, per_class, seed) for seed in range(seeds)], axis=0)
            for photos in collections.values()
        ]
        for name, row in zip(("found", "of those, put right"), np.transpose(figures), strict=True):
            table[f"{per_class} labels a class: {name}"] = list(row)
    report_sets("Planted wrong labels", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {', '.join(COLLECTIONS)}")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--shares", type=int, nargs="+", default=[70], help="of the labels, %%")
    arguments = parser.parse_args()
    collections = {name: describe(arguments.data / name) for name in COLLECTIONS}
    mistakes(collections, arguments.seeds)
    discovery(collections, arguments.seeds)
    savings(collections, arguments.seeds, arguments.shares)


if __name__ == "__main__":
    main()
