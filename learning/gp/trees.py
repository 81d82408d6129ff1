"""Composite operators: trees stored as rows of nodes in prefix order, padded to one width."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from learning.gp import operators
from learning.gp.operators import apply, arity
from learning.types import Floats32

Trees = NDArray[np.int32]
Columns = Floats32  # one feature a row, so that an operator runs over contiguous memory

ROOT: Any = np.int64(0)  # a plain 0 would make numba compile each callee once more

_SIGNS = {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}


@njit(nogil=True, cache=True)
def subtree_size(tree: Trees, root: int) -> int:
    end, missing = root, 1
    while missing:
        missing += arity(tree[end]) - 1
        end += 1
    return end - root


@njit(nogil=True, cache=True)
def run(tree: Trees, leaves: Columns, scratch: Columns) -> Columns:
    """The tree's value for every image: a view of `leaves` or of `scratch` (len(tree), n)."""
    stack = np.empty(len(tree), np.int64)  # positions of the nodes whose values are waiting
    top = 0
    for position in range(subtree_size(tree, ROOT) - 1, -1, -1):
        inputs = arity(tree[position])
        if inputs:
            first, second = stack[top - 1], stack[top - inputs]
            a = leaves[tree[first]] if tree[first] >= 0 else scratch[first]
            b = leaves[tree[second]] if tree[second] >= 0 else scratch[second]
            apply(tree[position], a, b, scratch[position])
            top -= inputs
        stack[top] = position
        top += 1
    values: Columns = leaves[tree[0]] if tree[0] >= 0 else scratch[0]
    return values


@njit(nogil=True, cache=True)
def run_all(trees: Trees, leaves: Columns) -> Columns:
    """The values (d, n) of trees (d, width) over leaves (L, n)."""
    out = np.empty((len(trees), leaves.shape[1]), np.float32)
    scratch = np.empty((trees.shape[1], leaves.shape[1]), np.float32)
    for index in range(len(trees)):
        values = run(trees[index], leaves, scratch)
        for i in range(len(values)):
            out[index, i] = values[i]
    return out


def describe(tree: Trees, names: Sequence[str]) -> dict[str, Any]:
    """The tree as a formula over the leaves' names, and as nested {"name", "children"}."""
    formula, nested = _describe(iter(tree.tolist()), names)
    bracketed = nested["children"] and formula.startswith("(")
    return {"formula": formula[1:-1] if bracketed else formula, "tree": nested}


def _describe(nodes: Iterator[int], names: Sequence[str]) -> tuple[str, dict[str, Any]]:
    node = next(nodes)
    if node >= 0:
        return names[node], {"name": names[node], "children": []}
    operator, constant = operators.unpack(node)
    name = operators.NAMES[operator]
    parts = [_describe(nodes, names) for _ in range(arity(node))]
    if operator >= operators.ADDC:
        parts.append((f"{constant:g}", {"name": f"{constant:g}", "children": []}))
    texts, children = [text for text, _ in parts], [child for _, child in parts]
    if name == "ADD" == children[0]["name"] and children[0]["children"]:
        texts[0] = texts[0][1:-1]  # a long sum needs no brackets
    if sign := _SIGNS.get(name[:3]):
        formula = f"({texts[0]} {sign} {texts[1]})"
    else:
        formula = f"{name.lower().rstrip('2')}({', '.join(texts)})"
    return formula, {"name": name, "children": children}
