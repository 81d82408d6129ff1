"""A person's word that some images are no duplicates."""

from collections.abc import Sequence

from sqlalchemy import (
    Column,
    Connection,
    ForeignKey,
    Integer,
    Table,
    Text,
    delete,
    insert,
    select,
)

from app.store.database import State
from app.store.tables import Id, numbered, schema

# Images on different sides of one dismissal stay apart.
dismissals = numbered("dismissals", Column("created_revision", Id, nullable=False))
dismissed = Table(
    "dismissed",
    schema,
    Column("dismissal_id", ForeignKey("dismissals.id", ondelete="CASCADE"), primary_key=True),
    Column("image_id", Id, primary_key=True, index=True),
    Column("digest", Text, nullable=False),  # by which a picture is known if it is added again
    Column("side", Integer, nullable=False),
    sqlite_with_rowid=False,
)


def read_dismissed(connection: Connection) -> Sequence[tuple[int, int, str, int]]:
    """Rows of dismissal, image, digest and side."""
    return connection.execute(select(dismissed)).all()


def add_dismissal(connection: Connection, state: State, rows: set[tuple[int, str, int]]) -> int:
    """Of images, digests and sides. Gives its id, or that of an earlier one with the same."""
    earlier = select(dismissed.c.dismissal_id).where(dismissed.c.image_id == min(rows)[0])
    for number in connection.scalars(earlier).all():
        said = select(*dismissed.c["image_id", "digest", "side"])
        if set(connection.execute(said.where(dismissed.c.dismissal_id == number))) == rows:
            return int(number)
    adding = insert(dismissals).values(created_revision=state.revision).returning(dismissals.c.id)
    new: int = connection.execute(adding).scalar_one()
    connection.execute(
        insert(dismissed),
        [{"dismissal_id": new, "image_id": i, "digest": d, "side": s} for i, d, s in rows],
    )
    return new


def remove_dismissal(connection: Connection, number: int) -> bool:
    return bool(connection.execute(delete(dismissals).where(dismissals.c.id == number)).rowcount)
