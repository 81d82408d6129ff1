"""Snapshots as tables in PostgreSQL, which any number of machines share.

A snapshot is a graph by appearance, which all models on those features share, and one for its
model. They are brought up to date in place: the contract lets a snapshot be ahead of its revision.
"""

import math
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    and_,
    delete,
    func,
    insert,
    inspect,
    literal_column,
    or_,
    select,
    text,
    update,
)

from app.index.base import WIDE, Probe, Shortlist, Snapshot, Source, Vectors
from app.index.depth import calibrate
from app.index.filter_cache import Selections, contains
from app.index.pgvector_hnsw import PREFIX, Graph, is_trapped, principal_axes, set_local
from app.progress import Progress, part
from app.store.database import Database, Space, State
from app.store.models import load_model
from app.store.tables import graphs, images, present
from app.store.vectors import Ids, read_points, select_ids, stream_points
from learning.model import Model
from learning.retrieval.ranking import index_vector

# A filter that leaves no more images than this is quicker to score than to search.
NARROW = 500
# A neighbour found in the graph costs as much as this many rows of an exact scan.
WALK_COST = 3
# Adding a row to a graph costs as much as building one from this many.
INSERT_COST = 4
AXES_SAMPLE = 10_000
WRITER_LOCK = 0x100CA11D


@dataclass
class TableSnapshot:
    space: Space
    revision: int
    size: int
    graphs: list[Graph]  # by appearance, then the model's
    selections: Selections = field(default_factory=Selections)

    def source(self, connection: Connection, state: State, probe: Probe) -> Source:
        ids, enough = None, max(probe.count, NARROW)
        if probe.filter or self.size <= enough:
            ids = self.selections.get(connection, state, probe.filter).ids
        source = self.through(connection, self.graphs[-1 if probe.learned else 0], ids)
        is_narrow = source.size <= enough or self.size <= probe.count
        return source._replace(shortlist=None) if is_narrow else source

    def intact(self) -> bool:
        return True

    def through(self, connection: Connection, graph: Graph, among: Ids | None = None) -> Source:
        return Source(
            self.size if among is None else len(among),
            lambda: select_ids(connection, present) if among is None else among,
            lambda ids: read_points(connection, self.space, ids.tolist()),
            partial(self._near, connection, graph, among),
            graph.calibration.depth,
            is_sparse=among is not None and len(among) < WIDE * self.size,
        )

    def _near(
        self,
        connection: Connection,
        graph: Graph,
        among: Ids | None,
        vector: Vectors,
        count: int,
        depth: int,
    ) -> Shortlist:
        matching, count = self.size if among is None else len(among), count * depth
        # With a margin, since the share that matches varies from place to place.
        reach = count if among is None else math.ceil(1.3 * count * self.size / matching)
        if WALK_COST * reach < matching:
            ids, distances = graph.walk(connection, vector, reach)
            kept = np.arange(len(ids)) if among is None else np.flatnonzero(contains(among, ids))
            if len(kept) >= count and not is_trapped(distances):
                return ids[kept[:count]], distances[kept[:count]]
        return graph.scan(connection, vector, count, among)


