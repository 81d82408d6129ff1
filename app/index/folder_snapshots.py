"""Snapshots as folders of memory-mapped files, which all processes on a machine share."""

import hashlib
import logging
import mmap
import os
import re
import shutil
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.index.base import WIDE, Compare, Probe, Shortlist, Snapshot, Source, Vectors
from app.index.depth import Calibration, calibrate
from app.index.filter_cache import Selection, Selections, contains
from app.index.inverted_lists import Neighbours
from app.index.manifest import Damaged, read_manifest, stamp_of, write_manifest
from app.progress import Progress
from app.store.database import Database, Space, State
from app.store.models import load_model
from app.store.tables import present
from app.store.vectors import STORED, Ids, Located, narrow, select_ids, stream_points, widen
from learning.model import Model
from learning.retrieval.ranking import Points, index_vector

log = logging.getLogger(__name__)

# A filter that leaves no more images than this is quicker to score than to search.
NARROW = 2_000
# From this size on, a filter that a sample shows to be wide is not read in full at first.
SIEVED_SIZE, SAMPLE = 100_000, 128
ID = np.dtype("<i8")
FILES = ("ids", "descriptors", "posteriors")
HOME = re.compile(r"[0-9a-f]{16}-\d+")


class FolderSnapshot:
    def __init__(self, folder: Path, calibrations: dict[str, Calibration]) -> None:
        self.revision = int(folder.name)
        self._folder = folder
        self._stamps: dict[int, tuple[int, int]] = {}
        self.ids = self._mapped(folder / "ids", ID)
        self.size = len(self.ids)
        parts = (self._mapped(folder / name, STORED) for name in FILES[1:])
        self._stored = Points(*(p.reshape(self.size, len(p) // max(self.size, 1)) for p in parts))
        self._sample = np.unique(np.random.default_rng(0).choice(self.ids, min(self.size, SAMPLE)))
        self._last_share: tuple[object, float] = None, 0
        self.calibrations = calibrations
        self.neighbours = {name: self.open_neighbours(name) for name in calibrations}
        self._selections = Selections()

    def source(self, connection: Connection, state: State, probe: Probe) -> Source:
        name = "learned" if probe.learned else "appearance"
        neighbours, wanted = self.neighbours.get(name), probe.filter
        source = self.through(neighbours, self.calibrations.get(name, Calibration()).depth)
        if wanted:
            select = partial(self._selections.get, connection, state, wanted)
            test = partial(self._selections.test, connection, state, wanted)
            sampled, share = self._last_share  # a search asks more than once
            if sampled != (state, wanted):
                share = test(self._sample).mean() if self.size >= SIEVED_SIZE else 0
                self._last_share = (state, wanted), share
            size = int(share * self.size) if share >= WIDE else len(select().ids)
            source = source._replace(
                size=size,
                is_sparse=share < WIDE,
                ids=lambda: (ids := select().ids)[contains(self.ids, ids)],
                shortlist=neighbours and partial(_sieved, neighbours, share, test, select),
            )
        is_narrow = source.size <= max(probe.count, NARROW)
        return source._replace(shortlist=None) if is_narrow else source

    def intact(self) -> bool:
        # Reading a mapped file that was cut short would kill the process.
        return all(stamp_of(os.fstat(file)) == stamp for file, stamp in self._stamps.items())

    def through(self, neighbours: Neighbours | None, depth: int = 1) -> Source:
        search = neighbours and partial(neighbours.search, None)
        return Source(self.size, lambda: self.ids, self._read, search, depth, compare=self._compare)

    def open_neighbours(self, name: str) -> Neighbours:
        return Neighbours.read(self._mapped(self._folder / name, np.dtype("u1")))

    def points(self, rows: NDArray[np.intp] | slice) -> Points:
        return Points(*(widen(part[rows]) for part in self._stored))  # type: ignore[arg-type]

    def located(self, model: Model | None, rows: NDArray[np.intp] | slice) -> NDArray[np.float32]:
        return index_vector(model, self.points(rows))

    def _read(self, ids: Ids) -> Located:
        return Located(ids, self.points(self.ids.searchsorted(ids)))

    def _compare(self, exact: Compare, ids: Ids) -> Vectors:
        return exact(self._stored, self.ids.searchsorted(ids))

    def _mapped(self, path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
        file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, file)
        size, _ = self._stamps[file] = stamp_of(os.fstat(file))
        return np.frombuffer(mmap.mmap(file, 0, access=mmap.ACCESS_READ) if size else b"", dtype)


def _sieved(
    neighbours: Neighbours,
    share: float,
    test: Callable[[Ids], NDArray[np.bool_]],
    select: Callable[[], Selection],
    vector: Vectors,
    count: int,
    depth: int,
) -> Shortlist:
    """Where about this `share` of all images match, the matches among the nearest will do."""
    if share >= WIDE:
        # With a margin, since the share varies from place to place.
        ids, distances = neighbours.search(None, vector, int(1.5 * count / share), depth)
        if len(kept := np.flatnonzero(test(ids))) >= count:
            return ids[kept], distances[kept]
    return neighbours.search(select(), vector, count, depth)


class FolderSnapshots:
    """Laid out as SPACE/REVISION/files."""

    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder

    def latest(
        self, connection: Connection, state: State, space: Space, held: Snapshot | None = None
    ) -> Snapshot | None:
        revision, _ = self.extent(connection, state, space)
        if revision <= (held.revision if held else 0):
            return held
        folder = self._home(state, space) / str(revision)
        try:
            measured = read_manifest(folder)["calibrations"]
            return FolderSnapshot(folder, {n: Calibration(*each) for n, each in measured.items()})
        except (Damaged, FileNotFoundError, ValueError):
            # Replaced this very moment, or spoilt by the disk with no sign in the files' times.
            self.verify(state, space, discard=True)
            return held

    def extent(self, connection: Connection, state: State, space: Space) -> tuple[int, int]:
        for folder in self._folders(state, space):
            with suppress(Damaged):
                return int(folder.name), read_manifest(folder)["size"]
        return 0, 0

    def verify(self, state: State, space: Space, *, discard: bool) -> str | None:
        for folder in self._folders(state, space)[:1]:
            try:
                read_manifest(folder, thorough=True)
            except Damaged as error:
                if discard:
                    shutil.rmtree(folder, ignore_errors=True)
                return str(error)
        return None

    def write(self, state: State, space: Space, progress: Progress) -> None:
        home = self._home(state, space)
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            whole, scratch = home / str(state.revision), home / "partial"
            if damage := self.verify(state, space, discard=True):
                log.warning("The index is built again: its file %s", damage)
            if whole.exists():
                return
            shutil.rmtree(scratch, ignore_errors=True)
            draft = scratch / whole.name
            draft.mkdir(parents=True)
            try:
                self._copy_points(space, draft, progress)
                write_manifest(draft, **self._build_neighbours(space, draft, progress))
                for path in draft.iterdir():
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                draft.rename(whole)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            for older in set(home.iterdir()) - {whole}:
                shutil.rmtree(older, ignore_errors=True)

    def keep_only(self, state: State, spaces: Collection[Space]) -> None:
        for home in set(self.folder.glob("*-*")) - {self._home(state, each) for each in spaces}:
            if HOME.fullmatch(home.name):  # other indexes keep their files here too
                shutil.rmtree(home, ignore_errors=True)

    def _folders(self, state: State, space: Space) -> list[Path]:
        """Newest first. Later ones belong to a database since replaced by an older copy."""
        found = {}
        with suppress(FileNotFoundError):
            found = {int(p.name): p for p in self._home(state, space).iterdir() if p.name.isdigit()}
        return [found[n] for n in sorted(found, reverse=True) if n <= state.revision]

    def _home(self, state: State, space: Space) -> Path:
        source = hashlib.sha256(f"{state.uid} {space.features}".encode()).hexdigest()[:16]
        return self.folder / f"{source}-{space.model_id or 0}"

    def _copy_points(self, space: Space, folder: Path, progress: Progress) -> None:
        with self.database.read() as connection:
            ids = select_ids(connection, present)
        for name in FILES:
            (folder / name).touch()
        for located in stream_points(self.database, space, ids):
            progress(0.4 * ids.searchsorted(located.ids[-1]) / len(ids), "Copying vectors")
            arrays: list[NDArray[Any]] = [located.ids.astype(ID), *map(narrow, located.points)]
            for name, array in zip(FILES, arrays, strict=True):
                with (folder / name).open("ab") as file:
                    file.write(array.data)

    def _build_neighbours(self, space: Space, folder: Path, progress: Progress) -> dict[str, Any]:
        """Gives the facts for the manifest."""
        draft, calibrations = FolderSnapshot(folder, {}), {}
        models: dict[str, Model | None] = {"appearance": None}
        if space.model_id is not None:
            models["learned"] = load_model(self.database, self.database.state(), space.model_id)
        for step, (name, model) in enumerate(models.items() if draft.size > NARROW else ()):
            report = partial(progress, 0.4 + 0.3 * step, "Building the index")
            report()
            built = Neighbours.build(draft.ids, partial(draft.located, model))
            built.save(folder / name)
            source = draft.through(draft.open_neighbours(name))
            calibrations[name] = calibrate(source, model, report)
        return {"size": draft.size, "calibrations": calibrations}
