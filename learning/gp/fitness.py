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


class Partners(NamedTuple):
    """The best trees of the other sub-populations, and their classifier."""

    columns: Columns  # (p, n), standardised
    means: Floats  # (C, p)
    precisions: Floats  # (C, p, p)
    log_joint: Columns  # (C, n)


def make_sample(leaves: Floats, classes: Integers) -> Sample:
    """Arrange leaves (n, L) by their classes (n,)."""
    order, count = np.argsort(classes, kind="stable"), len(classes)
    bounds = np.append(np.unique(classes[order], return_index=True)[1], count)
    columns = np.ascontiguousarray(leaves[order].T, np.float32)
    return Sample(columns, np.full(count, 1 / count, np.float32), bounds, np.diff(bounds) / count)


def fix_partners(sample: Sample, columns: Columns) -> Partners:
    """Fit the classifier to the columns (p, n) that stay fixed; p may be 0."""
    weights, shares = sample.weights.astype(np.float64), sample.shares
    centred = columns - (columns @ weights)[:, None]
    standard = centred / np.sqrt(centred**2 @ weights + 1e-12)[:, None]
    means = (np.add.reduceat(standard * weights, sample.bounds[:-1], axis=1) / shares).T
    residuals = (standard - np.repeat(means.T, np.diff(sample.bounds), axis=1)) * np.sqrt(weights)
    parts = np.split(residuals, sample.bounds[1:-1], axis=1)
    covariances = np.array([part @ part.T for part in parts]) / shares[:, None, None]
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
    for c in range(classes):
        start, end = sample.bounds[c], sample.bounds[c + 1]
        values, weights = column[start:end], sample.weights[start:end]
        mean = np.float32(_dot(values, weights) / sample.shares[c])
        for i in range(len(values)):
            work[i] = (values[i] - mean) * weights[i]
        for j in range(p + 1):
            moment = _dot(work[: end - start], partners.columns[j][start:end] if j < p else values)
            out[c, j] = moment / sample.shares[c]
        out[c, p + 1] = mean


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _condition(
    column: Columns, moments: Floats, partners: Partners, work: Columns, out: Columns
) -> None:
    """Write the log joint density (C, n) of the partners and the candidate together."""
    classes, p = partners.means.shape
    slopes = np.empty(p)
    for c in range(classes):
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


@njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")
def _recognition_rate(log_joint: Columns, sample: Sample, best: Columns, ties: Columns) -> float:
    """Tied classes share the credit, or a constant would be perfect."""
    rows = range(len(best))
    for i in rows:
        best[i], ties[i] = log_joint[0, i], 0
    for c in range(1, len(log_joint)):
        for i in rows:
            best[i] = max(best[i], log_joint[c, i])
    for c in range(len(log_joint)):
        for i in rows:
            ties[i] += np.float32(log_joint[c, i] >= best[i])
    for c in range(len(log_joint)):
        for row in range(np.uint64(sample.bounds[c]), np.uint64(sample.bounds[c + 1])):
            best[row] = np.float32(log_joint[c, row] >= best[row]) / ties[row]
    return _dot(best, sample.weights)


@njit(nogil=True, cache=True)
def score_trees(trees: Trees, sample: Sample, partners: Partners) -> Floats:
    """Each tree's fitness, from 0 to 1."""
    classes, n = partners.log_joint.shape
    scratch = np.empty((trees.shape[1], n), np.float32)
    log_joint = np.empty((classes, n), np.float32)
    work = np.empty((2, n), np.float32)
    moments = np.empty((classes, len(partners.columns) + 2))
    out = np.empty(len(trees))
    for index in range(len(trees)):
        _standardise(run(trees[index], sample.leaves, scratch), sample.weights, work[0], work[1])
        _moments(work[0], sample, partners, work[1], moments)
        _condition(work[0], moments, partners, work[1], log_joint)
        out[index] = _recognition_rate(log_joint, sample, work[0], work[1])
    return out
