from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest

from learning.core.gaussians import fit_gaussians
from learning.gp import coevolution, variation
from learning.gp import operators as op
from learning.gp.coevolution import GPConfig, coevolve
from learning.gp.fitness import RIDGE, fix_partners, make_sample, score_trees
from learning.gp.trees import ROOT, describe, run_all, subtree_size
from tests.learning.clusters import clusters

LEAVES = 5
PLAIN = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": lambda a, b: a / np.maximum(abs(b), 1e-3) * np.where(b < 0, -1, 1),
    "MAX2": np.maximum,
    "MIN2": np.minimum,
    "SQRT": lambda a: np.sign(a) * np.sqrt(abs(a)),
    "LOG": lambda a: np.where(a < 0, -1, 1) * np.log(np.maximum(abs(a), 1e-3)),
}


def state(seed=0):
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)


def random_trees(count, width=15):
    trees, source = np.zeros((count, width), np.int32), state()
    for tree in trees:
        variation.grow(source, LEAVES, tree, width)
    return trees


def nodes(tree):
    """Raises if the tree does not end inside its row."""
    missing = 1 + np.cumsum([op.arity(node) - 1 for node in tree])
    return tree[: list(missing).index(0) + 1].tolist()


def interpret(node, leaves):
    name = node["name"]
    if not node["children"]:
        return leaves[int(name[1:])] if name[0] == "x" else np.float32(name)
    inputs = [interpret(child, leaves) for child in node["children"]]
    return np.clip(PLAIN[name.removesuffix("C")](*inputs), -1e6, 1e6)


def test_trees_compute_what_their_description_says():
    leaves = np.random.default_rng(0).normal(size=(5, 50)).astype(np.float32)
    trees = random_trees(300)
    for tree, values in zip(trees, run_all(trees, leaves), strict=True):
        expected = interpret(describe(tree, [f"x{i}" for i in range(5)])["tree"], leaves)
        assert np.isclose(values, expected, rtol=1e-2, atol=1e-3).mean() > 0.95
    used = {op.unpack(node)[0] for tree in trees for node in nodes(tree) if node < 0}
    assert used == set(range(12))


def test_no_tree_overflows():
    leaves = np.random.default_rng(0).choice([0, -0.0, 1e-30, 1e18, -1e18, 1], (5, 200))
    assert np.isfinite(run_all(random_trees(500), leaves.astype(np.float32))).all()


def test_formula():
    tree = np.array([op.pack(op.MULC, 250), op.pack(op.MAX2, 0), 0, op.pack(op.SUB, 0), 1, 0])
    assert describe(tree, ["hue", "forks"])["formula"] == "max(hue, (forks - hue)) * 2.5"


def test_crossover_exchanges_nodes_within_the_size_limit():
    trees, source, changed = random_trees(400, 9), state(), 0
    for mother, father in zip(trees[::2], trees[1::2], strict=True):
        children = np.zeros((2, 9), np.int32)
        variation.cross(source, mother, father, *children)
        before, after = nodes(mother) + nodes(father), nodes(children[0]) + nodes(children[1])
        assert Counter(before) == Counter(after)
        changed += before != after
    assert changed > 150


@pytest.mark.parametrize("kind", ["subtree", "node", "swap"])
def test_mutations(kind):
    source, spare, changed = state(), np.zeros((2, 15), np.int32), 0
    for tree in random_trees(300):
        before = nodes(tree)
        if kind == "subtree":
            variation.replace_subtree(source, LEAVES, tree, spare)
        elif kind == "node":
            variation.replace_node(source, LEAVES, tree)
            assert sum(a != b for a, b in zip(before, nodes(tree), strict=True)) <= 1
        else:
            variation.swap_subtrees(source, tree, spare)
            assert Counter(before) == Counter(nodes(tree))
        changed += before != nodes(tree)
    assert changed > 100


def test_a_tournament_is_the_best_of_five():
    source, fitness = state(), np.arange(100.0)
    winners = [variation.tournament(source, fitness) for _ in range(3000)]
    assert np.mean(winners) == pytest.approx(100 * 5 / 6 - 0.5, abs=1)


@pytest.mark.parametrize("partners", [0, 3])
def test_fitness_is_that_of_the_whole_classifier(partners):
    rows, truth = clusters([30, 50, 41], noise=2)
    sample, trees = make_sample(rows * 7, truth), random_trees(30, 7)
    fixed = sample.leaves[10 : 10 + partners]
    rates = score_trees(trees, sample, fix_partners(sample, fixed))
    for column, rate in zip(run_all(trees, sample.leaves), rates, strict=True):
        if column.std() < 1e-4:
            continue
        points = np.vstack([fixed, column]).T
        posteriors = fit_gaussians(points, np.eye(3)[truth], 0, RIDGE).posteriors(points)
        assert rate == pytest.approx(np.mean(posteriors.argmax(1) == truth), abs=0.01)


def test_a_constant_is_no_better_than_chance():
    sample = make_sample(np.ones((40, 1)), np.arange(40) % 4)
    alone = fix_partners(sample, sample.leaves[:0])
    fitness = score_trees(np.zeros((1, 1), np.int32), sample, alone)
    assert fitness[0] == pytest.approx(0.25)


def test_evolution_finds_a_product_that_no_feature_shows():
    rows = np.random.default_rng(0).normal(size=(400, 6))
    truth = (rows[:, 1] * rows[:, 4] > 0).astype(int)
    settings = GPConfig(generations=30, mutation_rate=0.5)
    trees = coevolve(make_sample(rows, truth), 1, settings, seed=0)
    values = run_all(trees, np.ascontiguousarray(rows.T, np.float32)).T
    guesses = fit_gaussians(values, np.eye(2)[truth]).posteriors(values).argmax(axis=1)
    assert (guesses == truth).mean() > 0.9


def test_evolution_stops_once_every_image_is_recognised(monkeypatch):
    rows, truth = clusters([20, 20], noise=0.01)
    monkeypatch.setattr(coevolution, "breed", breed := Mock(wraps=variation.breed))
    coevolve(make_sample(rows, truth), 2, GPConfig(), seed=0)
    assert breed.call_count == 1


def test_the_seed_decides_the_trees():
    rows, truth = clusters([30] * 4, noise=3)
    sample = make_sample(rows, truth)
    one, again, other = (coevolve(sample, 3, GPConfig(), seed) for seed in (0, 0, 1))
    assert np.array_equal(one, again)
    assert not np.array_equal(one, other)
    assert all(subtree_size(tree, ROOT) <= 10 for tree in one)
