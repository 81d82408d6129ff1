"""Callers' JSON metadata: its limits, merge patches, and the rows that filters search."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from app.errors import Invalid
from app.store.database import chunks
from app.store.tables import attributes
from app.store.text import UNSTORABLE, composed

Metadata = dict[str, Any]

MAX_BYTES = 16_384
MAX_DEPTH = 8
MAX_INDEXED = 250  # characters of a field or a value; PostgreSQL's index entries are small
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


def as_number(text: str) -> float | None:
    return float(text) if NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def as_text(value: object) -> str:
    """One spelling for each value, so that 10 and 10.0 are equal."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return composed(value) if isinstance(value, str) else json.dumps(value)


def index_metadata(connection: Connection, by_image: Mapping[int, Metadata | None]) -> None:
    for ids in chunks(list(by_image)):
        connection.execute(delete(attributes).where(attributes.c.image_id.in_(ids)))
    rows = [
        {"image_id": image_id, "field": field, "text": text, "number": as_number(text)}
        for image_id, metadata in by_image.items()
        for field, text in set(_values(metadata, ""))
        if max(len(field), len(text)) <= MAX_INDEXED
    ]
    if rows:
        connection.execute(insert(attributes), rows)


def field_values(connection: Connection, field: str, ids: Sequence[int]) -> dict[int, set[str]]:
    values: dict[int, set[str]] = {image_id: set() for image_id in ids}
    query = select(*attributes.c["image_id", "text"]).where(attributes.c.field == field)
    for image_id, text in connection.execute(query.where(attributes.c.image_id.in_(ids))):
        values[image_id].add(text)
    return values


def _values(value: object, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _values(inner, f"{field}.{name}" if field else name)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(inner, field)
    elif value is not None:
        yield composed(field), as_text(value)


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
