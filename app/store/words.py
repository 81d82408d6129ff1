"""What the files say, and each database's full-text index over that, names and metadata.

The index holds each word behind a letter for its source, so that a search can leave sources out.
Labels are not in it: they are matched through their classes, whose names may change.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    DDL,
    JSON,
    Column,
    ColumnElement,
    Connection,
    ForeignKey,
    Index,
    Table,
    Text,
    bindparam,
    column,
    delete,
    event,
    insert,
    literal,
    literal_column,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from app.store.among import AmongIds
from app.store.database import chunks
from app.store.tables import Ordered, Presence, images, pictures, schema
from app.store.text import UNSPACED, words_of

Fields = Mapping[str, Any]  # features.image.metadata.Embedded
OWN, SAID, CAMERA = "osc"  # the owner's name, key and metadata; the file's words; its camera
SAID_FIELDS = ("title", "caption", "keywords", "creator", "place")
MAX_WORDS = 3_000  # of an image

# A row says that the picture has been read, even if it had nothing to say.
embedded = Table(
    "embedded",
    schema,
    Column(
        "picture_id",
        ForeignKey("pictures.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    Column("fields", JSON(none_as_null=True)),
)

sidecars = Table(
    "sidecars",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True, autoincrement=False),
    Column("stamp", Text, nullable=False),
    Column("fields", JSON, nullable=False),
)

documents = Table(
    "documents",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True, autoincrement=False),
    Column("words", Text, nullable=False),
    Column("taken", Ordered),  # a whole ISO time; a year or a day alone stands for its start
    Index(
        "documents_taken_ix",
        "taken",
        sqlite_where=text("taken IS NOT NULL"),
        postgresql_where=text("taken IS NOT NULL"),
    ),
)

VECTOR = "array_to_tsvector(string_to_array(words, ' '))"
FULL_TEXT_INDEX = {
    "postgresql": [f"CREATE INDEX documents_words_ix ON documents USING gin ({VECTOR})"],
    "sqlite": [
        "CREATE VIRTUAL TABLE IF NOT EXISTS documents_fts USING fts5(words, content=documents, "
        "content_rowid=image_id, tokenize=ascii, detail=none, columnsize=0)",
        "CREATE TRIGGER documents_added AFTER INSERT ON documents BEGIN "
        "INSERT INTO documents_fts(rowid, words) VALUES (new.image_id, new.words); END",
        "CREATE TRIGGER documents_removed AFTER DELETE ON documents BEGIN "
        "INSERT INTO documents_fts(documents_fts, rowid, words) "
        "VALUES ('delete', old.image_id, old.words); END",
    ],
}
for dialect, statements in FULL_TEXT_INDEX.items():
    for statement in statements:
        event.listen(documents, "after_create", DDL(statement).execute_if(dialect=dialect))  # type: ignore[no-untyped-call]

unread = ~select(embedded).where(embedded.c.picture_id == images.c.picture_id).exists()
_fts = table("documents_fts", column("rowid"), column("documents_fts"))


def insert_embedded(connection: Connection, by_digest: Mapping[str, Fields]) -> list[int]:
    """For the pictures that are stored and not read yet. Gives those that had something to say."""
    query = select(pictures.c.digest, pictures.c.id).outerjoin(embedded)
    query = query.where(
        embedded.c.picture_id.is_(None), pictures.c.digest.in_(bindparam("digests"))
    )
    rows = [
        {"picture_id": picture_id, "fields": by_digest[digest] or None}
        for chunk in chunks(list(by_digest))
        for digest, picture_id in connection.execute(query, {"digests": chunk})
    ]
    if rows:
        connection.execute(insert(embedded), rows)
    return [row["picture_id"] for row in rows if row["fields"]]


def read_embedded(connection: Connection, ids: Sequence[int]) -> dict[int, dict[str, Any]]:
    """By image. A sidecar overrules the file, field by field."""
    return {
        row.id: (row[-2] or {}) | (row[-1] or {})
        for chunk in chunks(ids)
        for row in connection.execute(_SAID, {"ids": chunk})
    }


def index_words(connection: Connection, ids: Sequence[int], *, new: bool = False) -> None:
    """Within a write, bring these images' documents up to date."""
    for chunk in chunks(ids):
        rows = connection.execute(_SOURCES, {"ids": chunk}).all()
        wanted = {
            image_id: document(name, key, metadata, (own or {}) | (beside or {}))
            for image_id, own, beside, name, key, metadata, presence in rows
            if presence != Presence.DELETED
        }
        stored = {} if new else {r[0]: r[1:] for r in connection.execute(_STORED, {"ids": chunk})}
        if stale := [image_id for image_id in stored if stored[image_id] != wanted.get(image_id)]:
            connection.execute(_REMOVE, {"ids": stale})
        if fresh := [
            {"image_id": image_id, "words": words, "taken": taken}
            for image_id, (words, taken) in wanted.items()
            if (words, taken) != stored.get(image_id)
        ]:
            connection.execute(insert(documents), fresh)
        if deleted := [row[0] for row in rows if row[0] not in wanted and row[2]]:
            connection.execute(
                delete(sidecars).where(AmongIds(sidecars.c.image_id)), {"ids": deleted}
            )


