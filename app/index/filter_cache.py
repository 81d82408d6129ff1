"""The ids that match a filter, kept between searches and patched as the collection changes."""

import threading
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, exists

from app.index.word_sets import with_words
from app.store.among import AmongIds
from app.store.database import State
from app.store.filters import EVERYTHING, Filter
from app.store.tables import images, present
from app.store.vectors import Ids, select_ids

KEPT = 16
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it scatters consecutive ids
FEW = 2_000  # images, which are quicker to look up one by one than to meet in an index
MAX_LOOKED_UP = 10_000


@dataclass(frozen=True)
class Selection:
    revision: int
    ids: Ids  # sorted

    @cached_property
    def bitmap(self) -> NDArray[np.uint8]:
        """Bit i is set if image i is selected."""
        mask = np.zeros(self.ids.max(initial=0) + 1, bool)
        mask[self.ids] = True
        return np.packbits(mask, bitorder="little")

    @cached_property
    def shuffled(self) -> Ids:
        """In an order that stays the same when images come and go."""
        return self.ids[np.argsort(self.ids.astype(np.uint64) * GOLDEN_RATIO)]


class Selections:
    """With `since`, they cover only the images that changed after that revision."""

    def __init__(self, since: int | None = None) -> None:
        self._since = since
        self._kept: dict[object, Selection] = {}
        self._looked_up: Counter[Filter] = Counter()
        self._lock = threading.Lock()

    def get(self, connection: Connection, state: State, wanted: Filter) -> Selection:
        wanted = wanted or EVERYTHING
        known = self._kept.get(key := _key(state, wanted))
        if known is None or known.revision < state.revision:
            for comparison in wanted.where:
                comparison.check(connection)
        if known is None and self._since is not None:
            known = Selection(self._since, np.empty(0, np.int64))
        if known is None:
            known = Selection(state.revision, self._selected(connection, state, wanted))
        elif known.revision < state.revision:
            known = _patched(connection, state, wanted, known)
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = known
            if len(self._kept) > KEPT:
                del self._kept[next(iter(self._kept))]
        return known

    def test(
        self, connection: Connection, state: State, wanted: Filter, ids: Ids
    ) -> NDArray[np.bool_]:
        """Which of `ids` match. All matches are read only once looking up has cost as much."""
        if _key(state, wanted) not in self._kept:
            if len(self._looked_up) > 1_000:
                self._looked_up.clear()
            for comparison in () if self._looked_up[wanted] else wanted.where:
                comparison.check(connection)
            self._looked_up[wanted] += len(ids)
            if len(ids) <= FEW and self._looked_up[wanted] <= MAX_LOOKED_UP:
                return contains(matching_ids(connection, state, wanted, np.sort(ids)), ids)
        return contains(self.get(connection, state, wanted).ids, ids)

    def _selected(self, connection: Connection, state: State, wanted: Filter) -> Ids:
        # A price range changes with every search, and the rest of the filter seldom does.
        if wanted.where and (rest := replace(wanted, where=())):
            among = self.get(connection, state, rest).ids
            return matching_ids(connection, state, Filter(where=wanted.where), among)
        return matching_ids(connection, state, wanted)


def _key(state: State, wanted: Filter) -> object:
    return wanted, state.uid, state.model_id, state.classes_revision


def matching_ids(
    connection: Connection, state: State, wanted: Filter, among: Ids | None = None
) -> Ids:
    """The present images that match, of all or of some."""
    if wanted.words:
        among = with_words(connection, state, wanted.words, wanted.sources, among)
    for column, test, joins, negated in wanted.terms(state.model_id):
        if among is None and negated:
            among = select_ids(connection, present)
        if among is not None and len(among) <= FEW:
            # Wrapped, or the planner would start from the test's own index.
            wrapped = test.is_(True)
            passes = exists().where(wrapped, *joins).correlate(images) if joins else wrapped
            conditions = AmongIds(column), passes
            found = select_ids(connection, *conditions, column=column, ids=among.tolist())
        else:
            found = select_ids(connection, test, *joins, column=column)
        found = found[np.diff(found, prepend=-1) > 0]  # an image may match in several rows
        if among is None:
            among = found
        elif negated:
            among = _without(among, found)
        else:
            among = found[contains(among, found)]
    assert among is not None
    return among


def changed_since(connection: Connection, revision: int) -> Ids:
    """The images whose picture has come, changed or gone."""
    return select_ids(connection, images.c.content_revision > revision)


def contains(sorted_ids: Ids, ids: Ids) -> NDArray[np.bool_]:
    """np.isin, in time that hardly depends on the length of `sorted_ids`."""
    if not len(sorted_ids):
        return np.zeros(len(ids), bool)
    found: NDArray[np.bool_] = sorted_ids.take(sorted_ids.searchsorted(ids), mode="clip") == ids
    return found


def _patched(connection: Connection, state: State, wanted: Filter, old: Selection) -> Selection:
    changed = select_ids(connection, images.c.revision > old.revision)
    kept, matching = _without(old.ids, changed), matching_ids(connection, state, wanted, changed)
    return Selection(state.revision, np.insert(kept, np.searchsorted(kept, matching), matching))


def _without(sorted_ids: Ids, ids: Ids) -> Ids:
    places = np.searchsorted(sorted_ids, ids[contains(sorted_ids, ids)])
    return np.delete(sorted_ids, places) if len(places) else sorted_ids
