"""The stored images that a file may be, after a move or an edit."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from app.store.database import chunks
from app.store.scans import ScannedImage, under
from app.store.tables import Presence, absent, descriptors, images, pictures


class Known(NamedTuple):
    """A scanned image, with what it showed."""

    image: ScannedImage
    name: str
    digest: str
    size: int
    fingerprint: int


_KNOWN = (
    select(*images.c[(*ScannedImage._fields, "name")], *pictures.c["digest", "size", "fingerprint"])
    .join_from(pictures, images)
    .where(~images.c.uploaded)
)


def known_by_digest(connection: Connection, digests: Collection[str]) -> list[Known]:
    return _known(connection, pictures.c.digest.in_(digests))


def known_by_basename(connection: Connection, basenames: Collection[str]) -> list[Known]:
    return _known(connection, images.c.basename.in_(basenames))


def known_by_id(connection: Connection, ids: Sequence[int]) -> list[Known]:
    return [each for chunk in chunks(ids) for each in _known(connection, images.c.id.in_(chunk))]


def known_under(connection: Connection, folder: bytes) -> list[Known]:
    return _known(connection, under(images.c.path, folder))


def last_missing(connection: Connection, limit: int) -> list[int]:
    query = select(images.c.id).where(absent, images.c.presence == Presence.MISSING)
    # An expression, or the planner would walk the whole index of revisions.
    return list(connection.scalars(query.order_by((images.c.revision + 0).desc()).limit(limit)))


def descriptors_of(connection: Connection, ids: Sequence[int], features: str) -> dict[int, bytes]:
    """By picture id."""
    query = select(*descriptors.c["picture_id", "vector"]).where(descriptors.c.features == features)
    return dict(connection.execute(query.where(descriptors.c.picture_id.in_(ids))).all())


def _known(connection: Connection, test: ColumnElement[bool]) -> list[Known]:
    rows = connection.execute(_KNOWN.where(test))
    return [Known(ScannedImage(*row[:-4]), *row[-4:]) for row in rows]
