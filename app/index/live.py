"""The index: a back end's snapshot, plus the images changed since, which are searched exactly.

So a write never touches the index, and still shows in the next search of any process. A small
collection has no snapshot at all.
"""

import threading
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import Connection, func, select

from app.index.base import Compare, Compared, Probe, Snapshot, Snapshots
from app.index.depth import best, candidates, concatenated
from app.index.filter_cache import Selections, contains
from app.progress import Progress, part, silent
from app.store.database import Database, Space, State, read_state
from app.store.filters import Filter
from app.store.guesses import encode_in_batches
from app.store.models import usable_space
from app.store.tables import images
from app.store.vectors import NOTHING, Ids, Located, joined, read_points, select_ids


@dataclass(frozen=True)
class View:
    """The collection as of `state`. Never changed, so searches need no lock."""

    state: State
    space: Space  # by appearance, if the active model cannot be read
    snapshot: Snapshot | None
    changed: Ids  # since the snapshot, which is wrong about them
    recent: Located  # those of `changed` that are present
    selections: Selections

    def intact(self) -> bool:
        return self.snapshot is None or self.snapshot.intact()

    def candidates(self, connection: Connection, probe: Probe) -> tuple[list[Located], bool]:
        """Matching images that hold the probe's neighbours, and whether they are all that match."""
        recent = self.recent
        if probe.filter:
            recent = recent.take(self._recent_rows(connection, probe.filter))
        if self.snapshot is None:
            return [recent], True
        probe = probe._replace(stale=self.changed)
        source = self.snapshot.source(connection, self.state, probe)
        return [candidates(source, probe), recent], not source.shortlist

    def compared(
        self, connection: Connection, probe: Probe, exact: Compare, also: Probe | None = None
    ) -> tuple[Compared, bool]:
        """The same for one query, with their distances in place of their points.

        Of the images near `also`, only those that stand out are sure to be among them.
        """
        parts, complete = [], True
        if len(self.recent.ids):
            rows = self._recent_rows(connection, probe.filter)
            parts.append((self.recent.ids[rows], exact(self.recent.points, rows)))
        if self.snapshot:
            source = self.snapshot.source(connection, self.state, probe)
            parts.append(best(source, probe._replace(stale=self.changed), exact))
            complete = not source.shortlist
            if also and not complete:
                source = self.snapshot.source(connection, self.state, also)._replace(depth=1)
                ids, compared = best(source, also._replace(stale=self.changed), exact)
                new = ~contains(parts[-1][0], ids)
                parts.append((ids[new], compared[:, new]))
        return concatenated(parts), complete

    def _recent_rows(self, connection: Connection, wanted: Filter) -> Ids:
        if not wanted or not len(self.recent.ids):
            return np.arange(len(self.recent.ids))
        matching = self.selections.get(connection, self.state, wanted).ids
        return np.flatnonzero(contains(matching, self.recent.ids))


class Index:
    def __init__(self, database: Database, snapshots: Snapshots, exact_limit: int) -> None:
        self.database = database
        self.snapshots = snapshots
        self.exact_limit = exact_limit
        self._view: View | None = None
        self._lock = threading.Lock()

    def view(self, connection: Connection) -> View:
        """A view that holds every write committed so far."""
        state, view = read_state(connection), self._view
        if view is not None and view.state == state and view.intact():
            return view
        with self._lock:
            state = read_state(connection)
            if self._view and not self._view.intact():
                self._view = None
            if self._view is None or self._view.state != state:
                self._view = self._advanced(connection, self._view, state)
            return self._view

    def backlog(self, space: Space) -> tuple[int, int]:
        """How many images changed since the snapshot of `space`, and how many it holds."""
        with self.database.read() as connection:
            revision, size = self.snapshots.extent(connection, read_state(connection), space)
            changed = select(func.count()).where(images.c.content_revision > revision)
            return connection.execute(changed).scalar_one(), size

    def refresh(self, progress: Progress = silent) -> None:
        """Snapshot the active space, if its backlog is long."""
        state = self.database.state()
        self.prepare(usable_space(self.database, state), state, progress)

    def prepare(self, space: Space, state: State, progress: Progress) -> None:
        """Make `space` quick to search. It must describe every image that `state` holds."""
        if space.model_id is not None:
            encode_in_batches(self.database, space.model_id, part(progress, 0, 0.5))
        if self.backlog(space)[0] > self.exact_limit:
            self.snapshots.write(state, space, part(progress, 0.5, 1))
            with self.database.write():
                pass  # a new revision, on which every process looks for new snapshots

    def _advanced(self, connection: Connection, view: View | None, state: State) -> View:
        space = usable_space(self.database, state)
        if view and (view.state.uid, view.space) != (state.uid, space):
            view = None
        held = view.snapshot if view else None
        snapshot = self.snapshots.latest(connection, state, space, held)
        if view is None or snapshot is not view.snapshot or view.state.revision > state.revision:
            start = state._replace(revision=snapshot.revision if snapshot else 0)
            view = View(start, space, snapshot, NOTHING.ids, NOTHING, Selections(start.revision))
        ids = select_ids(connection, images.c.content_revision > view.state.revision)
        if not len(ids):
            return replace(view, state=state)
        recent = joined([_without(view.recent, ids), read_points(connection, space, ids.tolist())])
        return replace(view, state=state, changed=np.union1d(view.changed, ids), recent=recent)


def _without(located: Located, sorted_ids: Ids) -> Located:
    unwanted = contains(sorted_ids, located.ids)
    return located.take(~unwanted) if unwanted.any() else located
