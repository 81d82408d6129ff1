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
from learning.model import Model
from learning.retrieval.ranking import Points

WIDE = 0.25  # the least share of the images that a wide filter leaves

Vectors = NDArray[np.float32]
Shortlist = tuple[Ids, Vectors]  # nearest first, and their approximate distances
Compare = Callable[..., Vectors]  # ranking.compare, with its model and query
Compared = tuple[Ids, Vectors]  # images, and what `Compare` gives for them


class Probe(NamedTuple):
    vectors: Vectors  # (queries, k), from learning.retrieval.ranking.query_vector
    learned: bool  # whether they were made with the model, or by appearance alone
    filter: Filter
    count: int  # type: ignore[assignment]  # neighbours wanted for each vector
    query: tuple[Model, Points] | None = None  # of one learned vector, to aim it anew
    stale: Ids = NOTHING.ids  # sorted; changed since the snapshot, and so no neighbours


class Source(NamedTuple):
    """The images that a probe may find in a snapshot."""

    size: int
    ids: Callable[[], Ids]  # sorted
    read: Callable[[Ids], Located]
    # Near a vector, of so many, at a depth. None if the images are quicker to score than to search.
    shortlist: Callable[[Vectors, int, int], Shortlist] | None = None
    depth: int = 1  # see `Calibration`
    is_sparse: bool = False  # whether there is a filter, unless it is known to be wide
    compare: Callable[[Compare, Ids], Vectors] | None = None  # a quicker way than through `read`


class Snapshot(Protocol):
    """Right about every image whose content has not changed since `revision`."""

    revision: int
    size: int

    def source(self, connection: Connection, state: State, probe: Probe) -> Source:
        """The images that match the probe's filter, in the probe's space."""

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
