"""A formula for each class, evolved over its blocks' held-out evidence.

A formula is `all + 0.4 * neighbours` plus a few terms, such as `min(shape, colour)` for "both".
The terms coevolve (Potter and De Jong, 2000), each in its own sub-population.
"""

import numpy as np

from learning.detector import LEAVES
from learning.gp.operators import ADD, COUNT, MAX2, MIN2, MULC, pack
from learning.gp.trees import ROOT, Columns, Trees, run_all, subtree_size
from learning.gp.variation import breed, grow
from learning.labels import Labels
from learning.types import Floats, Mask

_NEIGHBOURS_WEIGHT = 0.4
_TERMS, _SIZE, _POPULATION, _GENERATIONS = 3, 5, 24, 4
_CROSSOVER, _MUTATION = 0.5, 0.7
# Ten labels cannot bear free weights, so each term has this spread, against 1 for `all`.
_WEIGHT = 0.25
_FEW_LABELS = (
    15  # up to these, a term's own separation counts fully: it is less noisy than its gain
)
_PARSIMONY = 0.004  # of the separation, for each node
_LEAST_LABELS = 3
_MAX_MEMBERS, _MAX_CELLS = 200, 30_000
# What stands for each of the paper's operators. The others fit the noise of a few labels.
_OPERATORS = np.array([ADD, ADD, ADD, ADD, MAX2, MIN2, *[MULC] * 6])
_WIDTH = 4 + _TERMS * (_SIZE + 2)


def plain_formulas(count: int) -> Trees:
    """The same for every class."""
    formulas = np.zeros((count, _WIDTH), np.int32)
    formulas[:, :4] = pack(ADD, 0), 0, _scale(_NEIGHBOURS_WEIGHT), LEAVES.index("neighbours")
    return formulas


def evolve_formulas(leaves: Floats, labels: Labels, tested: Mask, seed: int) -> Trees:
    """(C, width), from out-of-fold leaves (leaves, n, C) of rows in random order."""
    formulas = plain_formulas(count := leaves.shape[2])
    state = np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)
    others = np.arange(leaves.shape[1])[-max(_MAX_CELLS // count, 400) :]
    for column, formula in enumerate(formulas):
        members = np.flatnonzero(labels.positive[:, column] & tested)[:_MAX_MEMBERS]
        if len(members) >= _LEAST_LABELS and len(leaves) > len(LEAVES):
            own = np.ascontiguousarray(leaves[:, np.concatenate([members, others]), column])
            nodes = formula[:4].tolist()
            base = run_all(formula[None], own)[0]
            for term in _coevolve(own[len(LEAVES) :], base, len(members), state):
                nodes = [pack(ADD, 0), *nodes, *(n + len(LEAVES) * (n >= 0) for n in term)]
            formula[: len(nodes)] = nodes
    return formulas


def _coevolve(leaves: Columns, base: Floats, members: int, state: np.ndarray) -> list[list[int]]:
    """The terms that help, with their weights. The first `members` columns are the class's."""
    trees = np.zeros((_TERMS, _POPULATION, _SIZE), np.int32)
    for tree in trees.reshape(-1, _SIZE):
        grow(state, len(leaves), tree, _SIZE)
    trees[:, : len(leaves), 0] = np.arange(len(leaves))[:_POPULATION]
    parts, terms = np.zeros((_TERMS, len(base)), np.float32), [list[int]() for _ in trees]
    unit = abs(float(_separation(base[None], members)[0])) + 1e-6
    for place in list(range(_TERMS)) * _GENERATIONS:
        population = trees[place] = _restricted(trees[place])
        values = run_all(population, leaves)
        weights = _WEIGHT / (values[:, members:].std(axis=1) + 1e-3)
        values *= weights[:, None]
        partners = base + parts.sum(axis=0) - parts[place]
        sizes = np.array([subtree_size(tree, ROOT) for tree in population])
        gains = _separation(partners + values, members) - _separation(partners[None], members)
        fitness = (
            gains + min(_FEW_LABELS / members, 1) * _separation(values, members)
        ) / unit - _PARSIMONY * sizes
        best = int(fitness.argmax())
        parts[place], terms[place] = (
            values[best],
            _weighted(population[best, : sizes[best]], weights[best]),
        )
        parents, population[0] = population.copy(), population[best]
        breed(
            state,
            len(leaves),
            parents,
            np.asarray(fitness, np.float64),
            _CROSSOVER,
            _MUTATION,
            population[1:],
        )
    return _collected(terms)


def _separation(values: Floats, members: int) -> Floats:
    """How many of the collection's standard deviations the members lie above its mean."""
    ours, others = values[:, :members], values[:, members:]
    return np.asarray((ours.mean(axis=1) - others.mean(axis=1)) / (others.std(axis=1) + 1e-3))


def _restricted(trees: Trees) -> Trees:
    operators = (-1 - trees) % COUNT
    return np.where(trees < 0, trees + operators - _OPERATORS[operators], trees).astype(np.int32)


def _weighted(tree: Trees, weight: float) -> list[int]:
    return [_scale(weight), *tree.tolist()]


def _collected(terms: list[list[int]]) -> list[list[int]]:
    """Equal terms as one."""
    weights: dict[tuple[int, ...], float] = {}
    for scale, *tree in terms:
        weights[tuple(tree)] = weights.get(tuple(tree), 0) + (-1 - scale) // COUNT / 100
    return [[_scale(weight), *tree] for tree, weight in weights.items()]


def _scale(weight: float) -> int:
    return pack(MULC, int(np.clip(round(100 * weight), 1, 1000)))
