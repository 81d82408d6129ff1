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
ASCII_WORD = re.compile("[a-z]{1,60}|[0-9]{1,60}")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"[{_UNSPACED}]")
WORD = re.compile(rf"[{_UNSPACED}]+|\d{{1,60}}|[^\s\d{_UNSPACED}]{{1,60}}")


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


def words_of(text: str) -> list[str]:
    """Words as they are indexed and searched: without case or accents, and apart from digits.

    Chinese and Japanese have no spaces, so each pair of their characters counts as a word.
    """
    if text.isascii():
        return ASCII_WORD.findall(text.lower())
    plain = unicodedata.normalize("NFKD", text.casefold()).casefold().translate(_PLAIN)
    words = []
    for word in WORD.findall(composed(plain)):
        pairs = [word[i : i + 2] for i in range(len(word))] if UNSPACED.match(word) else None
        words += pairs or [word]
    return words


class _Plain(dict[int, str]):
    """For str.translate: accents go, and all that is no part of a word becomes a space."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        is_accent = 0x300 <= code < 0x370 or 0x591 <= code < 0x5C8 or 0x64B <= code < 0x660
        in_word = unicodedata.category(letter)[0] in "LMN"
        self[code] = "" if is_accent else letter if in_word else " "
        return self[code]


_PLAIN = _Plain(str.maketrans(dict(zip("øłđðıħæœþ", [*"olddih", "ae", "oe", "th"], strict=True))))
