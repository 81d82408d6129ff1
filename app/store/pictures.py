"""Pictures: the distinct contents behind images."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, and_, delete, exists, select, update

from app.store.blobs import Blobs
from app.store.database import Database, chunks
from app.store.tables import collection, descriptors, guesses, images, models, pictures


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


def purge_pictures(database: Database, blobs: Blobs, picture_ids: Iterable[int | None]) -> None:
    """Remove what no image needs any more of these pictures: the uploaded file, or every trace.

    Rows go first, and blobs under a second lock, so that a crash in between leaves a stray file
    and never a picture without its file.
    """
    shown = exists().where(images.c.picture_id == pictures.c.id)
    uploaded = shown.where(images.c.uploaded)
    for ids in chunks(sorted({each for each in picture_ids if each}), 500):
        these = pictures.c.id.in_(ids)
        with _purging(database) as connection:
            digests = connection.scalars(select(pictures.c.digest).where(these, ~uploaded)).all()
            gone = connection.scalars(
                delete(pictures).where(these, ~shown).returning(pictures.c.id)
            ).all()
            # Naming the models lets the primary key find the rows.
            any_model = guesses.c.model_id.in_(select(models.c.id))
            connection.execute(delete(guesses).where(any_model, guesses.c.picture_id.in_(gone)))
        if not digests:
            continue
        with _purging(database) as connection:
            query = select(pictures.c.digest, uploaded).where(pictures.c.digest.in_(digests))
            needs_file = dict(connection.execute(query).all())
            for digest in digests:
                if not needs_file.get(digest):
                    blobs.delete("originals", digest)
                if digest not in needs_file:
                    blobs.delete("thumbnails", digest)


@contextmanager
def _purging(database: Database) -> Iterator[Connection]:
    """A write that makes each intake under way check its work again."""
    with database.write() as (connection, state):
        connection.execute(update(collection).values(purged_revision=state.revision))
        yield connection
