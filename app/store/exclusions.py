"""What the owner has left out of scans: folders, patterns and deleted images."""

from collections.abc import Mapping, Sequence

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    case,
    delete,
    insert,
    select,
    update,
)

from app.store.database import State
from app.store.scans import rejects, under
from app.store.tables import Presence, images, present, schema

# Paths inside roots. Of those at or above a file, the innermost decides.
exclusions = Table(
    "exclusions",
    schema,
    Column("path", LargeBinary, primary_key=True),
    Column("excluded", Boolean, nullable=False),  # false once the owner has taken it in again
)

ignore_patterns = Table(
    "ignore_patterns",
    schema,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("pattern", Text, nullable=False),
)

deleted_with_file = ~present & (images.c.presence == Presence.DELETED) & images.c.stamp.is_not(None)


def read_exclusions(connection: Connection) -> dict[bytes, bool]:
    return dict(connection.execute(select(exclusions)).all())


def save_exclusions(connection: Connection, excluded: Mapping[bytes, bool]) -> None:
    for path, value in excluded.items():
        connection.execute(delete(exclusions).where(exclusions.c.path == path))
        connection.execute(insert(exclusions).values(path=path, excluded=value))


def drop_inclusions(connection: Connection, folder: bytes) -> None:
    inner = under(exclusions.c.path, folder) & ~exclusions.c.excluded
    connection.execute(delete(exclusions).where(inner))


def read_patterns(connection: Connection) -> list[str]:
    query = select(ignore_patterns.c.pattern).order_by(ignore_patterns.c.position)
    return list(connection.scalars(query))


def save_patterns(connection: Connection, patterns: Sequence[str]) -> None:
    connection.execute(delete(ignore_patterns))
    if rows := [{"position": n, "pattern": pattern} for n, pattern in enumerate(patterns)]:
        connection.execute(insert(ignore_patterns), rows)


def mark_forgotten(connection: Connection, state: State, folder: bytes) -> tuple[int, list[int]]:
    """Stop following a folder's files. Gives the number of images that showed, and all pictures."""
    connection.execute(delete(rejects).where(under(rejects.c.path, folder)))
    here, deleted = under(images.c.path, folder), images.c.presence == Presence.DELETED
    rows = connection.execute(select(present, images.c.picture_id).where(here)).all()
    connection.execute(
        update(images)
        .where(here, images.c.presence != Presence.FORGOTTEN)
        .values(
            presence=case((deleted, int(Presence.DELETED)), else_=int(Presence.FORGOTTEN)),
            stamp=case((~deleted, images.c.stamp)),
            revision=state.revision,
            content_revision=state.revision,
        )
    )
    return sum(shown for shown, _ in rows), [picture_id for _, picture_id in rows]


def deleted_files(connection: Connection) -> dict[bytes, int]:
    """By path, the deleted images whose file was there at the last scan."""
    query = select(images.c.path, images.c.id).where(deleted_with_file)
    return dict(connection.execute(query).all())
