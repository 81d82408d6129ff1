"""The groups of duplicates that were last found."""

from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import (
    Column,
    Connection,
    Table,
    Text,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from app.store.database import State
from app.store.tables import Id, collection, images, pictures, present, schema

duplicates = Table(
    "duplicates",
    schema,
    Column("group_id", Id, primary_key=True),
    Column("image_id", Id, primary_key=True),
    sqlite_with_rowid=False,
)


def fingerprint_rows(connection: Connection) -> Iterator[Sequence[tuple[int, ...]]]:
    """Each present image's id, picture and perceptual hash, in batches."""
    query = select(images.c.id, *pictures.c["id", "fingerprint"]).join_from(images, pictures)
    return (
        [*map(tuple, part)] for part in connection.execute(query.where(present)).partitions(50_000)
    )


def save_groups(connection: Connection, as_of: State, members: Iterable[tuple[int, int]]) -> None:
    connection.execute(delete(duplicates))
    if rows := [{"group_id": group, "image_id": image} for group, image in members]:
        connection.execute(insert(duplicates), rows)
    connection.execute(update(collection).values(duplicates_revision=as_of.revision))


def read_groups(
    connection: Connection, state: State, limit: int | None, offset: int
) -> tuple[list[tuple[bool, list[int]]], int, bool]:
    """A page of (is one file, image ids), the number of groups, and whether images came since."""
    newer = images.c.content_revision > state.duplicates_revision
    members = duplicates.join(images, (images.c.id == duplicates.c.image_id) & present & ~newer)
    group = duplicates.c.group_id
    groups = select(group).select_from(members).group_by(group).having(func.count() > 1)
    total = connection.execute(select(func.count()).select_from(groups.subquery())).scalar_one()
    details = groups.with_only_columns(
        func.count(images.c.picture_id.distinct()) == 1,
        func.aggregate_strings(cast(images.c.id, Text), ","),
    )
    rows = connection.execute(details.order_by(group).limit(limit).offset(offset))
    page = [(exact, sorted(map(int, ids.split(",")))) for exact, ids in rows]
    # Wrapped, so that the planner starts from the few changes.
    return page, total, bool(connection.scalar(select(exists().where(newer, present.is_(True)))))
