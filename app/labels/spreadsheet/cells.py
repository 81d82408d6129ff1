"""CSV as spreadsheets save it, and cells that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from app.errors import Invalid

# In order of preference.
IMAGE_HEADERS = (
    *("image", "imagepath", "filepath", "path"),
    *("imagename", "filename", "file", "name", "key"),
)
LABEL_HEADERS = ("label", "class", "category")
END = "\x03"  # a last line of our own, which only an unclosed quote draws into a cell
ROWS_ABOVE_HEADER = 50
FORMULA = re.compile(r"'*[=+\-@\t\r]")


class SheetRow(NamedTuple):
    line: int
    image: str
    label: str
    key: str  # these two come from an export, and tell images of one name apart
    id: str
    overflows: bool  # it has more cells than the header
    short: bool  # it ends before the label's column


def escaped(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def squeezed(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()


def read_sheet(data: bytes) -> list[SheetRow]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f'Line {line} is not UTF-8 text: save the file as "CSV UTF-8".') from None
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        if header := _header(rows):
            return list(_below(header, rows))
    raise Invalid('The file has no header row with the columns "image" and "label".')


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of the line on which it starts."""
    lines = io.StringIO(f"{text}\n{END}", newline="")
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            if row and row[-1].endswith(f"\n{END}"):
                raise Invalid(f"Line {line} opens a quote that is never closed.")
            if row != [END] and any(cells := [unescaped(cell.strip()) for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Invalid(f"Line {line} is not CSV ({error}): is a quote unclosed?") from None


def _names(cells: list[str]) -> list[str]:
    return list(map(squeezed, cells))


def _header(rows: Iterator[tuple[int, list[str]]]) -> list[str] | None:
    with suppress(Invalid):  # the wrong delimiter can make any quote look unclosed
        for _, cells in islice(rows, ROWS_ABOVE_HEADER):
            if all(set(_names(cells)) & set(known) for known in (IMAGE_HEADERS, LABEL_HEADERS)):
                return cells
    return None


def _below(header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Iterator[SheetRow]:
    names = _names(header)
    wanted = [next(h for h in headers if h in names) for headers in (IMAGE_HEADERS, LABEL_HEADERS)]
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise Invalid(f'The header has two columns named "{repeated[0]}": rename one.')
    for line, cells in rows:
        by_name = dict(zip(names, cells, strict=False))
        image, label, key, image_id = (by_name.get(name, "") for name in (*wanted, "key", "id"))
        if re.search(r"[\r\n].*[,;\t|]", label):
            raise Invalid(f"The label on line {line} runs into the next row: is a quote unclosed?")
        if cells != header:
            fit = any(cells[len(names) :]), wanted[1] not in by_name
            yield SheetRow(line, image, label, key, image_id, *fit)
