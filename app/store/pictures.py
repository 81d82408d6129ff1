"""Pictures: the distinct contents behind images."""

import hashlib
import logging
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, and_, delete, exists, select, update
from sqlalchemy.exc import OperationalError

from app.errors import Unavailable
from app.store.blobs import Blobs
from app.store.database import Database, State, chunks
from app.store.tables import collection, descriptors, guesses, images, models, pictures

log = logging.getLogger(__name__)
_SHOWN = exists().where(images.c.picture_id == pictures.c.id)
_UPLOADED = _SHOWN.where(images.c.uploaded)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def find_pictures(
    connection: Connection, digests: Iterable[str], features: str
) -> dict[str, tuple[int, bool]]:
    """The id of each stored picture, and whether `features` describe it already."""
    described = and_(descriptors.c.picture_id == pictures.c.id, descriptors.c.features == features)
    query = select(pictures.c.digest, pictures.c.id, exists().where(described))
    return {
        digest: (picture_id, ready)
        for chunk in chunks(list(digests))
        for digest, picture_id, ready in connection.execute(
            query.where(pictures.c.digest.in_(chunk))
        )
    }


def drop_pictures(connection: Connection, state: State, ids: Iterable[int | None]) -> list[str]:
    """Within a write, drop those of the pictures that no image shows any more.

    Gives the digests for `erase_blobs`. That comes after the commit, so that a crash in between
    leaves a stray file and never a picture without its file.
    """
    digests: list[str] = []
    for chunk in chunks(sorted({each for each in ids if each})):
        these = pictures.c.id.in_(chunk)
        digests += connection.scalars(select(pictures.c.digest).where(these, ~_UPLOADED))
        removal = delete(pictures).where(these, ~_SHOWN).returning(pictures.c.id)
        gone = connection.scalars(removal).all()
        # Naming the models lets the primary key find the rows.
        any_model = guesses.c.model_id.in_(select(models.c.id))
        connection.execute(delete(guesses).where(any_model, guesses.c.picture_id.in_(gone)))
        _warn_intakes(connection, state)
    return digests


def erase_blobs(database: Database, blobs: Blobs, digests: Sequence[str]) -> None:
    """Delete the files that no image needs. The change that freed them stands if this fails."""
    query = select(pictures.c.digest, _UPLOADED)
    for chunk in chunks(digests, 100):
        try:
            with database.write() as (connection, state):
                _warn_intakes(connection, state)
                needed = dict(connection.execute(query.where(pictures.c.digest.in_(chunk))).all())
                for digest in chunk:
                    if not needed.get(digest):
                        blobs.delete("originals", digest)
                    if digest not in needed:
                        blobs.delete("thumbnails", digest)
        except (OSError, OperationalError, Unavailable) as error:
            log.warning("Files of deleted images may be left over: %s", error)


def _warn_intakes(connection: Connection, state: State) -> None:
    """Make each intake under way check its work again."""
    connection.execute(update(collection).values(purged_revision=state.revision))
