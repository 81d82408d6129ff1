"""What the columns of a label file mean, and each row in those terms."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from typing import BinaryIO, Literal, NamedTuple

from pydantic_core import from_json

from app.errors import Invalid
from app.labels.spreadsheet.cells import Table, find_table, squeezed
from app.store.comparisons import read_date
from app.store.metadata import Metadata, check_metadata
from app.store.text import clean_label, clean_labels

# In order of preference.
IMAGE_HEADERS = (
    *("image", "imagepath", "filepath", "path", "imagename", "filename", "file", "name", "key"),
    *("images", "files", "filenames", "paths", "photo", "picture", "img", "sku"),
    *("sha256", "id", "imageid"),
)
LABEL_HEADERS = ("label", "class", "category", "labels", "classes", "categories", "tags", "tag")
LIST_HEADERS = ("labels", "classes", "categories", "tags")
# In such a column 1.10 is not 1.1.
CODE_HEADER = re.compile(
    r"(^|[\W_])(v|ver|version|rev|revision|code|sku|ean|isbn|id|no)\.?$", re.IGNORECASE
)
EXPORTED = ("id", "key", "guess", "guesses", "probability", "path", "sha256")


@dataclass(frozen=True)
class Layout:
    """What the owner says about a file, where its header does not."""

    image_column: str | None = None
    label_column: str | None = None
    separator: str | None = None  # between several labels in one cell
    sheet: str | None = None
    match: Literal["name", "id"] | None = None  # what the image column holds
    metadata: bool = False  # whether the other columns become metadata


class SheetRow(NamedTuple):
    line: int
    image: str
    labels: tuple[str, ...] = ()
    metadata: Metadata | None = None
    # These come from an export, and tell images of one name apart.
    key: str = ""
    id: str = ""
    path: str = ""
    sha256: str = ""
    overflows: bool = False  # it has more cells than the header
    short: bool = False  # it ends before the label's column


class Sheet(NamedTuple):
    rows: Iterator[SheetRow]  # those that say something, or that are too short to
    image_column: str
    exported: bool  # so that its digests are those of our pictures


def read_sheet(file: BinaryIO, layout: Layout, classes: Container[str]) -> Sheet:
    """A cell that is the name of one of `classes` is never split into several labels."""
    images = [squeezed(layout.image_column)] if layout.image_column else IMAGE_HEADERS
    labels = [squeezed(layout.label_column)] if layout.label_column else LABEL_HEADERS
    optional = layout.metadata and not layout.label_column

    halves: list[list[str]] = []  # rows that name one of the two columns

    def is_header(cells: list[str]) -> bool:
        names = set(map(squeezed, cells))
        if len(cells) > 1 and names.intersection([*images, *labels]):
            halves.append(cells)
        has_labels = names.intersection(labels) or (optional and len(names - {""}) > 1)
        return bool(names.intersection(images) and has_labels)

    if (table := find_table(file, is_header, layout.sheet)) is None:
        wanted = f'"{layout.image_column or "image"}" and "{layout.label_column or "label"}"'
        found = "".join(f" It has {', '.join(filter(None, row))[:300]}." for row in halves[:1])
        raise Invalid(
            f"The file has no header row with the columns {wanted}.{found} "
            "Add those headers, or name your own (in a command, --image-column and --label-column)."
        )
    names = list(map(squeezed, table.header))
    image, label = (next((h for h in known if h in names), None) for known in (images, labels))
    # A shop's `name` is the product's.
    if image == "name" and layout.metadata and not layout.image_column:
        image = next((each for each in ("key", "sku") if each in names), image)
    # Beside `class_0` or `class_1`, a `class_2` is one of a series of scores.
    numbered = () if {f"{label}0", f"{label}1"} & set(names) else count(2)
    more = list(takewhile(names.__contains__, (f"{label}{number}" for number in numbered)))
    more += ["labels"] * (label == "label" and "labels" in names)
    for name in (image, label, *more, *filter(None, names * layout.metadata)):
        if name and names.count(name) > 1:
            raise Invalid(f'The header has two columns named "{name}": rename one.')
    columns = [label, *more] if label else []
    rows = _read_rows(table, image or "", columns, layout, classes)
    exported = "sha256" in names and bool({"guess", "id", "path"} & set(names) - {image})
    return Sheet(rows, image or "", exported)


def _read_rows(
    table: Table, image: str, label_columns: list[str], layout: Layout, classes: Container[str]
) -> Iterator[SheetRow]:
    names = list(map(squeezed, table.header))
    taken = {"", image, *label_columns, *(EXPORTED if "guess" in names else ("key", "sha256"))}
    others = {n: title for n, title in zip(names, table.header, strict=True) if n not in taken}
    for line, cells in table.rows:
        if cells == table.header:
            continue
        by_name = dict(zip(names, cells, strict=False))
        try:
            labels = [
                label
                for column in label_columns
                for label in _split(by_name.get(column, ""), column, layout.separator, classes)
            ]
            given = {others[n]: cell for n, cell in by_name.items() if cell and n in others}
            metadata = _metadata(given, table.delimiter) if layout.metadata and given else None
            labels = clean_labels(labels)
        except Invalid as error:
            raise Invalid(f"Line {line}: {error}") from None
        short = bool(label_columns) and label_columns[0] not in by_name
        if labels or metadata or short:
            key, image_id, path, digest = (
                by_name.get(n, "") for n in ("key", "id", "path", "sha256")
            )
            key = key or by_name.get("sku", "")
            fit = any(cells[len(names) :]), short and not metadata
            identity = key, image_id, path, digest.lower()
            yield SheetRow(line, by_name.get(image, ""), tuple(labels), metadata, *identity, *fit)


def _split(cell: str, column: str, separator: str | None, classes: Container[str]) -> list[str]:
    if re.search(r"[\r\n].*[,;\t|]", cell):
        raise Invalid("The label runs into the next row: is a quote unclosed?")
    if separator:
        return cell.split(separator)
    if column not in LIST_HEADERS or (len(cell) <= 200 and clean_label(cell) in classes):
        return [cell]
    # The rarer mark comes first, so that a label may hold a comma.
    return cell.split(next((mark for mark in "\n|;" if mark in cell), ","))


def _metadata(cells: dict[str, str], delimiter: str) -> Metadata:
    """A column `metadata` holds JSON, as in an export."""
    try:
        whole = check_metadata(from_json(cells.pop("metadata", "{}")))
    except ValueError as error:
        raise Invalid(f"The column `metadata` is not JSON: {error}.") from None
    return check_metadata(whole | {t: _value(t, cell, delimiter) for t, cell in cells.items()})


def _value(title: str, cell: str, delimiter: str) -> object:
    """A number, a truth value or an ISO date, where it can be nothing else. "007" stays text."""
    if cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    if CODE_HEADER.search(title) or not cell.lstrip("-")[:1].isdigit():
        return cell
    if date := re.fullmatch(r"(\d\d?)\.(\d\d?)\.(\d{4})|(\d{4})/(\d\d?)/(\d\d?)", cell):
        parts = date.groups()[3:] if date[4] else date.groups()[2::-1]
        return read_date("-".join(parts)) or cell
    if re.fullmatch(r"\d\d?/\d\d?/(\d\d){1,2}", cell):
        raise Invalid(f"In {cell}, the day and the month are unclear: save dates as 2026-01-31.")
    bare = re.sub(r"(?<=\d)[ \xa0\u202f'](?=\d{3}\b)", "", cell)
    # Where the comma is the decimal mark, spreadsheets separate cells by semicolons.
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}[,{'.' * (delimiter == ';')}]\d{{3}}", bare):
        whole = re.sub("[.,]", "", cell)
        raise Invalid(f"{cell} may be {whole} or a fraction: save it with no thousands separator.")
    if re.fullmatch(r"-?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+", bare):
        bare = bare.replace(".", "").replace(",", ".")
    elif re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", bare):
        bare = bare.replace(",", "")
    if not re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]\d\d?)?)?", bare, re.ASCII):
        return cell
    return int(number) if (number := float(bare)).is_integer() else number
