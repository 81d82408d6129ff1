"""Finding the stored pictures that lack something which is computed from their files."""

from sqlalchemy import ColumnElement, Connection, exists

from app.store.tables import descriptors, images, present
from app.store.vectors import Ids, select_ids

Lack = ColumnElement[bool]  # a condition on `images`


def lacks_descriptor(features: str) -> Lack:
    described = descriptors.c.picture_id == images.c.picture_id
    return ~exists().where(described, descriptors.c.features == features)


def images_lacking(connection: Connection, lack: Lack, since: int = 0) -> Ids:
    """Of the present images, or of those whose picture came after the revision `since`."""
    return select_ids(connection, images.c.content_revision > since, present.is_(True), lack)
