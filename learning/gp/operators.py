"""The twelve primitive operators, and how a tree's node stores one in a single integer.

A node >= 0 is a leaf: the index of a feature. A negative node packs an operator and its constant.
"""

import numpy as np
from numba import njit

from learning.types import Floats32

ADD, SUB, MUL, DIV, MAX2, MIN2, SQRT, LOG, ADDC, SUBC, MULC, DIVC = range(12)
NAMES = "ADD SUB MUL DIV MAX2 MIN2 SQRT LOG ADDC SUBC MULC DIVC".split()  # noqa: SIM905
COUNT = 12
BINARY = 6  # operators below this take two inputs

LIMIT = np.float32(1e6)  # every result is clipped to this, so no tree overflows
SMALLEST = np.float32(1e-3)  # least magnitude of a divisor or of a logarithm's argument


@njit(nogil=True, cache=True)
def pack(operator: int, hundredths: int) -> int:
    """The node for an operator; constants are whole hundredths, so formulas print exactly."""
    return -1 - operator - COUNT * hundredths


@njit(nogil=True, cache=True)
def unpack(node: int) -> tuple[int, float]:
    """An inner node's operator and constant."""
    return (-1 - node) % COUNT, (-1 - node) // COUNT / 100


@njit(nogil=True, cache=True)
def arity(node: int) -> int:
    if node >= 0:
        return 0
    return 2 if (-1 - node) % COUNT < BINARY else 1


@njit(nogil=True, cache=True, error_model="numpy")
def apply(node: int, a: Floats32, b: Floats32, out: Floats32) -> None:
    """Run an inner node over whole columns; a unary operator ignores `b`."""
    operator, constant = unpack(node)
    c = np.float32(constant)
    rows = range(len(out))
    if operator in (ADD, SUB):
        sign = np.float32(1 if operator == ADD else -1)
        for i in rows:
            out[i] = a[i] + sign * b[i]
    elif operator == MUL:
        for i in rows:
            out[i] = a[i] * b[i]
    elif operator == DIV:
        for i in rows:
            out[i] = a[i] / (max(b[i], SMALLEST) if b[i] >= 0 else min(b[i], -SMALLEST))
    elif operator == MAX2:
        for i in rows:
            out[i] = max(a[i], b[i])
    elif operator == MIN2:
        for i in rows:
            out[i] = min(a[i], b[i])
    elif operator == SQRT:
        for i in rows:
            out[i] = np.copysign(np.sqrt(abs(a[i])), a[i])
    elif operator == LOG:
        for i in rows:
            out[i] = np.log(max(abs(a[i]), SMALLEST)) * np.float32(1 if a[i] >= 0 else -1)
    else:
        scale = np.float32(c if operator == MULC else 1 / c if operator == DIVC else 1)
        shift = np.float32(c if operator == ADDC else -c if operator == SUBC else 0)
        for i in rows:
            out[i] = a[i] * scale + shift
    for i in rows:
        out[i] = min(max(out[i], -LIMIT), LIMIT)
