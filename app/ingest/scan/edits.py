"""Which image a file with new content is an edit of, at the same path or another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.collection import Collection
from app.ingest.extract import extract_all
from app.ingest.pipeline import Prepared
from app.ingest.scan.diff import Diff, Outcome
from app.ingest.scan.moves import Departures, MoveSource, ending
from app.ingest.scan.read import File
from app.ingest.scan.same_photo import is_same_photo
from app.store.moves import Known, descriptors_of, known_by_basename, known_by_id, last_missing
from app.store.scans import Root
from app.store.tables import Presence
from app.store.text import basename
from app.store.vectors import unpack

NEAREST = 3  # candidates that are compared with a file, by name and again by descriptor
MAX_LOST = 5_000  # images that are sought by descriptor
MAX_MISSES = 2_000  # comparisons in vain, after which a scan seeks only by path and name
FEW_PAIRS = 36  # that are all compared


class EditFinder:
    """Candidates share the file's path or name, or have lost their file and look most like it."""

    def __init__(
        self, collection: Collection, root: Root, departures: Departures, outcome: Outcome
    ) -> None:
        self.collection, self.root, self.departures = collection, root, departures
        self.changes: Diff = departures.changes
        self.matched, self.misses = outcome.matched, 0
        self.namesakes: dict[str, dict[object, list[MoveSource]]] = {}
        self.nearest_yet: dict[int, float] = {}  # by image, so that a long scan compares few pairs

    def find(self, files: Sequence[File], prepared: Prepared) -> dict[bytes, list[Known]]:
        """For the files that are no image's exact copy, the images that they are edits of."""
        files = [f for f in files if f.digest and f.digest not in prepared.failures]
        files = [f for f in files if not self.departures.by_digest[f.digest or ""]]
        modified = self.changes.modified
        with self.collection.database.read() as connection:
            ids = [modified[file.path] for file in files if file.path in modified]
            at_path = {each.image.path: each for each in known_by_id(connection, ids)}
        files = [f for f in files if f.path not in at_path or at_path[f.path].digest != f.digest]
        self._look_up_names({basename(self.root.name(file.path)) for file in files})
        nearest = self._by_descriptor(files, prepared)
        candidates = {
            file.path: [
                *([at_path[file.path]] if file.path in at_path else []),
                *self._by_name(file.path),
                *nearest.get(file.path, ()),
            ]
            for file in files
        }

        files, features = [f for f in files if candidates[f.path]], prepared.state.features
        stored = {f.digest or "": f.data for f in files if f.digest not in prepared.pictures}
        pictures = prepared.pictures | extract_all(self.collection, features, stored).pictures

        def alike(file: File) -> list[Known]:
            new = pictures.get(file.digest or "")
            return [
                known
                for known in {each.image.id: each for each in candidates[file.path]}.values()
                if new and is_same_photo(self.collection, features, known, file.path, new)
            ]

        results = zip(files, self.collection.wait_for(alike, files), strict=True)
        found = {file.path: images for file, images in results if images}
        self.misses += sum(len(known) for path, known in nearest.items() if path not in found)
        return found

    def _look_up_names(self, basenames: set[str]) -> None:
        new = {
            name: defaultdict[object, list[MoveSource]](list)
            for name in basenames - self.namesakes.keys()
        }
        with self.collection.database.read() as connection:
            rows = known_by_basename(connection, new)
        for each in rows:
            if source := self.departures.source(each):
                for key in (None, ending(each.image.path or b"", 2), each.name):
                    new[basename(each.name)][key].append(source)
        self.namesakes |= new

    def _by_name(self, path: bytes) -> list[Known]:
        """The namesakes that have lost their file, those of the same folder first."""
        name = self.root.name(path)
        if not (namesakes := self.namesakes[basename(name)]):
            return []
        # An absent drive's image is taken only when other pictures from it are arriving too.
        moving = self.departures.any_moved
        same = [k for k, certain in namesakes.get(name, ())[:NEAREST] if certain or moving]
        others = [s for key in (ending(path, 2), None) for s in namesakes.get(key, ())[:NEAREST]]
        found = same + [known for known, certain in others if certain]
        return [*{k.image.id: k for k in found if k.image.id not in self.matched}.values()][
            :NEAREST
        ]

    def _by_descriptor(
        self, files: Sequence[File], prepared: Prepared
    ) -> Mapping[bytes, list[Known]]:
        extracted = {f.path: e for f in files if (e := prepared.pictures.get(f.digest or ""))}
        if not extracted or self.misses > MAX_MISSES:
            return {}
        features, lost, vectors = self._lost
        rows = [n for n, each in enumerate(lost) if each.image.id not in self.matched]
        if not rows or features != prepared.state.features:
            return {}
        new = unpack([each.descriptor for each in extracted.values()])
        old = vectors[rows]
        distances = (new**2).sum(1)[:, None] - 2 * new @ old.T + (old**2).sum(1)
        close = np.ones(distances.shape, bool)
        if distances.size > FEW_PAIRS:
            for axis in (0, 1):
                last = min(NEAREST, distances.shape[axis]) - 1
                close &= distances <= np.partition(distances, last, axis).take([last], axis)
        found = defaultdict(list)
        paths, before = list(extracted), dict(self.nearest_yet)
        for file, row in sorted(np.argwhere(close).tolist(), key=lambda at: distances[*at]):
            known, distance = lost[rows[row]], float(distances[file, row])
            if distance < before.get(known.image.id, np.inf):
                found[paths[file]].append(known)
                self.nearest_yet[known.image.id] = distance
        return found

    @cached_property
    def _lost(self) -> tuple[str, list[Known], NDArray[np.float32]]:
        """The images that this scan misses, and those that went missing last."""
        unmatched = self.changes.unmatched
        ids = [i for i in unmatched if i not in self.matched and not unmatched[i].presence]
        features = self.collection.database.state().features
        with self.collection.database.read() as connection:
            ids = [*ids, *last_missing(connection, MAX_LOST)][:MAX_LOST]
            lost = [k for k in known_by_id(connection, ids) if k.image.presence != Presence.DELETED]
            packed = descriptors_of(connection, [k.image.picture_id for k in lost], features)
        lost = [each for each in lost if each.image.picture_id in packed]
        vectors = [packed[each.image.picture_id] for each in lost]
        return features, lost, unpack(vectors) if lost else np.empty(0, np.float32)
