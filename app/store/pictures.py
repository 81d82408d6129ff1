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
    rows = connection.execute(query.where(pictures.c.digest.in_(digests)))
    return {digest: (picture_id, ready) for digest, picture_id, ready in rows}


def purge_pictures(database: Database, blobs: Blobs, picture_ids: Iterable[int | None]) -> None:
    """Remove every trace of those of the pictures that no image shows any more.

    Rows go first, and blobs under a second lock, so that a crash in between leaves a stray file
    and never a picture without its file.
    """
    for ids in chunks(sorted({each for each in picture_ids if each}), 500):
        with _purging(database) as connection:
            unused = ~exists().where(images.c.picture_id == pictures.c.id)
            removal = delete(pictures).where(pictures.c.id.in_(ids), unused)
            gone = dict(
                connection.execute(removal.returning(pictures.c.id, pictures.c.digest)).all()
            )
            # Naming the models lets the primary key find the rows.
            any_model = guesses.c.model_id.in_(select(models.c.id))
            connection.execute(delete(guesses).where(any_model, guesses.c.picture_id.in_(gone)))
        if not gone:
            continue
        with _purging(database) as connection:
            back = select(pictures.c.digest).where(pictures.c.digest.in_(gone.values()))
            for digest in set(gone.values()) - set(connection.scalars(back)):
                blobs.delete("originals", digest)
                blobs.delete("thumbnails", digest)


@contextmanager
def _purging(database: Database) -> Iterator[Connection]:
    """A write that makes each intake under way check its work again."""
    with database.write() as (connection, state):
        connection.execute(update(collection).values(purged_revision=state.revision))
        yield connection
