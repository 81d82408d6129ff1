"""An inverted file of keypoints, searched by multi-probe hashing (Lv et al., 2007).

The first bits of a keypoint's key name its bucket. Within one, codes are compared by Hamming
distance (Jégou, Douze and Schmid, 2008). Nothing is trained, so a picture can be added at once.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.jit import Floats, kernel
from features.local.intrinsics import popcount, prefetch
from features.local.keypoints import KEY_BITS, KEYPOINT, STORED, Sought, unpack_keypoints

Words = NDArray[np.uint64]
Offsets = NDArray[np.int64]

BUCKET_SIZE = 32
MAX_BITS = 20
# Past this many keypoints in all, only each picture's best are indexed, but no fewer than these.
MAX_POSTINGS, LEAST_INDEXED = 48_000_000, 48
DOUBTFUL = 4  # bits of a key, which probes may flip
STEADINESS = 1.25  # a bit flips between two views with odds of exp(-STEADINESS * margin)
PROBE_COST = 200  # of reaching a bucket, in codes that could be compared meanwhile
EFFORT = 900  # codes that a bucket is worth if it is as likely as the keypoint's own
MIRRORED_WORTH = 0.3  # few copies are mirrored, and no objects
RADIUS = 16  # bits, of a code's 64
NEIGHBOURS = 8  # kept for each keypoint, with all that tie with the last
_MAX_TIES, _MAX_NEAR = 512, 2_048  # for one keypoint: at one distance, and in all
_AHEAD = 8  # probes


class Postings(NamedTuple):
    starts: Offsets  # of each bucket, and the end of the last
    codes: Words
    owners: Words  # the picture's id in the upper half, and the keypoint's frame in the lower


class Neighbours(NamedTuple):
    """Pairs of a query's keypoint and a stored one."""

    sought: Offsets
    owners: Words
    distances: Offsets


