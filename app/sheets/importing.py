"""Labelling images from a spreadsheet's rows."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from app.collection import Collection
from app.editing import set_labels
from app.errors import Invalid
from app.sheets.cells import SheetRow, read_sheet
from app.store.database import chunks
from app.store.tables import images, present
from app.store.text import UNSTORABLE, clean_label, composed, folded, readable


@dataclass
class Problem:
    line: int
    image: str
    reason: str


@dataclass
class ImportReport:
    dry_run: bool
    changed: int
    unchanged: int
    unmatched: list[Problem]
    ambiguous: list[Problem]


def import_labels(collection: Collection, data: bytes, *, dry_run: bool = False) -> ImportReport:
    """Apply the rows that name one image. A row with a blank label changes nothing."""
    rows = [row for row in read_sheet(data) if row.label]
    with collection.database.read() as connection:
        names = _Names(connection, rows)
    unmatched, ambiguous = [], []
    claims: dict[int, list[SheetRow]] = defaultdict(list)
    for row in rows:
        ids = names.find(row)
        if not ids:
            unmatched.append(Problem(row.line, row.image, "no image has this name or key"))
        elif row.overflows:
            ambiguous.append(Problem(row.line, row.image, "more cells than the header: add quotes"))
        elif len(ids) > 1:
            reason = f"{len(ids)} images have this name: give its folder or key"
            ambiguous.append(Problem(row.line, row.image, reason))
        else:
            claims[min(ids)].append(row)
    labels = {}
    for image_id, claim in claims.items():
        if len(given := {_label(row) for row in claim}) == 1:
            labels[image_id] = given.pop()
        else:
            reason = "another row gives this image a different label"
            ambiguous += [Problem(row.line, row.image, reason) for row in claim]
    changes = {i: label for i, label in labels.items() if label != names.label_of[i]}
    if not dry_run:
        set_labels(collection, changes)
    ambiguous.sort(key=lambda problem: problem.line)
    return ImportReport(dry_run, len(changes), len(labels) - len(changes), unmatched, ambiguous)


class _Names:
    """Every way of naming the images that the rows could mean."""

    def __init__(self, connection: Connection, rows: Sequence[SheetRow]) -> None:
        self.label_of: dict[int, str | None] = {}
        self._ids: dict[tuple[str, str], set[int]] = defaultdict(set)
        typed = {t for row in rows for t in (row.image, row.key) if not UNSTORABLE.search(t)}
        query = select(*images.c["id", "name", "key", "path", "label"]).where(present)
        basenames = {posixpath.basename(folded(text)) for text in typed}
        for column, values in ((images.c.key, typed), (images.c.basename, basenames)):
            for chunk in chunks(list(values)):
                for image in connection.execute(query.where(column.in_(chunk))):
                    self._add(*image)

    def _add(
        self, image_id: int, name: str, key: str | None, path: bytes | None, label: str | None
    ) -> None:
        self.label_of[image_id] = label
        ways = [("name", composed(name)), ("folded" if path else "upload", folded(name))]
        ways += [
            ("ending", ending) for ending in _endings(folded(readable(path) if path else name))
        ]
        for way in [*ways, *([("key", key)] if key else [])]:
            self._ids[way].add(image_id)

    def find(self, row: SheetRow) -> set[int]:
        """The images that fit the row in the most exact way that any does."""
        typed = folded(row.image)
        path = posixpath.normpath(typed).lstrip("/")
        # A path from another machine ends with our name; any folder may precede an upload's.
        kinds = ("folded", "upload") if re.match(r"/|\w:/", typed) else ("upload",)
        attempts = [
            [("key", row.key)],
            [("key", row.image), ("name", composed(row.image))],
            [("name", posixpath.normpath(composed(row.image).replace("\\", "/")))],
            [("folded", path), ("upload", path)],
            [("ending", path)],
            *([(kind, ending) for kind in kinds] for ending in _endings(path)),
        ]
        for ways in attempts:
            if ids := set().union(*(self._ids.get(way, ()) for way in ways)):
                return {i for i in ids if str(i) == row.id} or ids
        return set()


def _endings(path: str) -> list[str]:
    """ "a/b/c" gives itself, "b/c" and "c"."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _label(row: SheetRow) -> str | None:
    try:
        return clean_label(row.label)
    except Invalid as error:
        raise Invalid(f"Line {row.line}: {error}") from None
