"""Pictures, the distinct contents behind images, and the erasure of their blobs."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, insert, select
from sqlalchemy.exc import OperationalError

from app.errors import Unavailable
from app.store.blob_leases import lease_blobs, note_purge
from app.store.blobs import Blobs
from app.store.database import Database, State, chunks
from app.store.tables import descriptors, guesses, images, models, pictures

log = logging.getLogger(__name__)
_SHOWN = exists().where(images.c.picture_id == pictures.c.id)
_UPLOADED = _SHOWN.where(images.c.uploaded)
_DESCRIBED = exists().where(
    descriptors.c.picture_id == pictures.c.id, descriptors.c.features == bindparam("features")
)
_BY_DIGEST = select(pictures.c.digest, pictures.c.id, _DESCRIBED).where(
    pictures.c.digest.in_(bindparam("digests"))
)


class PictureFacts(NamedTuple):
    media_type: str
    size: int
    width: int
    height: int
    fingerprint: int


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def find_pictures(connection: Connection, digests: Iterable[str], features: str) -> dict[str, int]:
    """By digest, the ids of the stored pictures that `features` describe."""
    return {d: i for d, i, described in _look_up(connection, digests, features) if described}


def insert_pictures(connection: Connection, facts: Mapping[str, PictureFacts]) -> dict[str, int]:
    """Add those of the pictures that are not stored yet, and give the ids of all, by digest."""
    ids = {digest: picture_id for digest, picture_id, _ in _look_up(connection, facts, "")}
    if rows := [{"digest": d, **each._asdict()} for d, each in facts.items() if d not in ids]:
        adding = insert(pictures).returning(pictures.c.digest, pictures.c.id)
        ids |= dict(connection.execute(adding, rows).all())
    return ids


def insert_descriptors(connection: Connection, features: str, vectors: Mapping[str, bytes]) -> None:
    """Add packed vectors by digest, except for pictures that are gone or described already."""
    ids = {d: i for d, i, described in _look_up(connection, vectors, features) if not described}
    shared = {"features": features}
    if rows := [{"picture_id": ids[d], "vector": vectors[d]} | shared for d in vectors if d in ids]:
        connection.execute(insert(descriptors), rows)


def drop_pictures(connection: Connection, state: State, ids: Iterable[int | None]) -> list[str]:
    """Within a write, drop those of the pictures that no image shows any more.

    Gives the digests for `erase_blobs`. That comes after the commit, so that a crash in between
    leaves an unused file and never a picture without its file.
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
        note_purge(connection, state)
    return digests


def erase_blobs(database: Database, blobs: Blobs, digests: Sequence[str]) -> None:
    """Delete the files that no image needs. The change that freed them stands if this fails."""
    query = select(pictures.c.digest, _UPLOADED)
    for chunk in chunks(digests, 200):
        try:
            with lease_blobs(database, chunk, erasing=True):
                with database.read() as connection:
                    rows = connection.execute(query.where(pictures.c.digest.in_(chunk)))
                    uploaded = dict(rows.all())
                for digest in chunk:
                    if not uploaded.get(digest):
                        blobs.delete("originals", digest)
                    if digest not in uploaded:
                        blobs.delete("thumbnails", digest)
        except (OSError, OperationalError, Unavailable) as error:
            log.warning("Files of deleted images may be left over: %s", error)


def _look_up(
    connection: Connection, digests: Iterable[str], features: str
) -> Iterator[tuple[str, int, bool]]:
    for chunk in chunks(list(digests)):
        yield from connection.execute(_BY_DIGEST, {"digests": chunk, "features": features})
