"""The index of keypoints, which is the same on both back ends: each process keeps its own.

Most pictures lie in one file in the data folder, which the processes of a machine share. Later
ones are read from the database into a few segments in memory, so a write shows in the next search.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from sqlalchemy import Connection

from app.index.keypoint_files import Segment, open_postings, write_postings
from app.store.database import Database, DatabaseError, State, read_state
from app.store.keypoints import count_awaiting, count_keypoints, read_keypoints, stream_keypoints
from features.local.geometry import Votes, find_pose, vote
from features.local.keypoints import Sought, as_sought, unpack_keypoints
from features.local.postings import Postings, bucket_count, build, indexed_bytes, merge, nearest

log = logging.getLogger(__name__)

# The file is written anew when more pictures than this, and than this share of its own, lack in it.
UNSAVED_LIMIT = 2_000
UNSAVED_SHARE = 0.05
GROWTH = 8  # a segment in memory is more than this many times as large as the next
RETRY_SECONDS = 300  # after the file could not be written
RECOUNT_SECONDS = 5
RELATED = 16
RELATED_SUPPORT = 4


class KeypointView(NamedTuple):
    """The keypoints as of `state`. Never changed, so searches need no lock."""

    state: State
    segments: tuple[Segment, ...]
    awaiting: int  # images that have none yet
    counted_at: float
    is_recounted: bool = True  # whether `awaiting` is as of `state`

    def votes(self, sought: Sought) -> Votes:
        """Deleted pictures are among them until the file is written again."""
        return vote(sought, [nearest(segment.postings, sought) for segment in self.segments])


class KeypointIndex:
    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder
        self._view: KeypointView | None = None
        self._lock = threading.Lock()
        self._saver = threading.Thread()
        self._failed_at = -float("inf")

    def view(self, connection: Connection, state: State) -> KeypointView:
        """A view that holds every write up to `state`."""
        view = self._view
        if view and view.state == state and view.is_recounted and not self._is_damaged(view):
            return view
        with self._lock:
            self._view = self._advanced(connection, self._view, read_state(connection))
            return self._view

    def related(self, connection: Connection, picture_id: int) -> list[int]:
        """The other pictures whose keypoints lie as this one's do. No pixels are compared."""
        own = read_keypoints(connection, [picture_id]).get(picture_id, b"")
        sought = as_sought(unpack_keypoints(own))
        votes = self.view(connection, read_state(connection)).votes(sought)
        sides = list(zip(*(each[:RELATED].tolist() for each in votes), strict=True))
        stored = read_keypoints(connection, [i for i, _ in sides if i != picture_id])
        poses = (
            (i, find_pose(sought, unpack_keypoints(stored[i]), m)) for i, m in sides if i in stored
        )
        return list(dict.fromkeys(i for i, pose in poses if pose.support >= RELATED_SUPPORT))

    def refresh(self) -> None:
        """Write the file, if much is missing from it. Without room for it, memory has to do."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"), self.database.read() as connection:
                state = read_state(connection)
                saved = self._saved(state, None)
                if _is_long(_unsaved(connection, state, saved), saved):
                    count = count_keypoints(connection, 0, state.revision)
                    path = self.folder / f"{state.uid}.{state.revision}"
                    write_postings(path, count, list(_parts(connection, 0, state.revision, count)))
                    for older in set(self.folder.glob("*.*")) - {path}:
                        older.unlink()
        except (OSError, DatabaseError) as error:
            self._failed_at = time.monotonic()
            log.warning("The index of keypoints cannot be saved: %s", error)

    def _advanced(
        self, connection: Connection, old: KeypointView | None, state: State
    ) -> KeypointView:
        if old and (old.state.uid != state.uid or old.state.revision > state.revision):
            old = None  # of a database that has been replaced
        segments = [] if old is None or self._is_damaged(old) else list(old.segments)
        if not (old and segments and old.state == state):
            segments = self._caught_up(connection, state, segments)
        # Counting a long list takes a while, and each batch of its job is a write.
        if old and old.awaiting > 10_000 and time.monotonic() < old.counted_at + RECOUNT_SECONDS:
            return old._replace(state=state, segments=tuple(segments), is_recounted=False)
        return KeypointView(state, tuple(segments), count_awaiting(connection), time.monotonic())

    def _caught_up(
        self, connection: Connection, state: State, held: list[Segment]
    ) -> list[Segment]:
        mapped = held[0] if held and held[0].file else None
        if (saved := self._saved(state, mapped)) and saved is not mapped:
            held = [saved]
        after = held[-1].through if held else 0
        count = count_keypoints(connection, after, state.revision)
        unsaved = count + sum(each.pictures for each in held if not each.file)
        if _is_long(unsaved, saved) and time.monotonic() > self._failed_at + RETRY_SECONDS:
            if count > sum(each.pictures for each in held):  # reading them would take as long
                self.refresh()
                if (saved := self._saved(read_state(connection), None)) is not None:
                    held, after = [saved], saved.through
                    count = count_keypoints(connection, after, state.revision)
            elif not self._saver.is_alive():
                self._saver = threading.Thread(target=self.refresh, daemon=False)
                self._saver.start()
        if not count:
            return held
        while held and not held[-1].file and held[-1].pictures <= GROWTH * count:
            after, count = held[-1].after, count + held.pop().pictures
        postings = merge(list(_parts(connection, after, state.revision, count)))
        return [*held, Segment(after, state.revision, count, postings)]

    def _saved(self, state: State, held: Segment | None) -> Segment | None:
        """The newest whole file."""
        revisions = [path.suffix[1:] for path in self.folder.glob(f"{state.uid}.*")]
        for revision in sorted(map(int, filter(str.isdecimal, revisions)), reverse=True):
            if held and revision <= held.through:
                break
            path = self.folder / f"{state.uid}.{revision}"
            if revision <= state.revision and (opened := open_postings(path, revision)):
                return opened
            if revision > self.database.state().revision:  # an older copy replaced the database
                with suppress(OSError):
                    path.unlink()
        return held

    @staticmethod
    def _is_damaged(view: KeypointView) -> bool:
        return any(segment.is_damaged for segment in view.segments)


def _unsaved(connection: Connection, state: State, saved: Segment | None) -> int:
    return count_keypoints(connection, saved.through if saved else 0, state.revision)


def _is_long(unsaved: int, saved: Segment | None) -> bool:
    return unsaved > max(UNSAVED_LIMIT, UNSAVED_SHARE * saved.pictures if saved else 0)


def _parts(connection: Connection, after: int, through: int, count: int) -> Iterator[Postings]:
    buckets, length = bucket_count(count), indexed_bytes(count)
    yield build({}, buckets)  # in case that all have been deleted since they were counted
    for batch in stream_keypoints(connection, after, through):
        yield build({picture: data[:length] for picture, data in batch.items()}, buckets)
