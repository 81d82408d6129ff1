"""Postings as a memory-mapped file: a header, the buckets' starts, the codes and the owners."""

import mmap
import os
import zlib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from features.local.postings import Postings, Words, merge

WORD = 8  # bytes
HEADER = 3  # words: the checksum, and the numbers of pictures and of buckets
BUCKETS_AT_ONCE = 1 << 13
# Reading a gigabyte at each start would take too long. This many words show any large damage.
SAMPLED = 2_048


class Segment(NamedTuple):
    """The pictures that got their keypoints after one revision, and through another."""

    after: int
    through: int
    pictures: int
    postings: Postings
    file: mmap.mmap | None = None
    header: bytes = b""  # of the file, when it was opened

    @property
    def is_damaged(self) -> bool:
        """The size comes first: reading a mapped file past its end would kill the process."""
        if (file := self.file) is None:
            return False
        return file.size() < len(file) or file[: len(self.header)] != self.header


def write_postings(path: Path, pictures: int, parts: Sequence[Postings]) -> None:
    """Joins the parts a few buckets at a time, so that they are never held twice."""
    starts = reduce(np.add, (part.starts for part in parts))
    buckets, first = len(starts) - 1, HEADER + len(starts)
    draft = path.with_name("partial")
    try:
        with draft.open("wb+") as file:
            file.write(np.concatenate([[0, pictures, buckets], starts]).data)
            for bucket in range(0, buckets, BUCKETS_AT_ONCE):
                merged = merge(parts, slice(bucket, bucket + BUCKETS_AT_ONCE))
                for section, words in enumerate((merged.codes, merged.owners)):
                    file.seek(WORD * int(first + section * starts[-1] + starts[bucket]))
                    file.write(words.data)
            file.seek(0)
            file.write(np.int64(_checksum(np.memmap(draft, np.uint64, "r"))).tobytes())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def open_postings(path: Path, through: int) -> Segment | None:
    """None if the file is gone or damaged."""
    try:
        with path.open("rb") as file:
            # Copy on write gives writable arrays, for which the kernels are compiled already.
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        words = np.frombuffer(mapped, np.uint64)
        if words[0] != _checksum(words):
            return None
    except (OSError, ValueError, IndexError):
        return None
    first = HEADER + int(words[2]) + 1
    # The kernels check no bounds, so later damage to the file must not reach the starts.
    postings = Postings(words[HEADER:first].astype(np.int64), *words[first:].reshape(2, -1))
    return Segment(0, through, int(words[1]), postings, mapped, words[:HEADER].tobytes())


def _checksum(words: Words) -> int:
    first = min(HEADER + int(words[2]) + 1, len(words))
    sample = np.ascontiguousarray(words[first :: len(words) // SAMPLED + 1])
    return zlib.crc32(sample.data, zlib.crc32(words[1:first].data)) + (len(words) << 32)
