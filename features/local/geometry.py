"""Which pictures have keypoints that lie as the query's do, and under what transform.

A pair of keypoints gives a shift, a turn and a scale by itself, so every pair is tried as a
hypothesis, and nothing is drawn at random (Philbin et al., 2007).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.jit import Floats, kernel
from features.local.intrinsics import popcount
from features.local.keypoints import Keypoints, Sought, unpack_frame
from features.local.postings import NEIGHBOURS, RADIUS, Neighbours, Offsets, Words

Doubles = NDArray[np.float64]
# For each pair of keypoints: the stored one's place, the query's, and the ratio of their axes.
Pairs = NDArray[np.complex128]

PAIR_RADIUS = 30  # bits, of all 96
TOLERANCE = 0.025
LEAST_VOTE = 6
FAIR_VOTE = 15  # which a picture needs beside a clear winner
_MAX_VOTES = 96


class Pose(NamedTuple):
    support: float  # about the number of keypoints that agree
    affine: Doubles  # (3, 3), from the stored picture to the query, in units of their longer sides


class Votes(NamedTuple):
    """The likely pictures, best first. One may come twice, plain and mirrored."""

    pictures: Offsets
    mirrored: NDArray[np.bool_]


def vote(sought: Sought, found: Sequence[Neighbours]) -> Votes:
    if not found:
        return Votes(np.empty(0, np.int64), np.empty(0, bool))
    rows, owners, distances = (np.concatenate(column) for column in zip(*found, strict=True))
    weights = _weights(rows, distances, len(sought.codes), NEIGHBOURS, RADIUS)
    sides = (owners >> 32 << 1).astype(np.int64) | (rows >= len(sought.codes) // 2)
    order = np.sort(sides << 28 | np.arange(len(rows))) & ((1 << 28) - 1)
    sides, votes = _tally(sides[order], rows[order], owners[order], weights[order], sought.frames)
    likely = votes >= min(max(0.15 * votes.max(initial=0), LEAST_VOTE), FAIR_VOTE)
    sides = sides[likely][np.argsort(-votes[likely], kind="stable")]
    return Votes(sides >> 1, sides & 1 == 1)


def find_pose(sought: Sought, stored: Keypoints, mirrored: bool) -> Pose:
    """Compares every keypoint of a stored picture with every one of the query's."""
    half = len(sought.codes) // 2
    side = slice(half, None) if mirrored else slice(half)
    support, affine = _pose(
        sought.keys[side], sought.codes[side], sought.frames[side], stored, PAIR_RADIUS, TOLERANCE
    )
    if mirrored:
        affine[1] *= -1
    return Pose(support, affine)


@kernel
def _weights(rows: Offsets, distances: Offsets, count: int, keep: int, radius: int) -> Floats:
    """A neighbour counts by how much nearer it is than the `keep`th (Jégou et al., 2011).

    So what many pictures share, such as a watermark, counts for little.
    """
    counts, limits = np.zeros((count, radius + 1), np.int32), np.zeros(count, np.int64)
    for pair in range(len(rows)):
        counts[rows[pair], distances[pair]] += 1
    for row in range(count):
        within = counts[row, 0]
        while within < keep and limits[row] < radius:
            limits[row] += 1
            within += counts[row, limits[row]]
    weights = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        weights[pair] = max(limits[rows[pair]] - distances[pair] + 2, 0)
    return weights


@kernel
def _tally(
    sides: Offsets, rows: Offsets, owners: Words, weights: Floats, frames: NDArray[np.complex64]
) -> tuple[Offsets, Floats]:
    voted, votes = np.empty(len(sides), np.int64), np.empty(len(sides), np.float32)
    pairs = np.empty((_MAX_VOTES, 3), np.complex128)
    start = total = 0
    while start < len(sides):
        end, most = start + 1, weights[start]
        while end < len(sides) and sides[end] == sides[start]:
            end, most = end + 1, most + weights[end]
        if most >= LEAST_VOTE:
            count = min(end - start, _MAX_VOTES)
            for pair in range(count):
                _set_pair(pairs[pair], np.int64(owners[start + pair]), frames[rows[start + pair]])
            voted[total] = sides[start]
            votes[total] = _consensus(pairs[:count], weights[start : start + count])[1]
            total += 1
        start = end
    return voted[:total], votes[:total]


@kernel
def _set_pair(pair: Pairs, stored: np.int64, sought: NDArray[np.complex64]) -> None:
    place, axis = unpack_frame(stored)
    pair[0], pair[1], pair[2] = place, sought[0], sought[1] * axis.conjugate() * (1 / _norm(axis))


