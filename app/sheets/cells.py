"""CSV as spreadsheets save it, and cells that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from app.errors import Invalid

# In order of preference.
IMAGE_HEADERS = ("image", "path", "file", "filename", "name", "key")
LABEL_HEADERS = ("label", "class", "category")
ROWS_ABOVE_HEADER = 50
FORMULA = re.compile(r"'*[=+\-@\t\r]")


class SheetRow(NamedTuple):
    line: int
    image: str
    label: str
    key: str  # these two come from an export, and tell images of one name apart
    id: str
    overflows: bool  # it has more cells than the header


def escaped(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def read_sheet(data: bytes) -> list[SheetRow]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f'Line {line} is not UTF-8 text: save the file as "CSV UTF-8".') from None
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for _, header in islice(rows, ROWS_ABOVE_HEADER):
            names = [re.sub(r"[\s_]", "", cell).casefold() for cell in header]
            if set(names) & set(IMAGE_HEADERS) and set(names) & set(LABEL_HEADERS):
                return list(_below(names, header, rows))
    raise Invalid('The file has no header row with the columns "image" and "label".')


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [unescaped(cell.strip()) for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise Invalid(f"Line {reader.line_num} is not CSV: {error}.") from None


def _below(
    names: list[str], header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[SheetRow]:
    wanted = [next(h for h in headers if h in names) for headers in (IMAGE_HEADERS, LABEL_HEADERS)]
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise Invalid(f'The header has two columns named "{repeated[0]}": rename one.')
    for line, cells in rows:
        by_name = dict(zip(names, cells, strict=False))
        image, label, key, image_id = (by_name.get(name, "") for name in (*wanted, "key", "id"))
        if "\n" in label and len(label.splitlines()) > 2:
            raise Invalid(f"The label that ends on line {line} spans several: is a quote unclosed?")
        if cells != header:
            yield SheetRow(line, image, label, key, image_id, any(cells[len(names) :]))
