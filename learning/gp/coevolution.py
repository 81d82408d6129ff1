"""Generational coevolution: one sub-population for each synthesized feature."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from learning.gp.fitness import Partners, Sample, fix_partners, score_trees
from learning.gp.trees import ROOT, Columns, Trees, run_all, subtree_size
from learning.gp.variation import Menu, breed, grow
from learning.types import Floats, Integers

_WORK_A_THREAD = 100_000  # candidates x rows x classes below which waking a thread costs more


@dataclass(frozen=True)
class GPConfig:
    """Settings of a run; the defaults are the paper's for Corel-1200."""

    population: int = 50
    generations: int = 10
    crossover_rate: float = 0.6
    mutation_rate: float = 0.05
    max_size: int = 10
    threshold: float = 1.0  # stop once the best vector is this fit
    smooth: bool = False  # fitness from log-loss, not from the recognition rate
    pooling: float = 0.0  # how far class covariances are shrunk to the pooled one
    parsimony: float = 0.0  # fitness charged for each node


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_sample(leaves: Floats, classes: Integers, weights: Floats, pooling: float) -> Sample:
    """Arrange leaves (n, L) with a class and a positive weight each for the fitness kernel."""
    order = np.argsort(classes, kind="stable")
    starts = np.unique(classes[order], return_index=True)[1]
    weights = weights[order].astype(np.float64) / weights.sum()
    return Sample(
        np.ascontiguousarray(leaves[order].T, np.float32),
        weights.astype(np.float32),
        np.append(starts, len(order)),
        np.add.reduceat(weights, starts),
        float(pooling),
    )


class Coevolution:
    """One run of the paper's Algorithm 1. `threads` changes its speed, never its result."""

    def __init__(
        self, sample: Sample, settings: GPConfig, seed: int, threads: int | None = None
    ) -> None:
        self.sample, self.settings = sample, settings
        self.state = np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)
        work = settings.population * len(sample.weights) * len(sample.shares)
        self.threads = max(1, min(threads or cores(), work // _WORK_A_THREAD))
        self.candidates = 0  # how many trees have been scored

    def run(self, count: int, start: Trees | None = None, menu: Menu | None = None) -> Trees:
        """Evolve `count` trees, seeding each sub-population with its row of `start` if given."""
        settings, leaves = self.settings, self.sample.leaves
        menu = np.arange(len(leaves), dtype=np.int32) if menu is None else menu
        trees = np.zeros((count, settings.population, settings.max_size), np.int32)
        for tree in trees.reshape(-1, settings.max_size):
            grow(self.state, menu, tree, settings.max_size)
        if start is not None:
            trees[:, 0, : start.shape[1]] = start
        with ThreadPoolExecutor(self.threads) as self._pool:
            fitness = self._first_fitness(trees, start)
            best = trees[np.arange(count), fitness.argmax(axis=1) * (start is None)]
            columns = run_all(best, leaves)
            for step in range(count * settings.generations):
                i = step % count
                trees[i] = self._next_generation(menu, trees[i], fitness[i], best[i])
                fitness[i] = self._score(trees[i], self._partners(columns, i))
                best[i] = trees[i, fitness[i].argmax()]
                columns[i] = run_all(best[i : i + 1], leaves)
                if fitness[i].max() >= settings.threshold - 1e-6:
                    break
        return np.asarray(best)

    def _first_fitness(self, trees: Trees, start: Trees | None) -> NDArray[np.float64]:
        """Each tree alone, as in the paper, or beside the seeds where there are any."""
        if start is None:
            alone = fix_partners(self.sample, self.sample.leaves[:0])
            return np.array([self._score(population, alone) for population in trees])
        columns = run_all(start, self.sample.leaves)
        return np.array([self._score(t, self._partners(columns, i)) for i, t in enumerate(trees)])

    def _partners(self, columns: Columns, without: int) -> Partners:
        return fix_partners(self.sample, np.delete(columns, without, axis=0))

    def _next_generation(
        self, menu: Menu, parents: Trees, fitness: NDArray[np.float64], elite: Trees
    ) -> Trees:
        children = np.zeros_like(parents)
        rates = self.settings.crossover_rate, self.settings.mutation_rate
        breed(self.state, menu, parents, fitness, *rates, children[1:])
        children[0] = elite
        return children

    def _score(self, trees: Trees, partners: Partners) -> NDArray[np.float64]:
        fitness = np.empty(len(trees))
        edges = [len(trees) * i // self.threads for i in range(self.threads + 1)]

        def score(part: int) -> None:
            rows = slice(edges[part], edges[part + 1])
            score_trees(trees[rows], self.sample, partners, self.settings.smooth, fitness[rows])

        others = self._pool.map(score, range(1, self.threads))
        score(0)
        list(others)
        self.candidates += len(trees)
        if self.settings.parsimony:
            fitness -= self.settings.parsimony * np.array([subtree_size(t, ROOT) for t in trees])
        return fitness
