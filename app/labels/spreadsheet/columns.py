"""What the columns of a label file mean, and each row in those terms."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal, NamedTuple

from pydantic_core import from_json

from app.errors import Invalid
from app.labels.spreadsheet.cells import Table, find_table, squeezed
from app.store.metadata import Metadata, as_text, check_metadata
from app.store.text import clean_label, clean_labels

# In order of preference.
IMAGE_HEADERS = (
    *("image", "imagepath", "filepath", "path", "imagename", "filename", "file", "name", "key"),
    *("images", "files", "filenames", "paths", "photo", "picture", "img", "sku"),
    *("sha256", "id", "imageid"),
)
LABEL_HEADERS = ("label", "class", "category", "labels", "classes", "categories", "tags", "tag")
LIST_HEADERS = ("labels", "classes", "categories", "tags")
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
    labels: tuple[str, ...]
    metadata: Metadata | None
    # These come from an export, and tell images of one name apart.
    key: str
    id: str
    path: str
    sha256: str
    overflows: bool  # it has more cells than the header
    short: bool  # it ends before the label's column


class Sheet(NamedTuple):
    rows: Iterator[SheetRow]  # those that say something, or that are too short to
    may_be_ids: bool


def read_sheet(file: BinaryIO, layout: Layout, classes: Container[str]) -> Sheet:
    """A cell that is the name of one of `classes` is never split into several labels."""
    images = [squeezed(layout.image_column)] if layout.image_column else IMAGE_HEADERS
    labels = [squeezed(layout.label_column)] if layout.label_column else LABEL_HEADERS
    optional = layout.metadata and not layout.label_column

    def is_header(cells: list[str]) -> bool:
        names = set(map(squeezed, cells))
        has_labels = names.intersection(labels) or (optional and len(names - {""}) > 1)
        return bool(names.intersection(images) and has_labels)

    if (table := find_table(file, is_header, layout.sheet)) is None:
        wanted = f'"{layout.image_column or "image"}" and "{layout.label_column or "label"}"'
        raise Invalid(
            f"The file has no header row with the columns {wanted}: add it, or name yours."
        )
    names = list(map(squeezed, table.header))
    image, label = (next((h for h in known if h in names), None) for known in (images, labels))
    more = [n for n in names if label and re.fullmatch(rf"{re.escape(label)}\d+", n)]
    more += ["labels"] * (label == "label" and "labels" in names)
    for name in (image, label, *more, *filter(None, names * layout.metadata)):
        if name and names.count(name) > 1:
            raise Invalid(f'The header has two columns named "{name}": rename one.')
    columns = [label, *more] if label else []
    rows = _read_rows(table, image or "", columns, layout, classes)
    return Sheet(rows, image in ("id", "imageid"))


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
    return check_metadata(whole | {title: _value(cell, delimiter) for title, cell in cells.items()})


def _value(cell: str, delimiter: str) -> object:
    """A number or a truth value where it can be nothing else. "007" and "1.10" stay text."""
    if cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    # Where the comma is the decimal mark, spreadsheets separate cells by semicolons.
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3}|\.\d{3}(?=;));?", cell + ";" * (delimiter == ";")):
        whole = re.sub("[.,]", "", cell)
        raise Invalid(
            f"{cell} may be {whole} or a fraction: save it without a thousands separator."
        )
    if re.fullmatch(r"-?\d+,\d\d?|-?[1-9]\d{0,2}(\.\d{3})+,\d\d?|-?0,\d+", cell, re.ASCII):
        return float(cell.replace(".", "").replace(",", "."))
    if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+\.\d+", cell, re.ASCII):
        return float(cell.replace(",", ""))
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?", cell, re.ASCII) and as_text(float(cell)) == cell:
        return float(cell) if "." in cell else int(cell)
    return cell
