"""A tree's fitness: how well the Bayesian classifier does with it beside its partners.

While one sub-population is scored, the other columns are fixed. Their class densities are worked
out once, and a candidate adds only its Gaussian conditional on them: O(n C d), not O(n C d²).
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from learning.gp.trees import Columns, Trees, run
from learning.types import Floats, Integers

RIDGE = 1e-4  # added to every variance; columns are standardised first
_FAST = {"reassoc", "contract", "nsz", "arcp", "nnan", "ninf"}  # trees cannot yield NaN or inf


class Sample(NamedTuple):
    """The images that fitness is measured on, sorted by class."""

    leaves: Columns  # (L, n)
    weights: Columns  # (n,), summing to 1
    bounds: Integers  # (C + 1,): class c holds rows bounds[c] to bounds[c + 1]
    shares: Floats  # (C,): each class's weight
    pooling: float  # 0: a covariance for each class; 1: one for all


class Partners(NamedTuple):
    """The best trees of the other sub-populations, and their classifier."""

    columns: Columns  # (p, n), standardised
    means: Floats  # (C, p)
    precisions: Floats  # (C, p, p), or (1, p, p) if shared
    log_joint: Columns  # (C, n)


def make_sample(leaves: Floats, classes: Integers, weights: Floats, pooling: float) -> Sample:
    """Arrange leaves (n, L) with a class and a positive weight each."""
    order = np.argsort(classes, kind="stable")
    starts = np.unique(classes[order], return_index=True)[1]
    weights = weights[order].astype(np.float64) / weights.sum()
    columns = np.ascontiguousarray(leaves[order].T, np.float32)
    bounds, shares = np.append(starts, len(order)), np.add.reduceat(weights, starts)
    return Sample(columns, weights.astype(np.float32), bounds, shares, float(pooling))


def fix_partners(sample: Sample, columns: Columns) -> Partners:
    """Fit the classifier to the columns (p, n) that stay fixed; p may be 0."""
    weights, shares = sample.weights.astype(np.float64), sample.shares
    centred = columns - (columns @ weights)[:, None]
    standard = centred / np.sqrt(centred**2 @ weights + 1e-12)[:, None]
    means = (np.add.reduceat(standard * weights, sample.bounds[:-1], axis=1) / shares).T
    residuals = (standard - np.repeat(means.T, np.diff(sample.bounds), axis=1)) * np.sqrt(weights)
    covariances = (residuals @ residuals.T)[None]
    if sample.pooling < 1:
        parts = np.split(residuals, sample.bounds[1:-1], axis=1)
        own = np.array([part @ part.T for part in parts]) / shares[:, None, None]
        covariances = sample.pooling * covariances + (1 - sample.pooling) * own
    covariances += RIDGE * np.eye(len(columns))
    precisions = np.linalg.inv(covariances)
    pulls = (means[:, None] @ precisions)[:, 0]
    peaks = np.log(shares) - (np.linalg.slogdet(covariances)[1] + (pulls * means).sum(1)) / 2
    squares = np.einsum("kpn,pn->kn", precisions @ standard, standard)
    log_joint = peaks[:, None] + pulls @ standard - squares / 2
    columns, joint = (np.ascontiguousarray(each, np.float32) for each in (standard, log_joint))
    return Partners(columns, np.ascontiguousarray(means), precisions, joint)


@njit(nogil=True, cache=True, fastmath=_FAST)
def _dot(a: Columns, b: Columns) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _standardise(values: Columns, weights: Columns, out: Columns, work: Columns) -> None:
    mean = np.float32(_dot(values, weights))
    for i in range(len(out)):
        out[i] = values[i] - mean
        work[i] = out[i] * weights[i]
    scale = np.float32(1 / np.sqrt(_dot(out, work) + 1e-12))
    for i in range(len(out)):
        out[i] *= scale


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _moments(
    column: Columns, sample: Sample, partners: Partners, work: Columns, out: Floats
) -> None:
    """For each class: covariances with the partners, then the variance, then the mean."""
    classes, p = partners.means.shape
    for j in range(p + 1):
        out[classes, j] = 0
    for c in range(classes):
        start, end = sample.bounds[c], sample.bounds[c + 1]
        values, weights = column[start:end], sample.weights[start:end]
        mean = np.float32(_dot(values, weights) / sample.shares[c])
        for i in range(len(values)):
            work[i] = (values[i] - mean) * weights[i]
        for j in range(p + 1):
            moment = _dot(work[: end - start], partners.columns[j][start:end] if j < p else values)
            out[c, j] = moment / sample.shares[c]
            out[classes, j] += moment
        out[c, p + 1] = mean
    for c in range(classes):
        for j in range(p + 1):
            out[c, j] += sample.pooling * (out[classes, j] - out[c, j])


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _condition(
    column: Columns, moments: Floats, partners: Partners, work: Columns, out: Columns
) -> None:
    """Write the log joint density (C, n) of the partners and the candidate together."""
    classes, p = partners.means.shape
    slopes = np.empty(p)
    variance = 1.0
    for c in range(classes):
        if c < len(partners.precisions):  # a shared covariance needs one regression only
            variance = moments[c, p]
            for i in range(len(work)):
                work[i] = column[i]
            for j in range(p):
                slopes[j] = 0
                for k in range(p):
                    slopes[j] += partners.precisions[c, j, k] * moments[c, k]
                variance -= slopes[j] * moments[c, j]
                slope, partner = np.float32(slopes[j]), partners.columns[j]
                for i in range(len(work)):
                    work[i] -= slope * partner[i]
            variance = max(variance, 0.0) + RIDGE
        offset = moments[c, p + 1]
        for j in range(p):
            offset -= slopes[j] * partners.means[c, j]
        mean, precision = np.float32(offset), np.float32(0.5 / variance)
        peak = np.float32(-0.5 * np.log(variance))
        for i in range(len(work)):
            out[c, i] = partners.log_joint[c, i] + peak - precision * (work[i] - mean) ** 2


@njit(nogil=True, cache=True, fastmath=_FAST)
def _exp(x: np.float32) -> np.float32:
    """For x <= 0, to four digits. Unlike the library's, a loop over it is vectorised."""
    x = max(x, np.float32(-12)) * np.float32(1 / 32)
    root = np.float32(1) + x + x * x * (np.float32(1 / 2) + x * np.float32(1 / 6))
    for _ in range(5):
        root *= root
    return root


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _log(x: np.float32) -> np.float32:
    """Likewise, for x from 1 to some hundreds."""
    root = np.sqrt(np.sqrt(np.sqrt(x)))
    t = (root - np.float32(1)) / (root + np.float32(1))
    return np.float32(t * (np.float32(16) + t * t * (np.float32(16 / 3) + t * t * np.float32(3.2))))


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _quality(
    log_joint: Columns, sample: Sample, smooth: bool, best: Columns, odds: Columns
) -> float:
    """The recognition rate or, if smooth, the geometric mean of the true class's probability."""
    rows = range(len(best))
    for i in rows:
        best[i], odds[i] = log_joint[0, i], 0
    for c in range(1, len(log_joint)):
        for i in rows:
            best[i] = max(best[i], log_joint[c, i])
    for c in range(len(log_joint)):
        if smooth:
            for i in rows:
                odds[i] += _exp(log_joint[c, i] - best[i])
        else:  # tied classes share the credit, or a constant would be perfect
            for i in rows:
                odds[i] += np.float32(log_joint[c, i] >= best[i])
    for c in range(len(log_joint)):
        for row in range(np.uint64(sample.bounds[c]), np.uint64(sample.bounds[c + 1])):
            best[row] = log_joint[c, row] - best[row]
    for i in rows:
        # The floor keeps one wrong label from deciding the whole score.
        log_probability = max(best[i] - _log(odds[i]), np.float32(-5))
        best[i] = log_probability if smooth else np.float32(best[i] >= 0) / odds[i]
    total = _dot(best, sample.weights)
    return float(np.exp(total)) if smooth else total


@njit(nogil=True, cache=True)
def score_trees(trees: Trees, sample: Sample, partners: Partners, smooth: bool) -> Floats:
    """Each tree's fitness, from 0 to 1."""
    classes, n = partners.log_joint.shape
    scratch = np.empty((trees.shape[1], n), np.float32)
    log_joint = np.empty((classes, n), np.float32)
    work = np.empty((2, n), np.float32)
    moments = np.empty((classes + 1, len(partners.columns) + 2))
    out = np.empty(len(trees))
    for index in range(len(trees)):
        _standardise(run(trees[index], sample.leaves, scratch), sample.weights, work[0], work[1])
        _moments(work[0], sample, partners, work[1], moments)
        _condition(work[0], moments, partners, work[1], log_joint)
        out[index] = _quality(log_joint, sample, smooth, work[0], work[1])
    return out
