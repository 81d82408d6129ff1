"""Labelling images from a spreadsheet's rows."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from typing import BinaryIO, Literal, NamedTuple

from app.collection import Collection
from app.errors import Invalid, TooLarge
from app.images.edit import Patch, patch_images
from app.images.queries import count_by
from app.labels.spreadsheet.cells import ROWS_ABOVE_HEADER, squeezed
from app.labels.spreadsheet.columns import Layout, SheetRow, read_sheet
from app.labels.spreadsheet.matching import Matcher, suffixes_in_use
from app.labels.spreadsheet.workbook import MAGIC
from app.store.database import Connection, chunks
from app.store.images import present_rows
from app.store.label_history import read_names
from app.store.labels import UNDECIDED, read_decisions
from app.store.metadata import Metadata, check_metadata, merged

MAX_MB = 400
MAX_ROWS = 1_000_000
TOO_LONG = f"The label file has more than {MAX_ROWS} rows: split it."
MAX_LISTED = 20_000  # of each kind in a report
ROWS_AT_ONCE = 5_000


@dataclass
class Problem:
    line: int
    image: str
    reason: str


@dataclass
class Overwrite:
    line: int
    image: str
    old: list[str]
    new: list[str]


@dataclass
class Undo:
    id: int
    labels: list[str]
    not_labels: list[str]
    no_class: bool
    confirmed: bool
    skipped: bool
    metadata: Metadata
    if_version: str | None
    undo: bool = True


@dataclass
class ImportReport:
    dry_run: bool
    matched_by: Literal["name", "id"] = "name"
    image_column: str = ""  # in lower case, without spaces
    changed: int = 0
    unchanged: int = 0
    left_out: int = 0  # rows that are unmatched or ambiguous, listed or not
    overwrites: int = 0
    unmatched: list[Problem] = field(default_factory=list)
    ambiguous: list[Problem] = field(default_factory=list)
    overwritten: list[Overwrite] = field(default_factory=list)  # images that lose a label
    alike: list[list[str]] = field(default_factory=list)  # classes that may be one, spelt apart
    renamed: dict[str, str] = field(default_factory=dict)  # the sheet's old names, and today's
    previous: list[Undo] = field(default_factory=list)  # for PATCH /images; all of them, or none

    def leave_out(self, among: list[Problem], line: int, image: str, reason: str) -> None:
        self.left_out += 1
        if len(among) < MAX_LISTED:
            among.append(Problem(line, image, reason))


class Claim(NamedTuple):
    line: int
    image: str
    labels: tuple[str, ...]
    metadata: Metadata | None


def import_labels(
    collection: Collection, file: BinaryIO, layout: Layout, *, dry_run: bool = False
) -> ImportReport:
    """Apply the rows that name one image, once all are read. A blank cell changes nothing."""
    if file.seek(0, io.SEEK_END) > MAX_MB << 20:
        raise TooLarge(f"The label file is larger than the limit of {MAX_MB} MB.")
    file.seek(0)
    if file.read(4) not in MAGIC and _count_lines(file) > MAX_ROWS + ROWS_ABOVE_HEADER:
        raise TooLarge(TOO_LONG)
    file.seek(0)
    report, classes = ImportReport(dry_run), {each.name for each in count_by(collection, "label")}
    with collection.database.read() as connection:
        claims = _claims(_matched(connection, file, layout, classes, report), report)
        patches = list(_patches(connection, claims, report))
    report.alike = _alike(classes, (name for each in patches for name in each.get("labels", ())))
    report.changed = len(patches)
    for outcome in () if dry_run else patch_images(collection, patches):
        if outcome.error:  # it has been deleted or changed meanwhile
            report.changed -= 1
            report.leave_out(report.unmatched, *claims[outcome.id or 0][:2], outcome.error)
        elif (old := outcome.previous) and len(patches) <= MAX_LISTED:
            report.previous.append(Undo(outcome.id or 0, **vars(old), if_version=outcome.version))
    report.ambiguous.sort(key=lambda problem: problem.line)
    return report


def _count_lines(file: BinaryIO) -> int:
    return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def _matched(
    connection: Connection, file: BinaryIO, layout: Layout, classes: set[str], report: ImportReport
) -> Iterator[tuple[SheetRow, set[int]]]:
    suffixes = cache(partial(suffixes_in_use, connection))
    names = read_names(connection)
    renamed = names.former.keys() - names.current
    sheet, count = read_sheet(file, layout, classes | renamed), 0
    match = layout.match or (None if sheet.image_column in ("id", "imageid") else "name")
    report.image_column = sheet.image_column
    while rows := list(islice(sheet.rows, ROWS_AT_ONCE)):
        if (count := count + len(rows)) > MAX_ROWS:
            raise TooLarge(TOO_LONG)
        matcher = Matcher(connection, rows, suffixes)
        report.matched_by = match = match or _meaning_of_ids(matcher, rows)
        for row in rows:
            if old := renamed.intersection(row.labels):
                report.renamed |= {name: names.today(name) for name in old}
                row = row._replace(labels=tuple(names.all_today(row.labels)))
            yield row, matcher.by_id(row) if match == "id" else matcher.find(row, sheet.exported)


def _meaning_of_ids(matcher: Matcher, rows: list[SheetRow]) -> Literal["name", "id"]:
    """A column called `id` holds our ids in an export, and names or keys anywhere else."""
    readings = [(row, matcher.find(row), matcher.by_id(row)) for row in rows]
    named, numbered = (sum(bool(each[way]) for each in readings) for way in (1, 2))
    if all(ids == by_id or not ids for _, ids, by_id in readings) or 10 * named < numbered:
        return "id" if numbered > 0.8 * len(rows) else "name"
    for row, ids, by_id in readings:
        if ids and by_id and ids != by_id and not row.sha256:
            raise Invalid(
                f"On line {row.line}, {row.image} is the id of one image and the name or key of "
                'another: set `match` to "id" or "name".'
            )
    return "name"


def _claims(matched: Iterable[tuple[SheetRow, set[int]]], report: ImportReport) -> dict[int, Claim]:
    """What the sheet says of each image, where its rows agree."""
    claims: dict[int, Claim] = {}
    repeats: dict[int, list[Claim]] = defaultdict(list)
    for row, ids in matched:
        claim = Claim(*row[:4])
        if not ids:
            what = "this id" if report.matched_by == "id" else "this name or key"
            what += f' (from the column "{report.image_column}")' * (report.image_column != "image")
            reason = (
                "no image shows the picture of this sha256"
                if row.sha256
                else f"no image has {what}"
            )
            report.leave_out(report.unmatched, *row[:2], reason)
        elif row.short:
            continue
        elif row.overflows:
            report.leave_out(report.ambiguous, *row[:2], "more cells than the header: add quotes")
        elif len(ids) > 1:
            reason = f"{len(ids)} images have this name: give its folder or key"
            report.leave_out(report.ambiguous, *row[:2], reason)
        elif claims.setdefault(min(ids), claim) is not claim:
            repeats[min(ids)].append(claim)
    for image_id, others in repeats.items():
        if any(other[2:] != claims[image_id][2:] for other in others):
            reason = 'another row says otherwise; a second label goes in a column "label 2"'
            for each in (claims.pop(image_id), *others):
                report.leave_out(report.ambiguous, *each[:2], reason)
    return claims


def _patches(
    connection: Connection, claims: dict[int, Claim], report: ImportReport
) -> Iterator[Patch]:
    for ids in chunks(list(claims), ROWS_AT_ONCE):
        decisions = read_decisions(connection, ids)
        rows = present_rows(connection, "id", [i for i in ids if claims[i].metadata])
        for image_id in ids:
            line, image, labels, metadata = claims[image_id]
            patch: dict[str, object] = {}
            if metadata and image_id in rows:
                # PRICE in a header is the field `price` that the image has.
                own = {name.casefold(): name for name in rows[image_id].metadata or ()}
                own |= {name: name for name in rows[image_id].metadata or ()}
                metadata = {own.get(n, own.get(n.casefold(), n)): v for n, v in metadata.items()}
                try:
                    new = check_metadata(merged(old := rows[image_id].metadata, metadata))
                except Invalid as error:
                    raise Invalid(f"Line {line}: {error}") from None
                patch |= {"metadata": metadata} if repr(new) != repr(old) else {}
            if labels and labels != (had := decisions.get(image_id, UNDECIDED).labels):
                patch["labels"] = labels
                report.overwrites += (loses := not set(had) <= set(labels))
                if loses and len(report.overwritten) < MAX_LISTED:
                    report.overwritten.append(Overwrite(line, image, list(had), list(labels)))
            if patch:
                yield {"id": image_id, **patch}
            else:
                report.unchanged += 1


def _alike(known: set[str], given: Iterable[str]) -> list[list[str]]:
    """New labels that only case or punctuation tells from another. "Aa" may well not be "AA"."""
    new = set(given) - known
    spellings = defaultdict(list)
    for label in sorted(known | new):
        spellings[squeezed(label)].append(label)
    return [each for each in spellings.values() if len(each) > 1 and new.intersection(each)]
