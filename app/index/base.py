"""What an index back end provides: a searchable picture of the collection at some revision."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.progress import Progress
from app.store.database import Space, State
from app.store.filters import Filter
from app.store.vectors import Located


class Probe(NamedTuple):
    vectors: NDArray[np.float32]  # (queries, k), from learning.retrieval.ranking.aim
    learned: bool  # whether they were made with the model, or by appearance alone
    filter: Filter
    count: int  # type: ignore[assignment]  # neighbours wanted for each vector


class Snapshot(Protocol):
    """Right about every image whose content has not changed since `revision`."""

    revision: int
    size: int

    def nearest(self, connection: Connection, state: State, probe: Probe) -> tuple[Located, bool]:
        """Matching images near the probe, by id, and whether these are all that match.

        At least `probe.count` unless fewer match, however narrow the filter.
        """


class Snapshots(Protocol):
    def latest(
        self, connection: Connection, state: State, space: Space, held: Snapshot | None = None
    ) -> Snapshot | None:
        """The newest snapshot of `space`: `held` itself, if that still is the newest."""

    def extent(self, connection: Connection, state: State, space: Space) -> tuple[int, int]:
        """The newest snapshot's revision and size, without loading it; zeros if there is none."""

    def write(self, state: State, space: Space, progress: Progress) -> None:
        """Make a snapshot of `space` at `state.revision`, visible only once it is whole."""

    def keep_only(self, state: State, spaces: Collection[Space]) -> None:
        """Free the room that other spaces take."""
