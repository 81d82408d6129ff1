"""What the images and classes that someone types on the command line stand for."""

import os
import re
from collections.abc import Sequence
from functools import cache, partial

from app.errors import Invalid, NotFound
from app.ingest.scan.roots import resolved
from app.labels.spreadsheet.columns import SheetRow
from app.labels.spreadsheet.matching import Matcher, suffixes_in_use
from app.store.database import Connection
from app.store.images import present_rows
from app.store.label_history import read_names
from app.store.text import clean_labels

_ID = re.compile(r"(?:id:)?(\d{1,15})|upload:(\d{1,15}):.*", re.ASCII | re.DOTALL)


def image_ids(connection: Connection, typed: Sequence[str]) -> list[int]:
    """Each is an id, a file's path, or a name or key as in a spreadsheet."""
    ids = {text: {int(match[1] or match[2])} for text in typed if (match := _ID.fullmatch(text))}
    for image_id, row in present_rows(connection, "key", ids).items():  # such as a barcode
        if ids[row.key] != {image_id} and present_rows(connection, "id", ids[row.key]):
            raise Invalid(
                f"{row.key} is one image's id, and another's key: write id:{row.key}"
                f" or id:{image_id}."
            )
        ids[row.key] = {image_id}
    # A file that is there means itself, and never a namesake in the collection.
    files = {text: resolved(text) for text in typed if text not in ids and os.path.isfile(text)}
    held = {row.path: {i} for i, row in present_rows(connection, "path", files.values()).items()}
    ids |= {text: held.get(path, set()) for text, path in files.items()}
    rows = [SheetRow(0, text) for text in typed if text not in ids]
    matcher = Matcher(connection, rows, cache(partial(suffixes_in_use, connection)))
    ids |= {row.image: matcher.find(row) for row in rows}
    for text, found in ids.items():
        if not found:
            raise NotFound(f"{text} is not in the collection.")
        if len(found) > 1:
            raise Invalid(f"{len(found)} images are called {text}: give its folder or id.")
    return list(dict.fromkeys(min(ids[text]) for text in typed))


def class_names(
    connection: Connection, given: Sequence[str], denied: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """Both under today's names, and notes on the names that are old or may be misspelt."""
    names, given, denied = read_names(connection), clean_labels(given), clean_labels(denied)
    for message in names.unknown(names.all_today(denied)):
        raise NotFound(message)
    notes = [
        f"{name!r} {'is a new class' if names.today(name) == name else 'is an old name'}.{hint}"
        for name in (*given, *denied)
        if name not in names.current and (hint := names.hint(name))
    ]
    return names.all_today(given), names.all_today(denied), notes