@kernel
def _norm(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def _agree(pairs: Pairs, one: int, other: int) -> bool:
    """Whether two pairs of distinct points tell of much the same similarity transform."""
    ratio = 0.5 * (pairs[one, 2] + pairs[other, 2])
    if _norm(pairs[one, 2] - pairs[other, 2]) > 0.4 * _norm(ratio):
        return False
    step, seen = pairs[other, 0] - pairs[one, 0], pairs[other, 1] - pairs[one, 1]
    return bool(_norm(step) > 1e-4 and _norm(seen - ratio * step) < 0.1 * _norm(ratio * step))


@kernel
def _consensus(pairs: Pairs, weights: Floats) -> tuple[int, float]:
    """The pair that the most weight agrees with, and that weight."""
    best, most = 0, 0.0
    for one in range(len(pairs)):
        total = 0.0
        for other in range(len(pairs)):
            if _agree(pairs, one, other):
                total += weights[other]
        total += weights[one] * (1.0 if total else 0.7)
        if total > most:
            best, most = one, total
    return best, most


@kernel
def _pose(
    keys: NDArray[np.uint32],
    codes: Words,
    frames: NDArray[np.complex64],
    stored: Keypoints,
    radius: int,
    tolerance: float,
) -> tuple[float, Doubles]:
    pairs, weights = np.empty((len(stored), 3), np.complex128), np.empty(len(stored), np.float32)
    partners = np.empty(len(stored), np.int64)
    count = 0
    for point in stored:
        key, code, best = point.key, point.code, 1 << 30
        for row in range(len(codes)):
            distance = popcount(codes[row] ^ code) + popcount(np.uint64(keys[row] ^ key))
            best = min(best, distance << 16 | row)
        if best >> 16 <= radius:
            partners[count] = best & 0xFFFF
            weights[count] = min((radius + 4 - (best >> 16)) / 16, 1)
            _set_pair(pairs[count], np.int64(point.frame), frames[best & 0xFFFF])
            count += 1
    affine = np.eye(3)
    if not count:
        return 0.0, affine
    anchor = _consensus(pairs[:count], weights[:count])[0]
    inliers = np.zeros(count)
    for pair in range(count):
        inliers[pair] = weights[pair] * (pair == anchor or _agree(pairs, anchor, pair))
    support = 0.0
    for slack in (2.5, 1.5, 1.0):
        scale = _fit_affine(pairs, inliers, affine)
        taken, support = np.zeros(len(codes), np.bool_), 0.0
        for pair in range(count):
            p, q = pairs[pair, 0], pairs[pair, 1]
            dx = affine[0, 0] * p.real + affine[0, 1] * p.imag + affine[0, 2] - q.real
            dy = affine[1, 0] * p.real + affine[1, 1] * p.imag + affine[1, 2] - q.imag
            near = dx * dx + dy * dy < (slack * tolerance) ** 2 * _norm(scale)
            alike = _norm(pairs[pair, 2] - scale) < 0.35 * _norm(scale)
            inliers[pair] = weights[pair] * (near and alike and not taken[partners[pair]])
            taken[partners[pair]] |= inliers[pair] > 0
            support += inliers[pair]
        if not support:
            break
    return support, affine


@kernel
def _fit_affine(pairs: Pairs, weights: Doubles, affine: Doubles) -> complex:
    """Least squares for q = a p + b conj(p) + c, drawn toward the pairs' own scale and turn.

    That keeps it sound with one pair, or with pairs on a line. It gives a.
    """
    total, p0, q0, ratio = 0.0, 0j, 0j, 0j
    for pair in range(len(weights)):
        total += weights[pair]
        p0, q0 = p0 + weights[pair] * pairs[pair, 0], q0 + weights[pair] * pairs[pair, 1]
        ratio += weights[pair] * pairs[pair, 2]
    p0, q0, prior = p0 * (1 / total), q0 * (1 / total), 0.002
    spread, skew, along, across = prior, 0j, ratio * (prior / total), 0j
    for pair in range(len(weights)):
        p, q = pairs[pair, 0] - p0, pairs[pair, 1] - q0
        spread, skew = spread + weights[pair] * _norm(p), skew + weights[pair] * p * p
        along, across = along + weights[pair] * q * p.conjugate(), across + weights[pair] * q * p
    inverse = 1 / (spread * spread - _norm(skew))
    a = (along * spread - across * skew.conjugate()) * inverse
    b = (across * spread - along * skew) * inverse
    c = q0 - a * p0 - b * p0.conjugate()
    affine[0, 0], affine[0, 1], affine[0, 2] = a.real + b.real, b.imag - a.imag, c.real
    affine[1, 0], affine[1, 1], affine[1, 2] = a.imag + b.imag, a.real - b.real, c.imag
    return complex(a)
