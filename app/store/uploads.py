"""The stored images that an upload may be sending again."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from app.store.metadata import Metadata
from app.store.tables import images

Identity = str | int  # the caller's key or, without one, the picture's id


class UploadedImage(NamedTuple):
    id: int
    picture_id: int
    name: str
    metadata: Metadata | None


_UPLOADS = select(images.c.key, *images.c[UploadedImage._fields])
_BY_KEY = _UPLOADS.where(images.c.key.in_(bindparam("wanted")))
_BY_PICTURE = _UPLOADS.where(
    images.c.picture_id.in_(bindparam("wanted")), images.c.uploaded, images.c.key.is_(None)
)


def find_uploads(
    connection: Connection, identities: Collection[Identity]
) -> dict[Identity, UploadedImage]:
    return {
        row.key or row.picture_id: UploadedImage(*row[1:])
        for kind, query in ((str, _BY_KEY), (int, _BY_PICTURE))
        if (wanted := [each for each in identities if isinstance(each, kind)])
        for row in connection.execute(query, {"wanted": wanted})
    }
