"""Checks and normal forms for the text that people give us."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable

from app.errors import Invalid

MAX_LABEL = 200
MAX_LABELS = 500
MAX_KEY = 500
MAX_NAME = 1000
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def checked(text: str, what: str, limit: int) -> str:
    if len(text) > limit:
        raise Invalid(f"{what} has {len(text)} characters; the limit is {limit}.")
    if UNSTORABLE.search(text):
        raise Invalid(f"{what} holds a NUL or a byte that is not UTF-8.")
    return text


def composed(text: str) -> str:
    """macOS spells "é" in two code points and keyboards in one; both must match."""
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    return composed(name).replace("\\", "/").casefold()


def clean_label(label: str | None) -> str | None:
    """The label as stored; a blank one is no label."""
    return checked(composed(" ".join((label or "").split())), "A label", MAX_LABEL) or None


def clean_labels(labels: Iterable[str | None]) -> list[str]:
    cleaned = list(dict.fromkeys(label for label in map(clean_label, labels) if label))
    if len(cleaned) > MAX_LABELS:
        raise Invalid(f"An image is given {len(cleaned)} labels; the limit is {MAX_LABELS}.")
    return cleaned


def readable(path: bytes) -> str:
    """A file system's path as text, with bytes that are not UTF-8 written as \\xe9."""
    return path.decode(errors="backslashreplace")


def basename(name: str) -> str:
    """The last part of a name, as it is compared with what people type."""
    return posixpath.basename(folded(name)).strip()


def name_columns(name: str) -> dict[str, str]:
    return {
        "name": name,
        "folder": composed(posixpath.dirname(name)),
        "basename": basename(name),
    }
