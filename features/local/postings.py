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
from features.local.keypoints import KEYPOINT, STORED, Sought, unpack_keypoints

Words = NDArray[np.uint64]
Offsets = NDArray[np.int64]

BUCKET_SIZE = 128
MAX_BITS = 18
# Past this many keypoints in all, only each picture's best are indexed, but no fewer than these.
MAX_POSTINGS, LEAST_INDEXED = 48_000_000, 48
PROBES = 6
RADIUS = 16  # bits, of a code's 64
NEIGHBOURS = 8  # kept for each keypoint, with all that tie with the last
_MAX_TIES = 512

# Which of a key's eight least certain bits each probe flips, the likeliest sets first.
_sets = np.arange(256)[:, None] >> np.arange(8) & 1
_FLIPS = np.argsort(_sets @ (np.arange(8) + 1.2) ** 1.2, kind="stable")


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
    buckets = len(postings.starts) - 1
    probes = _probes(sought.keys, sought.margins, buckets, _FLIPS[buckets > _FLIPS][:PROBES])
    found = _scan(postings.starts, postings.codes, sought.codes, probes, RADIUS, NEIGHBOURS)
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
def _probes(keys: NDArray[np.uint32], margins: Floats, buckets: int, flips: Offsets) -> Offsets:
    """(keypoints, probes): the buckets to look in."""
    bits = popcount(np.uint64(buckets - 1))
    probes = np.empty((len(keys), len(flips)), np.int64)
    doubtful = np.zeros(max(bits, 8), np.int64)
    for row in range(len(keys)):
        for bit in range(bits):
            rank = 0
            for other in range(bits):
                rank += margins[row, other] < margins[row, bit]
            for other in range(bit):
                rank += margins[row, other] == margins[row, bit]
            doubtful[rank] = 1 << bit
        for probe in range(len(flips)):
            bucket = keys[row] & (buckets - 1)
            for rank in range(8):
                bucket ^= doubtful[rank] * (flips[probe] >> rank & 1)
            probes[row, probe] = bucket
    return probes


@kernel
def _scan(
    starts: Offsets, codes: Words, wanted: Words, probes: Offsets, radius: int, keep: int
) -> Offsets:
    """Rows of (the query's keypoint, the posting, their distance)."""
    found = np.empty((2 * keep * len(wanted) + 4 * _MAX_TIES, 3), np.int64)
    near = np.empty((4 * _MAX_TIES, 2), np.int64)
    counts = np.empty(radius + 1, np.int64)
    total = 0
    for row in range(len(wanted)):
        code, limit, within, seen = wanted[row], radius, 0, 0
        counts[:] = 0
        for probe in range(probes.shape[1]):
            bucket, ahead = probes[row, probe], probes[min(row + 1, len(wanted) - 1), probe]
            # Waiting for memory is most of the work, so the next keypoint's bucket is asked for.
            for line in range(starts[ahead], starts[ahead + 1], 8):
                prefetch(codes, line)
            for first in range(starts[bucket], starts[bucket + 1], 64):
                members, hits = codes[first : min(first + 64, starts[bucket + 1])], np.int64(0)
                for member in range(len(members)):  # without a branch, it vectorises
                    hits |= np.int64(popcount(members[member] ^ code) <= limit) << member
                while hits:
                    member = popcount(~hits & (hits - 1))
                    hits &= hits - 1
                    distance = popcount(members[member] ^ code)
                    if distance <= limit and counts[distance] < _MAX_TIES and seen < len(near):
                        near[seen, 0], near[seen, 1] = first + member, distance
                        counts[distance] += 1
                        seen, within = seen + 1, within + 1
                        while within - counts[limit] >= keep:
                            within, limit = within - counts[limit], limit - 1
        if total + seen > len(found):
            found = np.concatenate((found, found))
        for each in range(seen):
            if near[each, 1] <= limit:
                found[total, 0], found[total, 1], found[total, 2] = (
                    row,
                    near[each, 0],
                    near[each, 1],
                )
                total += 1
    return found[:total]
