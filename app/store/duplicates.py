"""The groups of duplicates that were last found."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Integer,
    Table,
    Text,
    and_,
    case,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from app.store.among import AmongIds
from app.store.database import State, chunks
from app.store.dismissals import dismissed
from app.store.exclusions import deleted_with_file
from app.store.tables import Id, collection, images, pictures, present, schema

duplicates = Table(
    "duplicates",
    schema,
    Column("edited", Boolean, primary_key=True),
    Column("group_id", Id, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("image_id", Id, nullable=False, index=True),
    Column("picture_id", Id, nullable=False),  # what the image showed when it was compared
    Column("differences", Text, nullable=False),  # from the first; none for the very same file
    sqlite_with_rowid=False,
)
# The images that were last deleted as copies, in resolving a group.
resolved = Table("resolved", schema, Column("image_id", Id, primary_key=True, autoincrement=False))


class ImageFile(NamedTuple):
    """An image with its file."""

    id: int
    name: str
    path: bytes | None
    stamp: str | None
    picture_id: int
    digest: str
    media_type: str
    size: int
    width: int
    height: int


class Member(NamedTuple):
    image_id: int
    picture_id: int
    differences: tuple[str, ...]


def fingerprint_rows(connection: Connection) -> Iterator[Sequence[tuple[int, ...]]]:
    """Each present image's id, picture and perceptual hash, in batches."""
    query = select(images.c.id, *pictures.c["id", "fingerprint"]).join_from(images, pictures)
    return (
        [*map(tuple, part)] for part in connection.execute(query.where(present)).partitions(50_000)
    )


def read_image_files(connection: Connection, ids: Sequence[int]) -> dict[int, ImageFile]:
    return {
        row[0]: ImageFile._make(row)
        for chunk in chunks(ids)
        for row in connection.execute(_FILES_BY_ID, {"ids": chunk}).all()
    }


def note_deleted(connection: Connection, ids: Sequence[int], as_copies: bool) -> None:
    for chunk in chunks(ids):
        connection.execute(delete(resolved).where(AmongIds(resolved.c.image_id)), {"ids": chunk})
        if as_copies:
            connection.execute(insert(resolved), [{"image_id": each} for each in chunk])


def resolved_image_files(connection: Connection) -> list[ImageFile]:
    """Those whose file was there at the last scan."""
    query = _FILES.where(deleted_with_file, images.c.id.in_(select(resolved)))
    return [*map(ImageFile._make, connection.execute(query))]


def image_files_of_pictures(connection: Connection, ids: Sequence[int]) -> list[ImageFile]:
    query = _FILES.where(present.is_(True), AmongIds(images.c.picture_id))
    rows = (row for chunk in chunks(ids) for row in connection.execute(query, {"ids": chunk}))
    return [*map(ImageFile._make, rows)]


def save_groups(
    connection: Connection,
    as_of: State,
    safe: Iterable[Sequence[Member]],
    edited: Iterable[Sequence[Member]],
) -> None:
    connection.execute(delete(duplicates))
    if rows := [
        {"edited": kind, "group_id": number, "position": position, **member._asdict()}
        | {"differences": " ".join(member.differences)}
        for kind, groups in ((False, safe), (True, edited))
        for number, group in enumerate(groups)
        for position, member in enumerate(group)
    ]:
        connection.execute(insert(duplicates), rows)
    connection.execute(update(collection).values(duplicates_revision=as_of.revision))


def read_groups(
    connection: Connection, edited: bool, limit: int | None, offset: int
) -> tuple[list[list[Member]], int]:
    """A page of groups, without what has gone, changed or been dismissed since, and their total."""
    groups = _GROUPS.where(duplicates.c.edited == edited)
    total = connection.execute(select(func.count()).select_from(groups.subquery())).scalar_one()
    page = connection.scalars(groups.order_by(duplicates.c.group_id).limit(limit).offset(offset))
    return _members(connection, edited, page.all()), total


def groups_of(connection: Connection, image_id: int) -> list[list[Member]]:
    """The groups of either listing in which the image is."""
    query = select(*duplicates.c["edited", "group_id"]).where(duplicates.c.image_id == image_id)
    found = connection.execute(query).all()
    return [group for edited, number in found for group in _members(connection, edited, [number])]


def is_stale(connection: Connection, state: State) -> bool:
    """Whether images have come since, or a group has lost the copy that it was checked against."""
    newer = images.c.content_revision > state.duplicates_revision
    # Wrapped, so that the planner starts from the few changes.
    if connection.scalar(select(exists().where(newer, present.is_(True)))):
        return True
    touched = select(duplicates.c.group_id).where(
        duplicates.c.position == 0, duplicates.c.image_id.in_(select(images.c.id).where(newer))
    )
    headless = _LIVE.where(duplicates.c.group_id.in_(touched.correlate(None)))
    headless = headless.group_by(*duplicates.c["edited", "group_id"]).having(
        func.count() > 1, ~_HEADED
    )
    return connection.execute(headless.limit(1)).first() is not None


def mark_stale(connection: Connection) -> None:
    connection.execute(update(collection).values(duplicates_revision=0))


def _members(connection: Connection, edited: bool, numbers: Sequence[int]) -> list[list[Member]]:
    query = _LIVE.add_columns(*duplicates.c["image_id", "picture_id", "differences"])
    query = query.where(duplicates.c.edited == edited, AmongIds(duplicates.c.group_id))
    query = query.order_by(*duplicates.c["group_id", "position"])
    groups: dict[int, list[Member]] = {}
    for chunk in chunks(numbers):
        for number, image_id, picture_id, words in connection.execute(query, {"ids": chunk}):
            groups.setdefault(number, []).append(Member(image_id, picture_id, tuple(words.split())))
    return [group for group in groups.values() if not group[0].differences]


_FILES = (
    select(*images.c["id", "name", "path", "stamp", "picture_id"])
    .add_columns(*pictures.c["digest", "media_type", "size", "width", "height"])
    .join_from(images, pictures)
)
_FILES_BY_ID = _FILES.where(present, AmongIds(images.c.id))
_mine, _theirs, _earlier = dismissed.alias(), dismissed.alias(), duplicates.alias()
_DISMISSED = exists().where(
    _mine.c.image_id == duplicates.c.image_id,
    _theirs.c.dismissal_id == _mine.c.dismissal_id,
    _theirs.c.side != _mine.c.side,
    _earlier.c.image_id == _theirs.c.image_id,
    _earlier.c.edited == duplicates.c.edited,
    _earlier.c.group_id == duplicates.c.group_id,
    _earlier.c.position < duplicates.c.position,
)
_UNCHANGED = and_(
    images.c.id == duplicates.c.image_id, images.c.picture_id == duplicates.c.picture_id
)
_LIVE = (
    select(duplicates.c.group_id)
    .join_from(duplicates, images, _UNCHANGED)
    .where(present.is_(True), ~_DISMISSED)
)
_HEADED = func.max(case((duplicates.c.differences == "", 1), else_=0)) == 1
_GROUPS = _LIVE.group_by(duplicates.c.group_id).having(func.count() > 1, _HEADED)