def bucket_count(pictures: int) -> int:
    return 1 << min((pictures * STORED.points // BUCKET_SIZE).bit_length(), MAX_BITS)


def indexed_bytes(pictures: int) -> int:
    """How much of each picture's stored keypoints an index of so many pictures takes."""
    return max(MAX_POSTINGS // max(pictures, 1), LEAST_INDEXED) * KEYPOINT.itemsize


def build(pictures: Mapping[int, bytes], buckets: int) -> Postings:
    """Of stored keypoints, by the id of their picture."""
    keypoints = unpack_keypoints(b"".join(pictures.values()))
    ids = np.fromiter(pictures, np.uint64)
    lengths = np.fromiter(map(len, pictures.values()), np.int64) // keypoints.itemsize
    bucket = (keypoints["key"] & (buckets - 1)).astype(np.int64)
    owners = np.repeat(ids << 32, lengths) | keypoints["frame"]
    starts = np.concatenate([[0], np.cumsum(np.bincount(bucket, minlength=buckets))])
    order = _bucket_order(bucket, starts[:-1].copy())
    return Postings(starts, keypoints["code"][order], owners[order])


def merge(parts: Sequence[Postings], buckets: slice = slice(0, None)) -> Postings:
    """Joins parts that have equally many buckets: all of these, or a range of them."""
    bounds = [part.starts[buckets.start : buckets.stop and buckets.stop + 1] for part in parts]
    starts = np.sum([each - each[0] for each in bounds], axis=0)
    (codes, owners), ends = np.empty((2, starts[-1]), np.uint64), starts[:-1].copy()
    for part, each in zip(parts, bounds, strict=True):
        _append(each, part.codes, part.owners, ends, codes, owners)
    return Postings(starts, codes, owners)


def nearest(postings: Postings, sought: Sought) -> Neighbours:
    probes = _probes(postings.starts, sought.keys, np.exp(-STEADINESS * sought.margins), EFFORT)
    found = _scan(postings.codes, sought.codes, probes)
    return Neighbours(found[:, 0], postings.owners[found[:, 1]], found[:, 2])


@kernel
def _bucket_order(bucket: Offsets, ends: Offsets) -> Offsets:
    order = np.empty(len(bucket), np.int64)
    for row in range(len(bucket)):
        order[ends[bucket[row]]] = row
        ends[bucket[row]] += 1
    return order


@kernel
def _append(
    starts: Offsets, codes: Words, owners: Words, ends: Offsets, to_codes: Words, to_owners: Words
) -> None:
    for bucket in range(len(ends)):
        for row in range(starts[bucket], starts[bucket + 1]):
            to_codes[ends[bucket]], to_owners[ends[bucket]] = codes[row], owners[row]
            ends[bucket] += 1


@kernel
def _probes(starts: Offsets, keys: NDArray[np.uint32], odds: Floats, effort: int) -> Offsets:
    """Rows of (the query's keypoint, where a bucket starts, where it ends).

    A keypoint's own bucket is always searched. Another is if its chance of holding the partner
    pays for its size, so the crowded buckets of commonplace keypoints are passed over.
    """
    mask = len(starts) - 2
    bits = popcount(np.uint64(mask))
    probes = np.empty((len(keys) << DOUBTFUL, 3), np.int64)
    worths, count = np.empty(len(probes)), 0
    ranked, patterns = np.empty(KEY_BITS, np.int32), odds.view(np.int32)
    for row in range(len(keys)):
        first, count, taken = count, count + 1, np.int32(1 << 30)
        probes[first, 0], probes[first, 1] = row, keys[row] & mask
        worths[first] = effort if 2 * row < len(keys) else MIRRORED_WORTH * effort
        for bit in range(KEY_BITS):  # positive floats sort as their bits do
            ranked[bit] = (patterns[row, bit] & -KEY_BITS | bit) * (bit < bits)
        for _ in range(min(DOUBTFUL, bits)):
            most = np.int32(0)
            for bit in range(KEY_BITS):
                most = max(most, np.int32(ranked[bit] * (ranked[bit] < taken)))
            taken, doubtful = most, most & (KEY_BITS - 1)
            for earlier in range(first, count):
                probes[count, 0], probes[count, 1] = row, probes[earlier, 1] ^ 1 << doubtful
                worths[count] = worths[earlier] * odds[row, doubtful]
                count += worths[count] > PROBE_COST
        worths[first] = 1e18  # no size is too much
    kept = 0
    for probe in range(count):  # without a branch, many reads of memory are under way at once
        row, start, end = probes[probe, 0], starts[probes[probe, 1]], starts[probes[probe, 1] + 1]
        probes[kept, 0], probes[kept, 1], probes[kept, 2] = row, start, end
        kept += (start < end) & (PROBE_COST + end - start < worths[probe])
    return probes[:kept]


@kernel
def _scan(codes: Words, wanted: Words, probes: Offsets) -> Offsets:
    """Rows of (the query's keypoint, the posting, their distance)."""
    found = np.empty((NEIGHBOURS * len(wanted) + 4 * _MAX_NEAR, 3), np.int64)
    counts = np.zeros(RADIUS + 1, np.int64)
    total = settled = within = 0
    limit = RADIUS
    for probe in range(len(probes)):
        row, code = probes[probe, 0], wanted[probes[probe, 0]]
        ahead = min(probe + _AHEAD, len(probes) - 1)  # waiting for memory is most of the work
        for line in range(probes[ahead, 1], probes[ahead, 2] + 7, 8):
            prefetch(codes, line)
        for first in range(probes[probe, 1], probes[probe, 2], 64):
            members, hits = codes[first : min(first + 64, probes[probe, 2])], np.int64(0)
            for member in range(len(members)):  # without a branch, it vectorises
                hits |= np.int64(popcount(members[member] ^ code) <= limit) << member
            while hits:
                member = popcount(~hits & (hits - 1))
                hits &= hits - 1
                distance = popcount(members[member] ^ code)
                if (
                    distance <= limit
                    and counts[distance] < _MAX_TIES
                    and total - settled < _MAX_NEAR
                ):
                    found[total, 0], found[total, 1], found[total, 2] = (
                        row,
                        first + member,
                        distance,
                    )
                    counts[distance] += 1
                    total, within = total + 1, within + 1
                    while within - counts[limit] >= NEIGHBOURS:
                        within, limit = within - counts[limit], limit - 1
        if probe + 1 == len(probes) or probes[probe + 1, 0] != row:
            for each in range(settled, total):
                found[settled, 1], found[settled, 2] = found[each, 1], found[each, 2]
                settled += found[each, 2] <= limit
            total, within, limit = settled, 0, RADIUS
            counts[:] = 0
            if total + _MAX_NEAR > len(found):
                found = np.concatenate((found, found))
    return found[:total]
