"""One collection's parts, as the settings choose them. Every use case takes one of these."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from app.errors import Unavailable
from app.settings import Settings
from app.store.blobs import Blobs, FolderBlobs
from app.store.database import Database, chunks
from app.store.migrate import migrate, require_collection
from features.registry import identify

if TYPE_CHECKING:
    from app.index.base import Snapshots
    from app.index.filter_cache import Selections
    from app.index.keypoints import KeypointIndex
    from app.index.live import Index

T = TypeVar("T")
R = TypeVar("R")
WAITERS = 4


class Collection:
    """The parts that are slow to import are made on first use."""

    def __init__(self, settings: Settings, *, create: bool = True) -> None:
        """Without `create`, a mistyped folder or database is refused, and left as it was."""
        self.settings = settings
        self._pools: dict[object, Executor] = {}
        url = settings.database_url
        self.database = Database(
            url.get_secret_value() if url else settings.data_dir / "lookalike.db"
        )
        if not create:
            require_collection(self.database)
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # `semantic` needs a download, so a job changes over to it while searches already work.
        first = "classic" if settings.features in (None, "semantic") else str(settings.features)
        migrate(self.database, identify(first, settings.neural_model))

    @cached_property
    def blobs(self) -> Blobs:
        if not self.settings.s3_url:
            return FolderBlobs(self.settings.data_dir)
        with needs_extra("s3"):
            from app.store.bucket import BucketBlobs
        return BucketBlobs(self.settings)

    @cached_property
    def index(self) -> "Index":
        from app.index.live import Index

        snapshots: Snapshots
        if self.database.embedded:
            from app.index.folder_snapshots import FolderSnapshots

            snapshots = FolderSnapshots(self.database, self.settings.data_dir / "index")
        else:
            with needs_extra("postgres"):
                from app.index.pgvector_snapshots import TableSnapshots
            snapshots = TableSnapshots(self.database)
        return Index(self.database, snapshots, self.settings.exact_limit)

    @cached_property
    def keypoints(self) -> "KeypointIndex":
        from app.index.keypoints import KeypointIndex

        return KeypointIndex(self.database, self.settings.data_dir / "index" / "keypoints")

    @cached_property
    def selections(self) -> "Selections":
        from app.index.filter_cache import Selections

        return Selections()

    def pool(self, make: Callable[[Settings], Executor]) -> Executor:
        """The executor that `make` gives, made once and shut down with the collection."""
        return self._pools.get(make) or self._pools.setdefault(make, make(self.settings))

    def wait_for(self, task: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Map a task that mostly waits on a disk or a network, a few items at a time."""
        shares = chunks(items, len(items) // WAITERS + 1)
        done = self.pool(_waiters).map(lambda share: list(map(task, share)), shares)
        return [result for share in done for result in share]

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(cancel_futures=True)
        self.database.engine.dispose()


def _waiters(_: Settings) -> Executor:
    return ThreadPoolExecutor(2 * WAITERS, "wait")


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise Unavailable(f"These settings need the `{name}` extra: {error}.") from error