def document(name: str, key: str | None, metadata: object, said: Fields) -> tuple[str, str | None]:
    """An image's row of `documents`."""
    texts = {OWN: " ".join([name, key or "", *_texts(metadata)])}
    if said:
        texts[SAID] = " ".join(_texts([said.get(field) for field in SAID_FIELDS]))
        texts[CAMERA] = said.get("camera", "")
    words = dict.fromkeys(
        source + word for source, each in texts.items() for word in words_of(each)
    )
    taken = said.get("taken")
    return " ".join(list(words)[:MAX_WORDS]), taken and taken + "0000-01-01T00:00:00"[len(taken) :]


def query_words(typed: str) -> list[str]:
    """A word that ends in * stands for all that begin with it."""
    words: list[str] = []
    for part, star in re.findall(r"([^\s*]+)(\*?)", typed):
        found = words_of(part)
        # Unspaced text is indexed in pairs, so a lone character is the start of one.
        found = [
            w
            for n, w in enumerate(found)
            if not (n and UNSPACED.match(w) and w == found[n - 1][1:])
        ]
        last = len(found) - 1 if star else None
        words += [
            w + "*" * (n == last or bool(len(w) == 1 and UNSPACED.match(w)))
            for n, w in enumerate(found)
        ]
    return list(dict.fromkeys(words))


def holding(dialect: str, tokens: Sequence[str]) -> tuple[Any, ColumnElement[bool]]:
    """A column of image ids, and the test for those with any of these words behind its source."""
    sqlite = dialect == "sqlite"
    quoted, star, any_of = ('"{}"', "*", " OR ") if sqlite else ("'{}'", ":*", "|")
    # Words hold only letters and digits, so they need no escaping.
    query = any_of.join(quoted.format(t.rstrip("*")) + star * ("*" in t) for t in tokens)
    if sqlite:
        return _fts.c.rowid, _fts.c.documents_fts.op("MATCH", is_comparison=True)(query)
    return documents.c.image_id, literal_column(VECTOR).bool_op("@@")(literal(query).cast(TSQUERY))


def read_documents(connection: Connection, ids: Sequence[int]) -> dict[int, list[str]]:
    """By image, its words, each behind its source."""
    rows = (row for chunk in chunks(ids) for row in connection.execute(_STORED, {"ids": chunk}))
    return {image_id: words.split() for image_id, words, _ in rows}


def ids_by_date(connection: Connection) -> list[int]:
    """Of the images that have a date, the earliest first."""
    dated = select(documents.c.image_id).where(documents.c.taken.is_not(None))
    return list(connection.scalars(dated.order_by(*documents.c["taken", "image_id"])))


def _texts(value: object) -> Iterable[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


_SAID = (
    select(images.c.id, embedded.c.fields, sidecars.c.fields)
    .outerjoin_from(images, embedded, embedded.c.picture_id == images.c.picture_id)
    .outerjoin(sidecars, sidecars.c.image_id == images.c.id)
    .where(AmongIds(images.c.id))
)
_SOURCES = _SAID.add_columns(*images.c["name", "key", "metadata", "presence"])
_STORED = select(documents).where(AmongIds(documents.c.image_id))
_REMOVE = delete(documents).where(AmongIds(documents.c.image_id))
