"""Which paths a scan passes over: the owner's patterns, and the folders that they forgot."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from app.collection import Collection
from app.errors import Invalid
from app.ingest.scan.walk import Ignores, innermost
from app.store.exclusions import read_patterns, save_patterns
from app.store.scans import Root
from app.store.text import MAX_NAME, checked, composed

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_PATTERNS = 1_000


def list_patterns(collection: Collection) -> list[str]:
    with collection.database.read() as connection:
        return read_patterns(connection)


def change_patterns(collection: Collection, change: Callable[[list[str]], list[str]]) -> list[str]:
    """Replace the patterns by what `change` makes of them. They hold from the next scan."""
    with collection.database.write(revise=False) as (connection, _):
        lines = [line for text in change(read_patterns(connection)) for line in text.splitlines()]
        patterns = [composed(checked(p, "A pattern", MAX_NAME)) for p in lines if p.strip()]
        if len(patterns) > MAX_PATTERNS:
            raise Invalid(f"There are {len(patterns)} patterns; the limit is {MAX_PATTERNS}.")
        for pattern in patterns:
            try:
                _compile([pattern])
            except Exception:  # the library's own errors, and those of the regular expression
                raise Invalid(f"{pattern!r} is no pattern in gitignore's syntax.") from None
        save_patterns(connection, patterns)
    return patterns


def is_excluded(path: bytes, exclusions: Mapping[bytes, bool]) -> bool:
    return bool(exclusions) and exclusions.get(innermost(path, exclusions) or b"", False)


def ignoring(
    root: Root, patterns: Sequence[str], exclusions: Mapping[bytes, bool]
) -> Ignores | None:
    if not patterns and not any(exclusions.values()):
        return None
    spec = _compile(patterns) if patterns else None
    # A forgotten folder is entered only on the way to a part that was taken in again.
    on_the_way = {
        above for p, excluded in exclusions.items() if not excluded for above in _above(p)
    }

    def ignores(path: bytes, is_folder: bool) -> bool:
        if path not in on_the_way and (
            exclusions[path]
            if path in exclusions
            else (parent := os.path.dirname(path)) in on_the_way and is_excluded(parent, exclusions)
        ):
            return True
        return spec is not None and spec.match_file(composed(root.name(path)) + "/" * is_folder)

    return ignores


def _above(path: bytes) -> list[bytes]:
    parent = os.path.dirname(path)
    return [] if parent == path else [parent, *_above(parent)]


def _compile(patterns: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)
