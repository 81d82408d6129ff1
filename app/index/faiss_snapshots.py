"""Snapshots as folders of memory-mapped files, which all processes on a machine share."""

import hashlib
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.index.base import Probe, Snapshot
from app.index.filter_cache import Selections, contains
from app.progress import Progress
from app.store.database import Database, Space, State
from app.store.models import load_model
from app.store.tables import present
from app.store.vectors import STORED, Located, narrow, select_ids, stream_points, widen
from learning.model import Model
from learning.retrieval.ranking import Points, index_vector

# A filter that leaves no more images than this is quicker to score than to search.
NARROW = 2_000
ID = np.dtype("<i8")
FILES = ("ids", "descriptors", "codes")  # the last holds the posteriors


class FolderSnapshot:
    def __init__(self, folder: Path) -> None:
        from app.index.faiss_ivf import Neighbours

        self.revision = int(folder.name)
        self.ids = _mapped(folder / "ids", ID)
        self.size = len(self.ids)
        self._parts = [_mapped(folder / name, STORED) for name in FILES[1:]]
        self._neighbours = {path.stem: Neighbours.open(path) for path in folder.glob("*.faiss")}
        self._selections = Selections()

    def nearest(self, connection: Connection, state: State, probe: Probe) -> tuple[Located, bool]:
        selection = self._selections.get(connection, state, probe.filter) if probe.filter else None
        ids = selection.ids if selection else self.ids
        complete = len(ids) <= max(probe.count, NARROW) or not self._neighbours
        if complete:
            ids = ids[contains(self.ids, ids)]
        else:
            neighbours = self._neighbours["learned" if probe.learned else "appearance"]
            ids = neighbours.search(probe.vectors, probe.count, selection)
        return Located(ids, self.points(self.ids.searchsorted(ids))), complete

    def points(self, rows: NDArray[np.intp] | slice) -> Points:
        shaped = (part.reshape(self.size, len(part) // max(self.size, 1)) for part in self._parts)
        return Points(*(widen(part[rows]) for part in shaped))

    def located(self, model: Model | None, rows: NDArray[np.intp] | slice) -> NDArray[np.float32]:
        return index_vector(model, self.points(rows))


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
        try:
            return FolderSnapshot(self._home(state, space) / str(revision))
        except (FileNotFoundError, RuntimeError):  # replaced or deleted this very moment
            return held

    def extent(self, connection: Connection, state: State, space: Space) -> tuple[int, int]:
        found = [(0, 0)]
        with suppress(FileNotFoundError):
            for folder in self._home(state, space).glob("[0-9]*"):
                found.append((int(folder.name), (folder / "ids").stat().st_size // ID.itemsize))
        # Later ones belong to a database that has since been replaced by an older copy.
        return max(each for each in found if each[0] <= state.revision)

    def write(self, state: State, space: Space, progress: Progress) -> None:
        home = self._home(state, space)
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            whole, scratch = home / str(state.revision), home / "partial"
            if whole.exists():
                return
            shutil.rmtree(scratch, ignore_errors=True)
            draft = scratch / whole.name
            draft.mkdir(parents=True)
            try:
                self._copy_points(space, draft, progress)
                self._build_neighbours(space, draft, progress)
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
            shutil.rmtree(home, ignore_errors=True)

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

    def _build_neighbours(self, space: Space, folder: Path, progress: Progress) -> None:
        from app.index.faiss_ivf import Neighbours

        if (draft := FolderSnapshot(folder)).size <= NARROW:
            return
        models: dict[str, Model | None] = {"appearance": None}
        if space.model_id is not None:
            models["learned"] = load_model(self.database, self.database.state(), space.model_id)
        for step, (name, model) in enumerate(models.items()):
            progress(0.4 + 0.3 * step, "Building the index")
            built = Neighbours.build(draft.ids, partial(draft.located, model))
            built.save(folder / f"{name}.faiss")


def _mapped(path: Path, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)
