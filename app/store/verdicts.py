"""Pairs of pictures that may be copies, and what comparing them showed."""

from collections.abc import Mapping, Sequence

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    ForeignKey,
    Integer,
    Table,
    Text,
    bindparam,
    delete,
    insert,
    select,
    tuple_,
)

from app.store.among import AmongIds
from app.store.database import chunks
from app.store.keypoints import keypoints
from app.store.tables import Id, pictures, schema

Pair = tuple[int, int]  # of picture ids, the lower first
StoredVerdict = tuple[bool, int, tuple[str, ...]]

# A picture never changes, so a verdict holds for good. It has no differences while it is awaited.
verdicts = Table(
    "verdicts",
    schema,
    Column("first_id", ForeignKey("pictures.id", ondelete="CASCADE"), primary_key=True),
    Column(
        "second_id", ForeignKey("pictures.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
    Column("safe", Boolean, nullable=False),
    Column("better", Integer, nullable=False),
    Column("differences", Text),
    sqlite_with_rowid=False,
)

# At most one row: the last picture whose keypoints were looked up among the others'.
searched = Table(
    "searched",
    schema,
    Column("revision", Id, primary_key=True),
    Column("picture_id", Id, primary_key=True),
)


def read_verdicts(connection: Connection) -> dict[Pair, StoredVerdict | None]:
    return {
        (first, second): None if words is None else (safe, better, tuple(words.split()))
        for first, second, safe, better, words in connection.execute(select(verdicts)).all()
    }


def save_verdicts(connection: Connection, found: Mapping[Pair, StoredVerdict | None]) -> None:
    """Within a write. Pictures that were erased meanwhile are left out."""
    held: set[int] = set()
    for chunk in chunks(list({each for pair in found for each in pair})):
        held.update(connection.scalars(_PICTURES, {"ids": chunk}))
    rows = [
        {"first_id": first, "second_id": second, "safe": False, "better": 0, "differences": None}
        | ({"safe": it[0], "better": it[1], "differences": " ".join(it[2])} if it else {})
        for (first, second), it in found.items()
        if first in held and second in held
    ]
    if rows:
        pair = (verdicts.c[name] == bindparam(name) for name in ("first_id", "second_id"))
        connection.execute(delete(verdicts).where(*pair), rows)
        connection.execute(insert(verdicts), rows)


def unsearched(connection: Connection, limit: int | None) -> Sequence[tuple[int, int]]:
    """The revision and id of the next pictures to look up."""
    order = keypoints.c["revision", "picture_id"]
    last = connection.execute(select(searched)).first() or (-1, 0)
    query = select(*order).where(tuple_(*order) > tuple(last)).order_by(*order).limit(limit)
    return connection.execute(query).all()


def note_searched(connection: Connection, revision: int, picture_id: int) -> None:
    connection.execute(delete(searched))
    connection.execute(insert(searched).values(revision=revision, picture_id=picture_id))


_PICTURES = select(pictures.c.id).where(AmongIds(pictures.c.id))
