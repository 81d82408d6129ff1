"""What an index back end provides: a searchable picture of the collection at some revision."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.progress import Progress
from app.store.database import Space, State
from app.store.filters import Filter
from app.store.vectors import NOTHING, Ids, Located
from learning.retrieval.ranking import Points

Compare = Callable[[Points], NDArray[np.float32]]  # ranking.compare, with its model and query


class Probe(NamedTuple):
    vectors: NDArray[np.float32]  # (queries, k), from learning.retrieval.ranking.query_vector
    learned: bool  # whether they were made with the model, or by appearance alone
    filter: Filter
    count: int  # type: ignore[assignment]  # neighbours wanted for each vector
    compare: Compare | None = None  # for one vector: lets the index check what it finds
    stale: Ids = NOTHING.ids  # sorted; changed since the snapshot, and so no neighbours


class Snapshot(Protocol):
    """Right about every image whose content has not changed since `revision`."""

    revision: int
    size: int

    def nearest(self, connection: Connection, state: State, probe: Probe) -> tuple[Located, bool]:
        """Matching images near the probe, by id, and whether these are all that match.

        At least `probe.count` unless fewer match, however narrow the filter.
        """

    def intact(self) -> bool:
        """Whether it is still safe to read. Asked before each search."""


class Snapshots(Protocol):
    def latest(
        self, connection: Connection, state: State, space: Space, held: Snapshot | None = None
    ) -> Snapshot | None:
        """The newest snapshot of `space`: `held` itself, if that still is the newest."""

    def extent(self, connection: Connection, state: State, space: Space) -> tuple[int, int]:
        """The newest snapshot's revision and size, without loading it; zeros if there is none."""

    def write(self, state: State, space: Space, progress: Progress) -> None:
        """Make a snapshot of `space` at `state.revision`, visible only once it is whole."""

    def verify(self, state: State, space: Space, *, discard: bool) -> str | None:
        """Read all of the newest snapshot, and say what is wrong with it."""

    def keep_only(self, state: State, spaces: Collection[Space]) -> None:
        """Free the room that other spaces take."""
