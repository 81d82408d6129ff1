"""The stored images that an upload may be sending again."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from app.store.metadata import Metadata
from app.store.tables import images

Identity = str | int  # the caller's key or, without one, the picture's id


class UploadedImage(NamedTuple):
    id: int
    picture_id: int
    name: str
    metadata: Metadata | None


def find_uploads(
    connection: Connection, identities: Collection[Identity]
) -> dict[Identity, UploadedImage]:
    keyed = images.c.key.in_([each for each in identities if isinstance(each, str)])
    same = images.c.picture_id.in_([each for each in identities if isinstance(each, int)])
    query = select(images.c.key, *images.c[UploadedImage._fields])
    return {
        row.key or row.picture_id: UploadedImage(*row[1:])
        for condition in (keyed, same & images.c.uploaded & images.c.key.is_(None))
        for row in connection.execute(query.where(condition))
    }
