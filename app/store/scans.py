"""What scans remember: their roots, each image's file, and the files that gave no picture."""

import os
from collections.abc import Sequence
from typing import NamedTuple, cast

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    Table,
    Text,
    delete,
    exists,
    false,
    func,
    insert,
    select,
    update,
)

from app.store.database import chunks
from app.store.tables import images, present, schema
from app.store.text import readable

SEPARATOR = os.fsencode(os.sep)
AFTER_SEPARATOR = bytes([SEPARATOR[0] + 1])
_STAMP = "%d:%x:%x"  # twice as fast as an f-string, and a re-scan does little else
FAILED = "failed"  # the kind of a picture that could not be read

roots = Table(
    "roots",
    schema,
    Column("path", LargeBinary, primary_key=True),
    Column("trusted", Boolean, nullable=False),  # named by the operator, not through the API
    Column("title", Text, nullable=False, server_default=""),  # by which it is browsed
    Column("label_folders", Boolean, nullable=False, server_default=false()),  # was asked for
)

# Files that gave no picture, remembered so that a re-scan need not decode them again.
rejects = Table(
    "rejects",
    schema,
    Column("path", LargeBinary, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("decoder", Text, nullable=False),  # the file gets another try when this changes
    Column("reason", Text),  # null for a file that never claimed to be a picture
    Column("kind", Text),  # of such a file
)


class Root(NamedTuple):
    path: bytes
    trusted: bool
    title: str = ""
    label_folders: bool = False

    def name(self, path: bytes) -> str:
        return readable(path[len(self.path) :].lstrip(SEPARATOR).replace(SEPARATOR, b"/"))


class ScannedImage(NamedTuple):
    id: int
    path: bytes
    stamp: str | None  # None once its file is gone, or a deleted image's folder is forgotten
    mount: bytes
    presence: int
    picture_id: int


class Reject(NamedTuple):
    path: bytes
    stamp: str
    decoder: str
    reason: str | None  # None if the file never claimed to be a picture
    kind: str | None  # of such a file


_SCANNED = select(*images.c[ScannedImage._fields])


def stamp_of(status: os.stat_result) -> str:
    """The change time gives away swapped files, and edits that keep the size and the date."""
    return _STAMP % (status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def images_under(connection: Connection, folder: bytes) -> Sequence[ScannedImage]:
    rows = connection.execute(_SCANNED.where(under(images.c.path, folder))).all()
    return cast(Sequence[ScannedImage], rows)  # a copy would slow every re-scan


def images_by_id(connection: Connection, ids: Sequence[int]) -> dict[int, ScannedImage]:
    queries = (_SCANNED.where(images.c.id.in_(chunk)) for chunk in chunks(ids))
    return {row.id: ScannedImage(*row) for query in queries for row in connection.execute(query)}


def images_by_path(connection: Connection, paths: Sequence[bytes]) -> dict[bytes, ScannedImage]:
    queries = (_SCANNED.where(images.c.path.in_(chunk)) for chunk in chunks(paths))
    return {row.path: ScannedImage(*row) for query in queries for row in connection.execute(query)}


def any_present(connection: Connection, folder: bytes) -> bool:
    return bool(connection.scalar(select(exists().where(present, under(images.c.path, folder)))))


def read_roots(connection: Connection) -> list[Root]:
    return [Root(*row) for row in connection.execute(select(roots).order_by(roots.c.path))]


def insert_root(connection: Connection, root: Root) -> None:
    connection.execute(insert(roots).values(root._asdict()))


def note_label_folders(connection: Connection, path: bytes) -> None:
    connection.execute(update(roots).where(roots.c.path == path).values(label_folders=True))


def delete_roots(connection: Connection, folder: bytes) -> int:
    return connection.execute(delete(roots).where(under(roots.c.path, folder))).rowcount


def rejects_under(connection: Connection, folder: bytes) -> list[Reject]:
    query = select(*rejects.c[Reject._fields]).where(under(rejects.c.path, folder))
    return [Reject(*row) for row in connection.execute(query)]


def count_rejects(connection: Connection) -> dict[str, int]:
    query = select(rejects.c.kind, func.count()).group_by(rejects.c.kind)
    return {kind or FAILED: count for kind, count in connection.execute(query)}


def read_rejects(
    connection: Connection, kind: str | None, limit: int | None, offset: int
) -> list[Reject]:
    query = select(*rejects.c[Reject._fields]).order_by(rejects.c.path).limit(limit).offset(offset)
    if kind:
        query = query.where(func.coalesce(rejects.c.kind, FAILED) == kind)
    return [Reject(*row) for row in connection.execute(query)]


def save_rejects(connection: Connection, rows: Sequence[Reject]) -> None:
    if rows:
        delete_rejects(connection, [row.path for row in rows])
        connection.execute(insert(rejects), [row._asdict() for row in rows])


def delete_rejects(connection: Connection, paths: Sequence[bytes]) -> None:
    connection.execute(delete(rejects).where(rejects.c.path.in_(paths)))


def under(column: Column[bytes], folder: bytes) -> ColumnElement[bool]:
    """The paths at or below `folder`, as one range of an index."""
    start = folder.rstrip(SEPARATOR)
    in_range = (column >= start) & (column < start + AFTER_SEPARATOR)
    return in_range & ((column == start) | (column >= start + SEPARATOR))
