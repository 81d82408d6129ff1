"""Tree GP (Koza, 1992): random trees, crossover, three mutations and tournament selection.

Randomness comes from a one-element `state` array, so that a seed alone decides the outcome.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from learning.gp.operators import BINARY, COUNT, arity, pack
from learning.gp.trees import ROOT, Trees, subtree_size
from learning.types import Floats

State = NDArray[np.uint64]

TOURNAMENT = 5
ATTEMPTS = 10


@njit(nogil=True, cache=True)
def _uniform(state: State) -> float:
    """Knuth's 64-bit linear congruential generator, of which only the high bits are used."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(11)) / 2.0**53


@njit(nogil=True, cache=True)
def _below(state: State, bound: int) -> int:
    return int(_uniform(state) * bound)


@njit(nogil=True, cache=True)
def _random_node(state: State, operator: int) -> int:
    """The operator with a constant from 0.1 to 10, as likely to shrink as to grow."""
    return pack(operator, int(10 * 100 ** _uniform(state)))


@njit(nogil=True, cache=True)
def grow(state: State, leaves: int, tree: Trees, room: int) -> None:
    """Write a random balanced tree of at most `room` nodes, fewer than half of them inner."""
    pending = np.empty(room + 1, np.int64)  # inner nodes still owed to each open branch
    pending[0] = _below(state, (room + 1) // 2)
    top, position = 1, 0
    while top:
        top -= 1
        inner = pending[top]
        if inner == 0:
            tree[position] = _below(state, leaves)
        else:
            tree[position] = _random_node(state, int(_uniform(state) * COUNT))
            children = arity(tree[position])
            for child in range(children):
                pending[top] = (inner - 1 + child) // children
                top += 1
        position += 1


@njit(nogil=True, cache=True)
def _graft(host: Trees, at: int, donor: Trees, root: int, out: Trees) -> None:
    """Write `host` with its subtree at `at` replaced by the donor's subtree at `root`."""
    removed, added = subtree_size(host, at), subtree_size(donor, root)
    for i in range(subtree_size(host, ROOT) - removed + added):
        if i < at:
            out[i] = host[i]
        else:
            out[i] = donor[root + i - at] if i < at + added else host[i - added + removed]


@njit(nogil=True, cache=True)
def _inner_node(state: State, tree: Trees) -> int:
    """A random inner node's position, or the root of a tree that is one leaf."""
    size = subtree_size(tree, ROOT)
    while True:
        position = _below(state, size)
        if tree[position] < 0 or size == 1:
            return position


@njit(nogil=True, cache=True)
def cross(state: State, mother: Trees, father: Trees, daughter: Trees, son: Trees) -> None:
    """Swap two subtrees; after ten swaps that outgrow the rows, swap two of equal size."""
    mother_size, father_size = subtree_size(mother, ROOT), subtree_size(father, ROOT)
    attempt = 0
    while True:
        if attempt < ATTEMPTS:
            a, b = _inner_node(state, mother), _inner_node(state, father)
        else:
            a, b = _below(state, mother_size), _below(state, father_size)
        growth = subtree_size(father, b) - subtree_size(mother, a)
        fits = max(mother_size + growth, father_size - growth) <= len(mother)
        if growth == 0 or (fits and attempt < ATTEMPTS):
            break
        attempt += 1
    _graft(mother, a, father, b, daughter)
    _graft(father, b, mother, a, son)


@njit(nogil=True, cache=True)
def replace_subtree(state: State, leaves: int, tree: Trees, spare: Trees) -> None:
    size = subtree_size(tree, ROOT)
    at = _below(state, size)
    grow(state, leaves, spare[0], len(tree) - size + subtree_size(tree, at))
    _graft(tree, at, spare[0], ROOT, spare[1])
    _graft(tree, ROOT, spare[1], ROOT, tree)


@njit(nogil=True, cache=True)
def replace_node(state: State, leaves: int, tree: Trees) -> None:
    at = _below(state, subtree_size(tree, ROOT))
    if tree[at] >= 0:
        tree[at] = _below(state, leaves)
    else:
        first = 0 if arity(tree[at]) == 2 else BINARY
        tree[at] = _random_node(state, first + int(_uniform(state) * BINARY))


@njit(nogil=True, cache=True)
def swap_subtrees(state: State, tree: Trees, spare: Trees) -> None:
    """Swap two disjoint subtrees; a tree with no fork stays as it is."""
    size = subtree_size(tree, ROOT)
    for _ in range(ATTEMPTS):
        a, b = _below(state, size), _below(state, size)
        a, b = min(a, b), max(a, b)
        a_end, b_end = a + subtree_size(tree, a), b + subtree_size(tree, b)
        if a_end <= b:
            _graft(tree, ROOT, tree, ROOT, spare[0])
            for start, end in ((b, b_end), (a_end, b), (a, a_end)):
                for source in range(start, end):
                    tree[a] = spare[0, source]
                    a += 1
            return


@njit(nogil=True, cache=True)
def tournament(state: State, fitness: Floats) -> int:
    winner = _below(state, len(fitness))
    for _ in range(TOURNAMENT - 1):
        rival = _below(state, len(fitness))
        if fitness[rival] > fitness[winner]:
            winner = rival
    return winner


@njit(nogil=True, cache=True)
def breed(
    state: State,
    leaves: int,
    parents: Trees,
    fitness: Floats,
    crossover_rate: float,
    mutation_rate: float,
    out: Trees,
) -> None:
    """Fill `out` with offspring of crossover and with survivors, and mutate some of both."""
    spare = np.empty((2, parents.shape[1]), np.int32)
    crossed = 2 * int(crossover_rate * len(out) / 2)
    for row in range(0, crossed, 2):
        mother, father = tournament(state, fitness), tournament(state, fitness)
        cross(state, parents[mother], parents[father], out[row], out[row + 1])
    for row in range(len(out)):
        if row >= crossed:
            parent = parents[tournament(state, fitness)]
            _graft(parent, ROOT, parent, ROOT, out[row])
        if _uniform(state) < mutation_rate:
            kind = _uniform(state)
            if kind < 1 / 3:
                replace_subtree(state, leaves, out[row], spare)
            elif kind < 2 / 3:
                replace_node(state, leaves, out[row])
            else:
                swap_subtrees(state, out[row], spare)