class TableSnapshots:
    def __init__(self, database: Database) -> None:
        self.database = database

    def latest(
        self, connection: Connection, state: State, space: Space, held: Snapshot | None = None
    ) -> Snapshot | None:
        listed = select(*graphs.c["id", "revision", "size"]).where(_HAS_TABLE)
        found = [connection.execute(listed.where(_of(each))).first() for each in _parts(space)]
        if len(rows := [row for row in found if row]) < len(found):
            return None
        numbers, revision = [row.id for row in rows], min(row.revision for row in rows)
        had = [graph.number for graph in held.graphs] if isinstance(held, TableSnapshot) else []
        if held and (held.revision, had) == (revision, numbers):
            return held
        stored = select(graphs.c.id, graphs.c.axes).where(graphs.c.id.in_(numbers))
        if len(axes := dict(connection.execute(stored).all())) < len(numbers):
            return self.latest(connection, state, space, held)  # replaced this very moment
        loaded = [Graph.load(number, axes[number]) for number in numbers]
        return TableSnapshot(space, revision, rows[-1].size, loaded)

    def extent(self, connection: Connection, state: State, space: Space) -> tuple[int, int]:
        snapshot = self.latest(connection, state, space)
        return (snapshot.revision, snapshot.size) if snapshot else (0, 0)

    def write(self, state: State, space: Space, progress: Progress) -> None:
        spaces = _parts(space)
        for step, each in enumerate(spaces):
            share = part(progress, step / len(spaces), (step + 1) / len(spaces))
            with self._writing() as (connection, locked):
                while not locked:
                    share(0, "Waiting for another worker's index")
                    time.sleep(0.2)
                    locked = _try_lock(connection)
                self._write_graph(connection, state, each, share)

    def verify(self, state: State, space: Space, *, discard: bool) -> str | None:
        with self._writing() as (connection, locked):
            listed = select(graphs.c.id, graphs.c.size, _HAS_TABLE)
            listed = listed.where(or_(*map(_of, _parts(space))))
            # With no lock, a build is changing them.
            for number, size, has_table in connection.execute(listed).all() if locked else ():
                count = text(f"SELECT count(*) FROM {PREFIX}{number}")
                if not has_table or connection.scalar(count) != size:
                    if discard:
                        connection.execute(delete(graphs).where(graphs.c.id == number))
                    return f"{PREFIX}{number} is missing, or lacks rows"
        return None

    def keep_only(self, state: State, spaces: Collection[Space]) -> None:
        kept = {each for space in spaces for each in _parts(space)}
        with self._writing() as (connection, locked):
            if locked:  # or the next call sees to it
                _drop_retired(connection)
                for number, *space in connection.execute(_SPACES).all():
                    if Space(*space) not in kept:
                        connection.execute(delete(graphs).where(graphs.c.id == number))

    @contextmanager
    def _writing(self) -> Iterator[tuple[Connection, bool]]:
        """A transaction, and whether it has the index's lock. Writes to the store go on."""
        with self.database.engine.begin() as connection:
            set_local(connection, statement_timeout=0, idle_in_transaction_session_timeout=0)
            yield connection, _try_lock(connection)

    def _write_graph(
        self, connection: Connection, state: State, space: Space, progress: Progress
    ) -> None:
        old = connection.execute(select(graphs).where(_of(space), _HAS_TABLE)).first()
        if old and old.revision >= state.revision:
            return
        if old:
            changed = select_ids(connection, images.c.content_revision > old.revision)
            # Doubling also renews the axes, which the first images may have chosen badly.
            if INSERT_COST * len(changed) < old.size < 2 * old.built_size:
                self._amend(connection, state, space, old, changed, progress)
                return
        self._build(connection, state, space, progress)

    def _amend(
        self,
        connection: Connection,
        state: State,
        space: Space,
        old: Row[Any],
        changed: Ids,
        progress: Progress,
    ) -> None:
        graph = Graph.load(old.id, old.axes)
        size = old.size - graph.remove(connection, changed)
        size += self._fill(connection, graph, space, changed, progress)
        amended = update(graphs).where(graphs.c.id == old.id)
        connection.execute(amended.values(revision=state.revision, size=size))

    def _build(
        self, connection: Connection, state: State, space: Space, progress: Progress
    ) -> None:
        ids = select_ids(connection, present)
        sample = ids[:: len(ids) // AXES_SAMPLE + 1]
        vectors = [each for _, each in self._vectors(space, sample)]
        model = self._model(space)
        classes = len(model.class_ids) if model else 0
        axes = principal_axes(np.concatenate(vectors or [np.zeros((1, 1), np.float32)]), classes)
        row = space._asdict() | {"revision": state.revision, "size": 0, "built_size": 0}
        adding = insert(graphs).values(**row, axes=b"").returning(graphs.c.id)
        graph = Graph(connection.execute(adding).scalar_one(), axes)
        graph.table.create(connection)
        size = self._fill(
            connection, graph, space, ids if vectors else ids[:0], part(progress, 0, 0.2)
        )
        graph.link(connection, size, lambda: progress(0.2, "Building the index"))
        source = TableSnapshot(space, state.revision, size, []).through(connection, graph)
        graph.calibration = calibrate(source, model, lambda: progress(0.9, "Measuring the index"))
        _drop_retired(connection)
        connection.execute(delete(graphs).where(_of(space), graphs.c.id != graph.number))
        built = {"size": size, "built_size": size, "axes": graph.save()}
        connection.execute(update(graphs).where(_of(space)).values(built))

    def _fill(
        self, connection: Connection, graph: Graph, space: Space, ids: Ids, progress: Progress
    ) -> int:
        added = 0
        for found, vectors in self._vectors(space, ids):
            progress(added / len(ids), "Copying vectors")
            graph.add(connection, found, vectors)
            added += len(found)
        return added

    def _model(self, space: Space) -> Model | None:
        state = self.database.state()
        return load_model(self.database, state, space.model_id) if space.model_id else None

    def _vectors(self, space: Space, ids: Ids) -> Iterator[tuple[Ids, Vectors]]:
        model = self._model(space)
        for located in stream_points(self.database, space, ids):
            yield located.ids, index_vector(model, located.points)


def _parts(space: Space) -> list[Space]:
    return list(dict.fromkeys([Space(space.features, None), space]))


def _of(space: Space) -> ColumnElement[bool]:
    return and_(graphs.c.features == space.features, graphs.c.model_id == space.model_id)


def _try_lock(connection: Connection) -> bool:
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(WRITER_LOCK))))


def _drop_retired(connection: Connection) -> None:
    """A table outlives its row in `graphs` by one change, for the searches then under way."""
    listed = {f"{PREFIX}{number}" for number in connection.scalars(select(graphs.c.id))}
    inspector = inspect(connection)
    for name in inspector.get_table_names(inspector.default_schema_name):
        if name.removeprefix(PREFIX).isdigit() and name.startswith(PREFIX) and name not in listed:
            connection.execute(text(f"DROP TABLE {name}"))


_HAS_TABLE = func.to_regclass(func.concat(literal_column(f"'{PREFIX}'"), graphs.c.id)).is_not(None)
_SPACES = select(*graphs.c["id", "features", "model_id"])
