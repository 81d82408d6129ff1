"""Filters learn which numbers were given as text, and of values too long to be indexed whole."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator

import sqlalchemy as sa
from alembic import op

# An index has to agree with the code that searches it, so this is not a frozen copy.
from app.store.metadata import read_number

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
MAX_INDEXED = 250
PAGE = sa.text(
    "SELECT id, CAST(metadata AS TEXT) FROM images WHERE id > :last AND metadata IS NOT NULL "
    "ORDER BY id LIMIT 10000"
)
QUOTE = sa.text(
    "UPDATE attributes SET quoted = TRUE "
    "WHERE image_id = :id AND field = :field AND text = :text AND number IS NOT NULL"
)
RENUMBER = sa.text(
    "UPDATE attributes SET number = :number "
    "WHERE image_id = :id AND field = :field AND text = :text"
)
ADD = sa.text("INSERT INTO attributes (image_id, field, text) VALUES (:id, :field, :text)")


def upgrade() -> None:
    op.add_column(
        "attributes", sa.Column("quoted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    connection, last = op.get_bind(), 0
    if connection.dialect.name == "postgresql":  # so that an object's fields are one range
        op.execute('ALTER TABLE attributes ALTER COLUMN field TYPE TEXT COLLATE "C"')
    while page := connection.execute(PAGE, {"last": last}).all():
        last, quoted, long = page[-1][0], [], []
        priced: list[dict[str, object]] = []
        for image_id, metadata in page:
            for field, text in set(_texts(json.loads(metadata), "")):
                if len(field) <= MAX_INDEXED < len(text):
                    short = text[:MAX_INDEXED] + hashlib.sha256(text.encode()).hexdigest()[:16]
                    long.append({"id": image_id, "field": field, "text": short})
                elif NUMBER.fullmatch(text):
                    quoted.append({"id": image_id, "field": field, "text": text})
                elif (number := read_number(text)) is not None:
                    priced.append({"id": image_id, "field": field, "text": text, "number": number})
        for statement, rows in ((QUOTE, quoted), (ADD, long), (RENUMBER, priced)):
            if rows:
                connection.execute(statement, rows)


def _texts(value: object, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _texts(inner, f"{field}.{name}" if field else name)
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, field)
    elif isinstance(value, str):
        yield unicodedata.normalize("NFC", field), unicodedata.normalize("NFC", value)
