"""Candidates scored a second by CGP and by gplearn: whole fits, one core, same rows and trees.

python -m benchmarks.cgp
"""

import time
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from gplearn.genetic import SymbolicTransformer
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from learning.gp import coevolution
from learning.gp.fitness import Sample, make_sample, score_trees
from learning.gp.trees import ROOT, Trees, subtree_size

ROWS, FEATURES, CLASSES, TREES = 500, 40, 10, 6
POPULATION, GENERATIONS, REPEATS = 50, 10, 3
FUNCTIONS = ("add", "sub", "mul", "div", "max", "min", "sqrt", "log")


class Rate(NamedTuple):
    per_second: float  # of CPU time
    nodes: float  # in the average candidate


def cgp(rows: np.ndarray, classes: np.ndarray, seed: int) -> Rate:
    """With the paper's fitness: the recognition rate, with a covariance for each class."""
    config = coevolution.GPConfig(POPULATION, GENERATIONS, max_size=15)
    scored: list[Trees] = []  # so that sizes can be counted after the clock stops

    def recording(trees: Trees, sample: Sample, *others: Any) -> np.ndarray:
        scored.append(trees.copy())
        return score_trees(trees, sample, *others)

    with patch.object(coevolution, "score_trees", recording):
        start = time.process_time()
        coevolution.coevolve(make_sample(rows, classes), TREES, config, seed)
        spent = time.process_time() - start
    sizes = [subtree_size(tree, ROOT) for trees in scored for tree in trees]
    return Rate(len(sizes) / spent, float(np.mean(sizes)))


def gplearn(rows: np.ndarray, classes: np.ndarray, seed: int) -> Rate:
    """With its cheapest fitness, a correlation, and trees no larger than ours."""
    peer = SymbolicTransformer(
        population_size=TREES * POPULATION,
        generations=GENERATIONS + 1,
        hall_of_fame=POPULATION,
        n_components=TREES,
        tournament_size=5,
        init_depth=(1, 3),
        function_set=FUNCTIONS,
        parsimony_coefficient=0.003,
        p_crossover=0.6,
        random_state=seed,
    )
    start = time.process_time()
    peer.fit(rows, classes)
    spent = time.process_time() - start
    lengths = peer.run_details_["average_length"]
    return Rate(len(lengths) * peer.population_size / spent, float(np.mean(lengths)))


def rates() -> tuple[Rate, Rate]:
    rows, classes = make_classification(
        ROWS, FEATURES, n_informative=10, n_classes=CLASSES, random_state=0
    )
    with threadpool_limits(1):
        cgp(rows, classes, 0)  # loads the kernels
        ours, theirs = (
            Rate(*np.mean([fit(rows, classes, seed) for seed in range(REPEATS)], axis=0))
            for fit in (cgp, gplearn)
        )
    return ours, theirs


def candidates_per_second() -> tuple[float, float]:
    """Ours, and gplearn's."""
    ours, theirs = rates()
    return ours.per_second, theirs.per_second


def main() -> None:
    ours, theirs = rates()
    for name, rate in (("CGP", ours), ("gplearn", theirs)):
        print(f"{name}: {rate.per_second:,.0f} candidates a second, of {rate.nodes:.1f} nodes")
    print(f"{ours.per_second / theirs.per_second:.0f} times as many")


if __name__ == "__main__":
    main()
