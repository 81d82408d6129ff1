"""Digests whose blobs may belong to no image: those about to be stored, or about to be erased.

The sweep looks only at these. Erasing whatever the database does not know would empty a store
that was opened with the wrong database.
"""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Column, Connection, Double, Table, Text, bindparam, delete, insert, select

from app.store.blobs import Kind
from app.store.database import Database, chunks
from app.store.tables import schema

# Time for a writer to commit. One that takes longer notices the sweep, and stores its blobs again.
GRACE_SECONDS = 30.0

loose_blobs = Table(
    "loose_blobs",
    schema,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, primary_key=True),  # "originals" covers the thumbnail too
    Column("due_at", Double, nullable=False),
)
_ADD = insert(loose_blobs)
_REMOVE = delete(loose_blobs).where(
    loose_blobs.c.digest.in_(bindparam("digests")), loose_blobs.c.kind == bindparam("kind")
)


def note_loose(
    database: Database, kind: Kind, digests: Collection[str], grace: float | None = None
) -> None:
    """Call before storing blobs, so that they are swept if the process dies."""
    if digests:
        with database.write(revise=False) as (connection, _):
            insert_loose(connection, kind, digests, GRACE_SECONDS if grace is None else grace)


def insert_loose(
    connection: Connection, kind: Kind, digests: Collection[str], grace: float
) -> None:
    row = {"kind": kind, "due_at": time.time() + grace}
    for chunk in chunks(list(set(digests))):
        connection.execute(_REMOVE, {"kind": kind, "digests": chunk})
        connection.execute(_ADD, [row | {"digest": digest} for digest in chunk])


def due_blobs(connection: Connection, by: float) -> Sequence[tuple[Kind, str]]:
    query = select(*loose_blobs.c["kind", "digest"]).where(loose_blobs.c.due_at <= by)
    return [(kind, digest) for kind, digest in connection.execute(query)]


def clear_loose(connection: Connection, digests: Collection[str], due_by: float) -> None:
    """A row that falls due later belongs to a writer that came since."""
    these = loose_blobs.c.digest.in_(digests)
    connection.execute(delete(loose_blobs).where(these, loose_blobs.c.due_at <= due_by))
