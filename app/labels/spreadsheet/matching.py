"""Which images a row of a spreadsheet means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from app.labels.spreadsheet.columns import SheetRow
from app.store.database import Connection
from app.store.images import images_showing, name_endings, present_rows
from app.store.text import UNSTORABLE, basename, composed, folded, readable
from features.image.formats import PICTURE_SUFFIXES

SUFFIXES = tuple(suffix.decode() for suffix in PICTURE_SUFFIXES)
Way = tuple[str, str]  # a kind of spelling, and the text
ID = re.compile(r"[1-9]\d{0,14}", re.ASCII)


def suffixes_in_use(connection: Connection) -> list[str]:
    endings = name_endings(connection, max(map(len, SUFFIXES)))
    return [suffix for suffix in SUFFIXES if any(each.endswith(suffix) for each in endings)]


class Matcher:
    """Holds every way of naming the images that the rows could mean.

    Sheets often list a sample's name and leave out the ".tif" of its file, hence `suffixes`.
    """

    def __init__(
        self, connection: Connection, rows: Sequence[SheetRow], suffixes: Callable[[], list[str]]
    ) -> None:
        self._suffixes = suffixes
        digests = {row.sha256 for row in rows if not UNSTORABLE.search(row.sha256)}
        self._showing = images_showing(connection, digests - {""})
        ids = {int(row.image) for row in rows if ID.fullmatch(row.image)}
        self.images = present_rows(connection, "id", ids.union(*self._showing.values()))
        rows = [row for row in rows if row.sha256 not in self._showing]
        typed = {t for row in rows for t in (row.image, row.key) if not UNSTORABLE.search(t)}
        self.images |= present_rows(connection, "key", typed)
        bare = set(map(basename, typed - {image.key for image in self.images.values()}))
        completed = {full for name in bare for full in self._with_suffix(name)}
        self.images |= present_rows(connection, "basename", {*map(basename, typed), *completed})
        self._basenames = {basename(image.name) for image in self.images.values()}
        self._ids: dict[Way, set[int]] = defaultdict(set)
        for image in self.images.values():
            for way in _ways_to_name(image.name, image.key, image.path):
                self._ids[way].add(image.id)
        # Thousands of rows may share one name, such as that of a camera's first file.
        self._named: dict[str, set[int]] = {}

    def by_id(self, row: SheetRow) -> set[int]:
        return {int(row.image)} & self.images.keys() if ID.fullmatch(row.image) else set()

    def find(self, row: SheetRow, exported: bool = False) -> set[int]:
        keyed = self._ids.get(("key", row.key), set())
        if showing := self._showing.get(row.sha256):
            return self._narrowed(row, keyed & showing or showing)
        if keyed:
            return keyed
        ids = self._best_fits(row.image)
        if row.sha256 and exported:  # the file has been edited since, if it is still at that path
            return {image_id for image_id in ids if row.path and self._path(image_id) == row.path}
        # A namesake under another key is not the image that the row means.
        if row.key and len(ids) == 1 and (key := self.images[min(ids)].key):
            return ids if key.strip() == row.key else set()
        if len(ids) > 1 and row.path:
            return self._best_fits(row.path) & ids or ids
        return ids

    def _narrowed(self, row: SheetRow, copies: set[int]) -> set[int]:
        """Among the images of one picture. Two products may share it, under their own keys."""
        if row.key:
            copies = {i for i in copies if (self.images[i].key or row.key).strip() == row.key}
        if len(copies) > 1:
            copies = {i for i in copies if self.images[i].key == (row.key or None)} or copies
            copies = {i for i in copies if self._path(i) == row.path} or copies
            copies = self._best_fits(row.image) & copies or copies
            copies = {i for i in copies if str(i) == row.id} or copies
        return copies

    def _path(self, image_id: int) -> str:
        return readable(self.images[image_id].path or b"")

    def _best_fits(self, text: str) -> set[int]:
        if text not in self._named:
            fits = ({i for way in ways for i in self._ids.get(way, ())} for ways in _readings(text))
            ids = next(filter(None, fits), set()) if self._may_name(text) else set()
            for full in () if ids else self._with_suffix(text):
                ids = ids | self._best_fits(full) if basename(full) in self._basenames else ids
            self._named[text] = ids
        return self._named[text]

    def _may_name(self, text: str) -> bool:
        return ("key", text) in self._ids or basename(text) in self._basenames

    def _with_suffix(self, text: str) -> list[str]:
        if not text or text.casefold().endswith(SUFFIXES):
            return []
        return [text + each for each in self._suffixes()]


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
