"""Which images a row of a spreadsheet means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from app.ingest.scan.read import PICTURE_SUFFIXES
from app.labels.spreadsheet.cells import SheetRow
from app.store.database import Connection
from app.store.images import present_rows
from app.store.text import UNSTORABLE, basename, composed, folded, readable

Way = tuple[str, str]  # a kind of spelling, and the text
SUFFIXES = tuple(suffix.decode() for suffix in PICTURE_SUFFIXES)


class Matcher:
    """Holds every way of naming the images that the rows could mean."""

    def __init__(self, connection: Connection, rows: Sequence[SheetRow]) -> None:
        typed = {t for row in rows for t in (row.image, row.key) if not UNSTORABLE.search(t)}
        self.images = present_rows(connection, "key", typed)
        bare = map(basename, typed - {image.key for image in self.images.values()})
        completed = {full for name in bare for full in _with_suffix(name)}
        self.images |= present_rows(connection, "basename", {*map(basename, typed), *completed})
        self._basenames = {basename(image.name) for image in self.images.values()}
        self._ids: dict[Way, set[int]] = defaultdict(set)
        for image in self.images.values():
            for way in _ways_to_name(image.name, image.key, image.path):
                self._ids[way].add(image.id)
        # Thousands of rows may share one name, such as that of a camera's first file.
        self._named = cache(self._best_fits)

    def find(self, row: SheetRow) -> set[int]:
        if keyed := self._ids.get(("key", row.key)):
            return keyed
        ids = self._named(row.image)
        if re.fullmatch(r"\d{1,19}", row.id) and int(row.id) in ids:
            return {int(row.id)}
        # A namesake under another key is not the image that the row means.
        if row.key and len(ids) == 1 and (key := self.images[min(ids)].key):
            return ids if key.strip() == row.key else set()
        return ids

    def _best_fits(self, text: str) -> set[int]:
        for ways in _readings(text):
            if ids := {image_id for way in ways for image_id in self._ids.get(way, ())}:
                return ids
        completed = (full for full in _with_suffix(text) if basename(full) in self._basenames)
        return {image_id for full in completed for image_id in self._best_fits(full)}


def _with_suffix(text: str) -> list[str]:
    """Sheets often list a sample's name, and leave out the ".tif" of its file."""
    return [] if text.casefold().endswith(SUFFIXES) else [text + each for each in SUFFIXES]


def _ways_to_name(name: str, key: str | None, path: bytes | None) -> Iterator[Way]:
    if key:
        yield "key", key
    yield "name", composed(name).strip()
    yield "folded" if path else "upload", folded(name)
    yield from (("ending", ending) for ending in _endings(folded(readable(path) if path else name)))


def _readings(text: str) -> Iterator[list[Way]]:
    """What a cell could be, the most exact first."""
    yield [("key", text), ("name", composed(text))]
    yield [("name", posixpath.normpath(composed(text).replace("\\", "/")))]
    path = posixpath.normpath(folded(text)).lstrip("/")
    yield [("folded", path), ("upload", path)]
    yield [("ending", path)]
    # A path from another machine ends with our name; any folder may precede an upload's.
    kinds = ("folded", "upload") if re.match(r"/|\w:/", folded(text)) else ("upload",)
    for ending in _endings(path):
        yield [(kind, ending) for kind in kinds]


def _endings(path: str) -> list[str]:
    """Of a/b/c: itself, b/c and c. No real path is so deep that more would tell."""
    parts = path.rsplit("/", 32)
    return ["/".join(parts[start:]) for start in range(len(parts))]
