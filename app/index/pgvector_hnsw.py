"""One table of vectors in PostgreSQL, reduced to principal components, under an HNSW index."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from pgvector import HalfVector
from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    MetaData,
    Table,
    delete,
    func,
    select,
    text,
)

from app.index.base import Shortlist, Vectors
from app.index.depth import Calibration
from app.store.among import AmongIds
from app.store.copying import copying
from app.store.vectors import Ids

PREFIX = "graph_"
COMPONENTS = 96
MAX_CLASS_COMPONENTS = 128
LINKS = 16
BUILD_BREADTH = 48
MAX_BREADTH = 1_000  # pgvector's limit on hnsw.ef_search
BUILD_BYTES_PER_ROW = 900
MAX_BUILD_KB = 2 << 20
CROWD_SPREAD = 0.005  # of the distance; among ordinary neighbours it is some percent


def principal_axes(sample: Vectors, classes: int = 0) -> Vectors:
    centred = sample - sample.mean(axis=0)
    kept = COMPONENTS + min(classes, MAX_CLASS_COMPONENTS)
    return np.asarray(np.linalg.eigh(centred.T @ centred)[1][:, -kept:], np.float32)


def is_trapped(distances: Vectors) -> bool:
    """A walk that enters a crowd of near-identical pictures fills up with them, and ends there."""
    return bool(distances[-1] - distances[len(distances) // 2] < CROWD_SPREAD * distances[-1])


class Graph:
    def __init__(self, number: int, axes: Vectors) -> None:
        self.number, self.axes = number, axes
        self.calibration = Calibration()
        self.table = Table(
            f"{PREFIX}{number}",
            MetaData(),
            Column("id", BigInteger, primary_key=True, autoincrement=False),
            Column("vector", HALFVEC(self.axes.shape[1]), nullable=False),
        )

    @classmethod
    def load(cls, number: int, saved: bytes) -> "Graph":
        arrays = np.load(io.BytesIO(saved))
        graph = cls(number, arrays["axes"])
        graph.calibration = Calibration(int(arrays["depth"]), float(arrays["recall"]))
        return graph

    def save(self) -> bytes:
        np.savez(file := io.BytesIO(), axes=self.axes, **self.calibration._asdict())
        return file.getvalue()

    def add(self, connection: Connection, ids: Ids, vectors: Vectors) -> None:
        with copying(connection, self.table, binary=True) as copy:
            copy.set_types(["int8", "bytea"])  # the server reads the bytes as the column's type
            for image_id, vector in zip(ids.tolist(), vectors @ self.axes, strict=True):
                copy.write_row((image_id, HalfVector(vector).to_binary()))

    def remove(self, connection: Connection, ids: Ids) -> int:
        removal = delete(self.table).where(AmongIds(self.table.c.id))
        return connection.execute(removal, {"ids": ids.tolist()}).rowcount

    def link(self, connection: Connection, size: int, meanwhile: Callable[[], None]) -> None:
        """Build the index, which takes minutes. `meanwhile` may raise, to cancel."""
        allowed = text(
            "SELECT setting::bigint FROM pg_settings WHERE name = 'maintenance_work_mem'"
        )
        # Outside memory a build is many times slower. Parallel workers would take ours from
        # shared memory, of which a container has little, so they are left to the operator.
        needed = min(size * (BUILD_BYTES_PER_ROW + 2 * self.axes.shape[1]) >> 10, MAX_BUILD_KB)
        if needed > connection.execute(allowed).scalar_one():
            set_local(connection, maintenance_work_mem=needed, max_parallel_maintenance_workers=0)
        statement = text(
            f"CREATE INDEX ON {self.table.name} USING hnsw (vector halfvec_l2_ops) "
            f"WITH (m = {LINKS}, ef_construction = {BUILD_BREADTH})"
        )
        driver: Any = connection.connection.driver_connection
        with ThreadPoolExecutor(1) as pool:
            building = pool.submit(connection.execute, statement)
            try:
                while wait([building], 0.5).not_done:
                    meanwhile()
            finally:
                if not building.done():
                    driver.cancel_safe()
        building.result()
        connection.execute(text(f"ANALYZE {self.table.name}"))

    def walk(self, connection: Connection, vector: Vectors, count: int) -> Shortlist:
        """About the `count` nearest, nearest first. Fewer, if many vectors are the same."""
        settings = {
            "ef_search": min(count, MAX_BREADTH),
            "max_scan_tuples": 20 * count,
            "iterative_scan": "relaxed_order",
            "scan_mem_multiplier": 8,
        }
        set_local(connection, **{f"hnsw.{name}": value for name, value in settings.items()})
        return self._nearest(connection, self._distance(vector), count)

    def scan(
        self, connection: Connection, vector: Vectors, count: int, among: Ids | None
    ) -> Shortlist:
        """Exactly the `count` nearest, of all or of some images."""
        # The index cannot give the order of a sum.
        return self._nearest(connection, self._distance(vector) + 0, count, among)

    def _distance(self, vector: Vectors) -> Any:
        return self.table.c.vector.l2_distance(vector @ self.axes)

    def _nearest(
        self, connection: Connection, distance: Any, count: int, among: Ids | None = None
    ) -> Shortlist:
        distance = distance.label("distance")
        query, bound = select(self.table.c.id, distance).order_by(distance).limit(count), {}
        if among is not None:
            query, bound = query.where(AmongIds(self.table.c.id)), {"ids": among.tolist()}
        columns = map(func.array_agg, query.subquery().c)
        ids, distances = connection.execute(select(*columns), bound).one()
        order = np.argsort(distances or [], kind="stable")
        return np.array(ids or [], np.int64)[order], np.array(distances or [], np.float32)[order]


def set_local(connection: Connection, **settings: object) -> None:
    """Change server settings until the transaction ends."""
    changes = (func.set_config(name, str(value), True) for name, value in settings.items())
    connection.execute(select(*changes))
