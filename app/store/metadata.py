"""Callers' JSON metadata: its limits, merge patches, and the rows that filters search."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
)

from app.errors import Invalid
from app.store.database import chunks
from app.store.tables import attributes
from app.store.text import UNSTORABLE, composed

Metadata = dict[str, Any]

MAX_BYTES = 16_384
MAX_DEPTH = 8
MAX_INDEXED = 250  # characters of a field or a value; PostgreSQL's index entries are small
MAX_FIELDS = 1_000  # that are searched for a misspelling
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def check_metadata(metadata: object) -> Metadata:
    if not isinstance(metadata, dict):
        raise Invalid('Metadata must be a JSON object, such as {"price": 12.5}.')
    _check_value(metadata, depth=0)
    size = len(json.dumps(metadata, ensure_ascii=False, separators=(",", ":")).encode())
    if size > MAX_BYTES:
        raise Invalid(f"Metadata takes {size} bytes; the limit is {MAX_BYTES}.")
    return metadata


def merged(old: object, patch: Any) -> Any:
    """A JSON merge patch (RFC 7396): objects merge, and null removes a field."""
    if not isinstance(patch, dict):
        return patch
    fields = dict(old) if isinstance(old, dict) else {}
    for name, value in patch.items():
        if value is None:
            fields.pop(name, None)
        else:
            fields[name] = merged(fields.get(name), value)
    return fields


def reverse_patch(old: Any, new: Any) -> Any:
    """The merge patch that turns `new` into `old`."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old
    changed = (name for name in old | new if repr(old.get(name)) != repr(new.get(name)))
    return {name: reverse_patch(old.get(name), new.get(name)) for name in changed}


def as_number(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def read_number(text: str) -> float | None:
    """Also with a currency sign, or with a decimal comma that cannot be a thousands separator."""
    if (number := as_number(text)) is not None or len(text) > 30:
        return number
    bare = "".join(each for each in text if unicodedata.category(each) != "Sc").strip()
    return as_number(re.sub(r"^([-+]?\d+),(\d\d?)$", r"\1.\2", bare))


def as_text(value: object) -> str:
    """One spelling for each value, so that 10 and 10.0 are equal."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return composed(value) if isinstance(value, str) else json.dumps(value)


def index_metadata(
    connection: Connection,
    by_image: Mapping[int, Metadata | None],
    before: Mapping[int, Metadata | None] | None = None,
) -> None:
    """Given what the images held `before`, only the values that differ are written."""
    if before is None:
        for ids in chunks(list(by_image)):
            connection.execute(delete(attributes).where(attributes.c.image_id.in_(ids)))
    gone, new = [], []
    for image_id, metadata in by_image.items():
        had, has = attributes_of(before and before[image_id]), attributes_of(metadata)
        gone += [{"i": image_id, "f": f, "t": t} for (f, t), _ in had.items() - has.items()]
        new += [
            {
                "image_id": image_id,
                "field": f,
                "text": t,
                "number": read_number(t),
                "quoted": quoted,
            }
            for (f, t), quoted in has.items() - had.items()
        ]
    for statement, rows in ((_DROP, gone), (insert(attributes), new)):
        if rows:
            connection.execute(statement, rows)


def attributes_of(metadata: object) -> dict[tuple[str, str], bool]:
    """Each field and value as indexed, and whether the value is text that reads as a number."""
    found: dict[tuple[str, str], bool] = {}
    for field, value in _values(metadata, ""):
        if len(field) <= MAX_INDEXED:
            key = field, indexed(text := as_text(value))
            quoted = isinstance(value, str) and as_number(text) is not None
            found[key] = quoted or found.get(key, False)
    return found


def indexed(text: str) -> str:
    """A long value is indexed by its beginning and a hash."""
    if len(text) <= MAX_INDEXED:
        return text
    return text[:MAX_INDEXED] + hashlib.sha256(text.encode()).hexdigest()[:16]


def check_field(connection: Connection, field: str) -> None:
    """Refuse a field that no image has, if it is one slip away from a field that some have."""
    if connection.scalar(select(exists().where(has_field(field)))):
        return
    after = select(func.min(attributes.c.field)).where(attributes.c.field > bindparam("last"))
    known = ""
    for _ in range(MAX_FIELDS):  # a step for each field, where DISTINCT would read each value
        if (known := connection.scalar(after, {"last": known}) or "") == "":
            return
        if _one_slip_apart(field, known) or field == f"metadata.{known}":
            raise Invalid(f"No image has the metadata field {field!r}. Did you mean {known!r}?")
        if re.match(rf"{re.escape(known)}(\s*[:~]|\s+(is|in|not|like)\b|\s+\d)", field):
            raise Invalid(f"In {field!r}, compare {known!r} with =, !=, <, <=, > or >=.")


def has_field(field: str) -> ColumnElement[bool]:
    """An object counts as there if one of its fields is."""
    inner = attributes.c.field >= f"{field}.", attributes.c.field < f"{field}/"
    return (attributes.c.field == field) | and_(*inner)


def field_values(connection: Connection, field: str, ids: Sequence[int]) -> dict[int, set[str]]:
    values: dict[int, set[str]] = {image_id: set() for image_id in ids}
    query = select(*attributes.c["image_id", "text"]).where(attributes.c.field == field)
    for image_id, text in connection.execute(query.where(attributes.c.image_id.in_(ids))):
        values[image_id].add(text)
    if not any(values.values()):
        check_field(connection, field)
    return values


def _values(value: object, field: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _values(inner, f"{field}.{name}" if field else name)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(inner, field)
    elif value is not None:
        yield composed(field), value


def _one_slip_apart(typed: str, known: str) -> bool:
    """By case, or by a letter that is missing, added, wrong or swapped. `w` is no slip for `h`."""
    a, b = sorted((typed.casefold(), known.casefold()), key=len)
    same = next((i for i, letter in enumerate(a) if letter != b[i]), len(a))
    a, b, long = a[same:], b[same:], len(b) > 2
    swapped = a[:2] == b[1::-1] and a[2:] == b[2:]
    return a == b or (long and (b[1:] in (a, a[1:]) or swapped))


def _check_value(value: object, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == MAX_DEPTH:
            raise Invalid(f"Metadata is nested more than {MAX_DEPTH} levels deep.")
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_value(inner, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid("Metadata holds NaN or an infinite number, which JSON does not have.")
    elif isinstance(value, str) and UNSTORABLE.search(value):
        raise Invalid("Metadata holds a NUL or a byte that is not UTF-8.")


_DROP = delete(attributes).where(
    attributes.c.image_id == bindparam("i"),
    attributes.c.field == bindparam("f"),
    attributes.c.text == bindparam("t"),
)
