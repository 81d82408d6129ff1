"""A formula for each class, evolved over its blocks' held-out evidence.

A formula is `all + 0.4 * neighbours`, plus each block by how well it finds the class's labels, plus
terms such as `min(shape, colour)` for "both". The terms coevolve (Potter and De Jong, 2000), each
in its own sub-population.
"""

from collections import Counter

import numpy as np

from learning.detector import LEAVES, contrasts
from learning.gp.operators import ADD, COUNT, MAX2, MIN2, MULC, pack
from learning.gp.trees import ROOT, Columns, Trees, run_all, subtree_size
from learning.gp.variation import breed, grow
from learning.types import Floats, Mask

NEIGHBOURS_WEIGHT = 0.4
_BLOCKS_WEIGHT = 1.0  # of them all, against 1 for `all`
_LEAST_WEIGHT = 3  # in hundredths
_TERMS, _SIZE, _POPULATION, _GENERATIONS = 2, 5, 24, 3
_CROSSOVER, _MUTATION = 0.5, 0.7
# The best of many terms is partly luck, so its weight grows with the root of the labels' number.
_WEIGHT, _MAX_WEIGHT = 0.02, 0.2
_FEW_LABELS = 15  # up to these, a term's own separation counts fully: its gain is noisier
_PARSIMONY = 0.004  # of the separation, for each node
_LEAST_LABELS = 3
_MAX_MEMBERS, _MAX_CELLS = 200, 30_000
# What stands for each of the paper's operators. The others fit the noise of a few labels.
_OPERATORS = np.array([ADD, ADD, ADD, ADD, MAX2, MIN2, *[MULC] * 6])
_Term = tuple[float, list[int]]  # a weight and a tree


def plain_formulas(count: int, blocks: int) -> Trees:
    """The same for every class, with room for more."""
    formulas = np.zeros((count, 4 + 3 * blocks + _TERMS * (_SIZE + 2)), np.int32)
    formulas[:, :4] = pack(ADD, 0), 0, _scale(NEIGHBOURS_WEIGHT), LEAVES.index("neighbours")
    return formulas


def evolve_formulas(plain: Floats, blocks: Floats, members: Mask, seed: int) -> Trees:
    """(C, width), from leave-one-out values of rows in random order.

    `plain` (n, C) are the plain formula's, and `blocks` (blocks, n, C) are standard scores.
    """
    formulas = plain_formulas(count := plain.shape[1], len(blocks))
    state = np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)
    others = np.arange(len(plain))[-max(_MAX_CELLS // count, 400) :]
    for column, formula in enumerate(formulas):
        own = np.flatnonzero(members[:, column])[:_MAX_MEMBERS]
        if len(own) >= _LEAST_LABELS and len(blocks):
            scores = blocks[:, rows := np.concatenate([own, others]), column]
            merits = np.maximum(_separation(scores, len(own)), 0) ** 2
            weights = _BLOCKS_WEIGHT * merits / (merits.sum() + 1e-6)
            leaves = np.ascontiguousarray(contrasts(scores))
            base = plain[rows, column] + weights @ leaves
            terms = [(weight, [leaf]) for leaf, weight in enumerate(weights)]
            nodes = formula[:4].tolist()
            for term in _collected(terms + _coevolve(leaves, base, len(own), state)):
                nodes = [pack(ADD, 0), *nodes, *(n + len(LEAVES) * (n >= 0) for n in term)]
            formula[: len(nodes)] = nodes
    return formulas


def _coevolve(leaves: Columns, base: Floats, members: int, state: np.ndarray) -> list[_Term]:
    """The best term of each sub-population. The first `members` columns are the class's."""
    trees = np.zeros((_TERMS, _POPULATION, _SIZE), np.int32)
    for tree in trees.reshape(-1, _SIZE):
        grow(state, len(leaves), tree, _SIZE)
    trees[:, : len(leaves), 0] = np.arange(len(leaves))[:_POPULATION]
    parts, terms = np.zeros((_TERMS, len(base)), np.float32), list[_Term]([(0, [])] * _TERMS)
    unit = abs(float(_separation(base[None], members)[0])) + 1e-6
    spread = min(_WEIGHT * members**0.5, _MAX_WEIGHT)
    for place in list(range(_TERMS)) * _GENERATIONS:
        population = trees[place] = _restricted(trees[place])
        values = run_all(population, leaves)
        weights = spread / (values[:, members:].std(axis=1) + 1e-3)
        values *= weights[:, None]
        partners = base + parts.sum(axis=0) - parts[place]
        sizes = np.array([subtree_size(tree, ROOT) for tree in population])
        merits = _separation(partners + values, members)
        merits += min(_FEW_LABELS / members, 1) * _separation(values, members)
        fitness = np.asarray(merits / unit - _PARSIMONY * sizes, np.float64)
        best = int(fitness.argmax())
        parts[place] = values[best]
        terms[place] = weights[best], population[best, : sizes[best]].tolist()
        parents, population[0] = population.copy(), population[best]
        breed(state, len(leaves), parents, fitness, _CROSSOVER, _MUTATION, population[1:])
    return terms


def _separation(values: Floats, members: int) -> Floats:
    """How many of the collection's standard deviations the members lie above its mean."""
    ours, others = values[:, :members], values[:, members:]
    return np.asarray((ours.mean(axis=1) - others.mean(axis=1)) / (others.std(axis=1) + 1e-3))


def _restricted(trees: Trees) -> Trees:
    operators = (-1 - trees) % COUNT
    return np.where(trees < 0, trees + operators - _OPERATORS[operators], trees).astype(np.int32)


def _collected(terms: list[_Term]) -> list[list[int]]:
    """The weighted trees that matter, heaviest first, and equal ones as one."""
    weights = Counter[tuple[int, ...]]()
    for weight, tree in terms:
        weights[tuple(tree)] += round(100 * weight)
    return [[_scale(w / 100), *tree] for tree, w in weights.most_common() if w >= _LEAST_WEIGHT]


def _scale(weight: float) -> int:
    return pack(MULC, int(np.clip(round(100 * weight), 1, 1000)))
