"""Excel and OpenDocument workbooks as CSV.

The library lays a sheet out densely, so one stray cell far from the rest can take more memory than
the machine has, and abort the process. Hence this file runs as a process of its own.
"""

import csv
import io
import json
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_MEMORY = 1 << 30
MAX_SECONDS = 120


def sheets_as_csv(file: BinaryIO) -> dict[str, bytes]:
    """By the sheets' names. Raises ValueError with the cause."""
    command = sys.executable, "-P", __file__
    try:
        child = subprocess.run(command, input=file.read(), capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise ValueError(f"reading it takes more than {MAX_SECONDS} seconds") from None
    if child.returncode == 2:
        raise ValueError(child.stderr.decode(errors="replace").strip())
    if child.returncode:
        raise ValueError("it is too large, or has a cell far away from the rest")
    return {name: text.encode() for name, text in json.loads(child.stdout).items()}


def _text(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _convert() -> None:
    from python_calamine import CalamineError, CalamineWorkbook

    with suppress(ImportError, ValueError):  # Windows and macOS have no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            csv.writer(text := io.StringIO()).writerows(map(_text, row) for row in rows)
            sheets[name] = text.getvalue()
    except CalamineError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    json.dump(sheets, sys.stdout)


if __name__ == "__main__":
    _convert()
