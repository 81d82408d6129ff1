"""Finding the table in a file as spreadsheets save it, and cells that they will not run."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

from app.errors import Invalid
from app.labels.spreadsheet.workbook import MAGIC, sheets_as_csv

END = "\x03"  # a last line of our own, which only an unclosed quote draws into a cell
ROWS_ABOVE_HEADER = 50
MAX_LINE = 1 << 20
FORMULA = re.compile(r"'*[=+\-@\t\r]")
NOT_UTF8 = re.compile("[\udc80-\udcff]")

Rows = Iterator[tuple[int, list[str]]]  # each with the number of the line on which it starts


class Table(NamedTuple):
    header: list[str]
    rows: Rows
    delimiter: str


def escaped(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell.removeprefix("'") if cell[:1] == "'" and FORMULA.match(cell) else cell


def squeezed(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).casefold()


def find_table(
    file: BinaryIO, is_header: Callable[[list[str]], bool], sheet: str | None
) -> Table | None:
    """In CSV, or in the one sheet of a workbook that has such a header."""
    start = file.read(4)
    file.seek(0)
    if start not in MAGIC:
        return _table(file, is_header, ",;\t|")
    try:
        sheets = sheets_as_csv(file)
    except ValueError as error:
        raise Invalid(f"The file cannot be read as .xlsx or .ods: {error}.") from None
    if sheet is not None and sheet not in sheets:
        raise Invalid(f"There is no sheet {sheet!r}. The file has {', '.join(map(repr, sheets))}.")
    tables = {
        name: table
        for name, data in sheets.items()
        if sheet in (None, name) and (table := _table(io.BytesIO(data), is_header, ","))
    }
    if len(tables) > 1:
        raise Invalid(f"Several sheets have labels: name one of {', '.join(map(repr, tables))}.")
    return next(iter(tables.values()), None)


def _table(file: BinaryIO, is_header: Callable[[list[str]], bool], delimiters: str) -> Table | None:
    for delimiter in delimiters:
        rows = _rows(file, delimiter)
        with suppress(_NotCsv):  # the wrong delimiter can make any quote look unclosed
            for _, cells in islice(rows, ROWS_ABOVE_HEADER):
                if is_header(cells):
                    return Table(cells, rows, delimiter)
    return None


class _NotCsv(Invalid):
    pass


def _rows(file: BinaryIO, delimiter: str) -> Rows:
    """The rows that are not blank."""
    reader = csv.reader(chain(_lines(file), [END]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if row != [END] and row and row[-1].endswith(END):
                raise _NotCsv(f"Line {line} opens a quote that is never closed.")
            if row != [END] and any(cells := [unescaped(cell.strip()) for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _NotCsv(f"Line {line} is not CSV ({error}): is a quote unclosed?") from None


def _lines(file: BinaryIO) -> Iterator[str]:
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if NOT_UTF8.search(line):
                raise Invalid(
                    f'Line {number} is not UTF-8 text: save the file as "CSV UTF-8", .xlsx or .ods.'
                )
            if len(line) == MAX_LINE:
                raise Invalid(f"Line {number} has more than {MAX_LINE} characters.")
            yield line
    finally:
        with suppress(ValueError):  # the file is the caller's, who may have closed it
            text.detach()
