"""Labelling images from a spreadsheet's rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from app.collection import Collection
from app.errors import Invalid
from app.images.queries import count_by
from app.labels.edit import label_images
from app.labels.spreadsheet.cells import SheetRow, read_sheet, squeezed
from app.labels.spreadsheet.matching import Matcher
from app.store.labels import labels_of
from app.store.text import clean_label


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
    alike: list[list[str]]  # separate classes that may be one, spelt in several ways


def import_labels(collection: Collection, data: bytes, *, dry_run: bool = False) -> ImportReport:
    """Apply the rows that name one image. A row with a blank label changes nothing."""
    rows = [row for row in read_sheet(data) if row.label or row.short]
    with collection.database.read() as connection:
        matcher = Matcher(connection, rows)
        before = labels_of(connection, list(matcher.images))
    unmatched, ambiguous = [], []
    claims: dict[int, list[SheetRow]] = defaultdict(list)
    for row in rows:
        ids = matcher.find(row)
        if not ids:
            unmatched.append(Problem(row.line, row.image, "no image has this name or key"))
        elif row.short:
            continue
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
    changes = {i: label for i, label in labels.items() if [label] != before.get(i)}
    alike = _alike([each.name for each in count_by(collection, "label")], changes.values())
    if not dry_run:
        label_images(collection, {i: [label] for i, label in changes.items()})
    ambiguous.sort(key=lambda problem: problem.line)
    unchanged = len(labels) - len(changes)
    return ImportReport(dry_run, len(changes), unchanged, unmatched, ambiguous, alike)


def _alike(known: list[str], given: Iterable[str | None]) -> list[list[str]]:
    """New labels that only case or punctuation tells from another. "Aa" may well not be "AA"."""
    new = set(filter(None, given)) - set(known)
    spellings = defaultdict(list)
    for label in sorted({*known, *new}):
        spellings[squeezed(label)].append(label)
    return [each for each in spellings.values() if len(each) > 1 and new.intersection(each)]


def _label(row: SheetRow) -> str | None:
    try:
        return clean_label(row.label)
    except Invalid as error:
        raise Invalid(f"Line {row.line}: {error}") from None
