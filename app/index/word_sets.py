"""The images that have some words, as the bits of an integer.

The full-text index takes a tenth of a second to list a million images, so the sets of the common
words are kept in memory, and patched as the collection changes.
"""

import random
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from app.store.database import State
from app.store.tables import classes, images, labels
from app.store.text import words_of
from app.store.vectors import Ids, select_ids
from app.store.words import holding, read_documents

COMMON = 5_000  # images, from which a word's set is kept
KEPT = 256  # sets, of one bit an image
SAMPLE = 2_000
MAX_PATCHED = 20_000  # changed images, beyond which it is quicker to ask the index again


def with_words(
    connection: Connection, state: State, words: Sequence[str], sources: str, among: Ids | None
) -> Ids:
    """Of all images or of some, those with each word in one of the sources or in a label."""
    common, found = _common(connection.engine, state.uid), -1
    sets = common.up_to_date(connection, state)
    named = connection.execute(select(*classes.c["id", "name"]))
    vocabulary = [(word, class_id) for class_id, name in named for word in words_of(name or "")]
    for word in words:
        tokens = [source + word for source in sources]
        having = common.look_up(connection, state, [t for t in tokens if t not in sets])
        for token in tokens:
            having |= sets.get(token, 0)
        if class_ids := {class_id for each, class_id in vocabulary if fnmatchcase(each, word)}:
            labelled = labels.c.positive, labels.c.class_id.in_(class_ids)
            having |= _bits(select_ids(connection, *labelled, column=labels.c.image_id))
        if not (found := found & having):
            break
    mask = _mask(found)
    return np.flatnonzero(mask) if among is None else among[mask.take(among, mode="clip")]


def load_common_words(connection: Connection, state: State) -> None:
    """So that no search has to wait for them. A sample of the images tells which they are."""
    if (last := connection.scalar(select(func.max(images.c.id))) or 0) < COMMON:
        return
    sample = random.Random(0).sample(range(1, last + 1), min(SAMPLE, last))
    counts = Counter(t for tokens in read_documents(connection, sample).values() for t in tokens)
    common = _common(connection.engine, state.uid)
    sets = common.up_to_date(connection, state)
    for token, count in reversed(counts.most_common(KEPT)):
        if count > 1 and count * last >= COMMON * len(sample) and token not in sets:
            common.look_up(connection, state, [token])


@dataclass
class _Common:
    """Each set is right for all images that have not changed since `revision`."""

    revision: int = 0
    sets: dict[str, int] = field(default_factory=dict)  # replaced, never changed
    lock: threading.Lock = field(default_factory=threading.Lock)

    def up_to_date(self, connection: Connection, state: State) -> dict[str, int]:
        with self.lock:
            if self.sets and self.revision < state.revision:
                changed = select_ids(connection, images.c.revision > self.revision)
                self.sets = {} if len(changed) > MAX_PATCHED else self._patched(connection, changed)
            self.revision = max(self.revision, state.revision)
            return self.sets

    def look_up(self, connection: Connection, state: State, tokens: list[str]) -> int:
        """The images with any of the tokens. If those are many, the common tokens are kept."""
        if not tokens:
            return 0
        column, test = holding(connection.dialect.name, tokens)
        found = _bits(ids := select_ids(connection, test, column=column))
        if len(ids) >= COMMON and len(tokens) > 1:
            for token in tokens:
                self.look_up(connection, state, [token])
        elif len(ids) >= COMMON:
            with self.lock:
                self.sets = dict([*self.sets.items(), (tokens[0], found)][-KEPT:])
                self.revision = min(self.revision, state.revision)
        return found

    def _patched(self, connection: Connection, changed: Ids) -> dict[str, int]:
        now: dict[str, list[int]] = {token: [] for token in self.sets}
        starts = [token for token in now if token.endswith("*")]
        for image_id, tokens in read_documents(connection, changed.tolist()).items():
            begun = [s for s in starts if any(token.startswith(s[:-1]) for token in tokens)]
            for token in now.keys() & [*tokens, *begun]:
                now[token].append(image_id)
        stale = _bits(changed)
        return {
            token: old ^ (old & stale) | _bits(np.array(now[token], np.int64))
            for token, old in self.sets.items()
        }


@lru_cache(maxsize=1)
def _common(engine: object, uid: str) -> _Common:
    return _Common()


def _bits(ids: Ids) -> int:
    mask = np.zeros(ids.max(initial=0) + 1, bool)
    mask[ids] = True
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _mask(bits: int) -> NDArray[np.bool_]:
    """It ends in False."""
    packed = np.frombuffer(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").view(bool)
