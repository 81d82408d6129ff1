"""Cooperative coevolution (Potter and De Jong, 2000): a sub-population for each new feature."""

from dataclasses import dataclass

import numpy as np

from learning.gp.fitness import Sample, fix_partners, score_trees
from learning.gp.trees import Trees, run_all
from learning.gp.variation import breed, grow


@dataclass(frozen=True)
class GPConfig:
    """The defaults are the paper's for Corel-1200."""

    population: int = 50
    generations: int = 10
    crossover_rate: float = 0.6
    mutation_rate: float = 0.05
    max_size: int = 10


def coevolve(sample: Sample, count: int, config: GPConfig, seed: int) -> Trees:
    """The paper's Algorithm 1: the best tree of each of `count` sub-populations."""
    state = np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)
    leaves, rates = sample.leaves, (config.crossover_rate, config.mutation_rate)
    trees = np.zeros((count, config.population, config.max_size), np.int32)
    for tree in trees.reshape(-1, config.max_size):
        grow(state, len(leaves), tree, config.max_size)
    alone = fix_partners(sample, leaves[:0])
    fitness = score_trees(np.concatenate(trees), sample, alone).reshape(count, -1)
    best = trees[np.arange(count), fitness.argmax(axis=1)]
    columns = run_all(best, leaves)
    for i in list(range(count)) * config.generations:
        parents, trees[i] = trees[i].copy(), best[i]  # the elite keeps the first place
        breed(state, len(leaves), parents, fitness[i], *rates, trees[i, 1:])
        partners = fix_partners(sample, np.delete(columns, i, axis=0))
        fitness[i] = score_trees(trees[i], sample, partners)
        best[i] = trees[i, fitness[i].argmax()]
        columns[i] = run_all(best[i : i + 1], leaves)
        if fitness[i].max() >= 1 - 1e-6:
            break
    return np.asarray(best)
