"""The ids that match a filter, kept between searches and patched as the collection changes."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.store.database import State
from app.store.filters import Filter
from app.store.tables import attributes, images
from app.store.vectors import Ids, select_ids

KEPT = 16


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


class Selections:
    """With `since`, they cover only the images that changed after that revision."""

    def __init__(self, since: int | None = None) -> None:
        self._since = since
        self._kept: dict[tuple[Filter, int | None], Selection] = {}
        self._lock = threading.Lock()

    def get(self, connection: Connection, state: State, wanted: Filter) -> Selection:
        key = wanted, state.model_id
        known = self._kept.get(key)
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

    def _selected(self, connection: Connection, state: State, wanted: Filter) -> Ids:
        if not wanted.where:
            return select_ids(connection, wanted.condition(state.model_id))
        # A price range changes with every search, and its own index answers far faster than a join.
        ids = self.get(connection, state, replace(wanted, where=())).ids
        for holds in wanted.attribute_conditions():
            holders = select_ids(connection, holds, column=attributes.c.image_id)
            holders = holders[np.diff(holders, prepend=-1) > 0]  # a list may match more than once
            ids = holders[contains(ids, holders)]
        return ids


def contains(sorted_ids: Ids, ids: Ids) -> NDArray[np.bool_]:
    """np.isin, in time that hardly depends on the length of `sorted_ids`."""
    if not len(sorted_ids):
        return np.zeros(len(ids), bool)
    found: NDArray[np.bool_] = sorted_ids.take(sorted_ids.searchsorted(ids), mode="clip") == ids
    return found


def _patched(connection: Connection, state: State, wanted: Filter, old: Selection) -> Selection:
    changed = images.c.revision > old.revision
    # Wrapped, so that the planner starts from the few changes and not from the filter's index.
    matches = wanted.condition(state.model_id, row_by_row=True).is_(True)
    touched, matching = select_ids(connection, changed), select_ids(connection, changed, matches)
    stale = np.union1d(touched, matching)
    kept = np.delete(old.ids, np.searchsorted(old.ids, stale[contains(old.ids, stale)]))
    return Selection(state.revision, np.insert(kept, np.searchsorted(kept, matching), matching))
