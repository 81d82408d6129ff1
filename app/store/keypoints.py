"""Pictures' keypoints, and the list of the pictures from an earlier release that await theirs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    ForeignKey,
    LargeBinary,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
)

from app.store.among import AmongIds
from app.store.database import State
from app.store.tables import Id, images, pictures, present, schema

BATCH = 20_000


def _picture_id() -> Column[int]:
    owner = ForeignKey("pictures.id", ondelete="CASCADE")
    return Column("picture_id", Id, owner, primary_key=True, autoincrement=False)


keypoints = Table(
    "keypoints",
    schema,
    _picture_id(),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),  # see features/local/keypoints.py
)
awaiting_keypoints = Table("awaiting_keypoints", schema, _picture_id())

AWAITS_KEYPOINTS = images.c.picture_id.in_(select(awaiting_keypoints.c.picture_id))


class Shown(NamedTuple):
    """A present image, and what matching needs of its picture."""

    image_id: int
    picture_id: int
    digest: str
    fingerprint: int
    width: int
    height: int


def insert_keypoints(connection: Connection, state: State, found: Mapping[int, bytes]) -> None:
    """Within a write that raises the revision, add them for those pictures that have none."""
    if not found:
        return
    bound = {"ids": list(found)}
    if ids := connection.scalars(_LACKING, bound).all():
        rows = [
            {"picture_id": i, "revision": state.revision, "data": found[i]} for i in sorted(ids)
        ]
        connection.execute(insert(keypoints), rows)
    connection.execute(_STOP_AWAITING, bound)


def read_keypoints(connection: Connection, picture_ids: Sequence[int]) -> dict[int, bytes]:
    return dict(connection.execute(_BY_PICTURE, {"ids": picture_ids}).all())


def count_keypoints(connection: Connection, after: int, through: int) -> int:
    """How many pictures got theirs between two revisions."""
    between = keypoints.c.revision.between(after + 1, through)
    return connection.execute(select(func.count()).where(between)).scalar_one()


def stream_keypoints(
    connection: Connection, after: int, through: int
) -> Iterator[dict[int, bytes]]:
    """Those pictures' keypoints, in batches."""
    from app.store.vectors import select_ids  # slow to import, and a re-scan only counts

    between = keypoints.c.revision.between(after + 1, through)
    ids = select_ids(connection, between, column=keypoints.c.picture_id)
    for start in range(0, len(ids), BATCH):
        yield read_keypoints(connection, ids[start : start + BATCH].tolist())


def count_awaiting(connection: Connection) -> int:
    """Of the present images."""
    # Wrapped, so that the planner starts from the list, which is empty most of the time.
    query = select(func.count()).where(AWAITS_KEYPOINTS, present.is_(True))
    return connection.execute(query).scalar_one()


def images_showing(connection: Connection, picture_ids: Sequence[int]) -> list[Shown]:
    return [Shown(*row) for row in connection.execute(_SHOWING, {"ids": picture_ids}).all()]


def pictures_of(connection: Connection, image_ids: Sequence[int]) -> list[Shown]:
    return [Shown(*row) for row in connection.execute(_SHOWN_BY, {"ids": image_ids}).all()]


def images_of_file(connection: Connection, digest: str) -> list[Shown]:
    return [Shown(*row) for row in connection.execute(_OF_FILE, {"digest": digest}).all()]


def picture_ids_of(connection: Connection, digests: Sequence[str]) -> dict[str, int]:
    return dict(connection.execute(_BY_DIGEST, {"digests": digests}).all())


_LACKING = (
    select(pictures.c.id)
    .outerjoin(keypoints)
    .where(AmongIds(pictures.c.id), keypoints.c.picture_id.is_(None))
)
_STOP_AWAITING = delete(awaiting_keypoints).where(AmongIds(awaiting_keypoints.c.picture_id))
_BY_PICTURE = select(*keypoints.c["picture_id", "data"]).where(AmongIds(keypoints.c.picture_id))
_BY_DIGEST = select(*pictures.c["digest", "id"]).where(pictures.c.digest.in_(bindparam("digests")))
_SHOWN = (
    select(images.c.id, *pictures.c["id", "digest", "fingerprint", "width", "height"])
    .join_from(images, pictures)
    .where(present.is_(True))
)
_SHOWING = _SHOWN.where(AmongIds(images.c.picture_id))
_OF_FILE = _SHOWN.where(pictures.c.digest == bindparam("digest"))
_SHOWN_BY = _SHOWN.where(AmongIds(images.c.id))
