"""Pictures, the distinct contents behind images, and the erasure of their blobs."""

import hashlib
import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, insert, select
from sqlalchemy.exc import OperationalError

from app.errors import Unavailable
from app.store.blob_leases import lease_blobs, note_purge
from app.store.blobs import KINDS, Blobs, Kind
from app.store.database import Database, State, chunks
from app.store.loose_blobs import clear_loose, due_blobs, insert_loose
from app.store.tables import (
    Presence,
    descriptors,
    images,
    models,
    pictures,
    posteriors,
    predictions,
)
from app.store.words import embedded

log = logging.getLogger(__name__)
_SHOWN = exists().where(images.c.picture_id == pictures.c.id)
_UPLOADED = _SHOWN.where(images.c.uploaded)
_KEPT = _SHOWN.where(images.c.presence != Presence.DELETED)
# A file that is away keeps its thumbnail. One that a person took out does not.
_WANTED = _SHOWN.where(images.c.presence.in_([Presence.PRESENT, Presence.MISSING]))
_NEEDS = select(pictures.c.digest, _UPLOADED).where(_WANTED).order_by(pictures.c.id)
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
    leaves an unused file, for the sweep, and never a picture without its file.
    """
    digests: list[str] = []
    for chunk in chunks(sorted({each for each in ids if each})):
        these = pictures.c.id.in_(chunk)
        digests += connection.scalars(select(pictures.c.digest).where(these, ~_UPLOADED))
        removal = delete(pictures).where(these, ~_SHOWN).returning(pictures.c.id)
        gone = connection.scalars(removal).all()
        # Naming the models lets the primary key find the rows.
        for table in (posteriors, predictions):
            any_model = table.c.model_id.in_(select(models.c.id))
            connection.execute(delete(table).where(any_model, table.c.picture_id.in_(gone)))
        # A deleted file is known again without its captions and places.
        deleted = select(pictures.c.id).where(these, ~_KEPT)
        connection.execute(delete(embedded).where(embedded.c.picture_id.in_(deleted)))
        note_purge(connection, state)
    insert_loose(connection, "originals", digests, grace=0)
    return digests


def needed_blobs(
    connection: Connection, among: Sequence[str] | None = None
) -> dict[Kind, set[str]]:
    """The digests that must be stored, of all or of some."""
    query = _NEEDS if among is None else _NEEDS.where(pictures.c.digest.in_(among))
    rows = connection.execute(query).all()
    return {"originals": {d for d, kept in rows if kept}, "thumbnails": {d for d, _ in rows}}


def erase_blobs(database: Database, blobs: Blobs, digests: Sequence[str]) -> None:
    """Delete the files that no image needs. If this fails, the sweep tries again."""
    try:
        erase_unneeded(database, blobs, digests)
    except (OSError, OperationalError, Unavailable) as error:
        log.warning("The files of deleted images will be erased later: %s", error)


def erase_unneeded(database: Database, blobs: Blobs, digests: Sequence[str]) -> None:
    for chunk in chunks(digests, 200):
        started = time.time()
        with lease_blobs(database, chunk, erasing=True) as on_release:
            with database.read() as connection:
                needed = needed_blobs(connection, chunk)
            for kind in KINDS:
                for digest in set(chunk) - needed[kind]:
                    blobs.delete(kind, digest)
            on_release.append(partial(clear_loose, digests=chunk, due_by=started))


def sweep_blobs(database: Database, blobs: Blobs) -> None:
    """Erase what a crash, or a store that was away, has left behind."""
    now = time.time()
    with database.read() as connection:
        due = due_blobs(connection, now)
    for chunk in chunks(due, 5_000):
        digests = [digest for _, digest in chunk]
        with database.read() as connection:
            needed = needed_blobs(connection, digests)
        # Nearly all were committed, and a lease on those would make each writer store again.
        erase_unneeded(database, blobs, [d for kind, d in chunk if d not in needed[kind]])
        with database.write(revise=False) as (connection, _):
            clear_loose(connection, digests, now)


def _look_up(
    connection: Connection, digests: Iterable[str], features: str
) -> Iterator[tuple[str, int, bool]]:
    for chunk in chunks(list(digests)):
        yield from connection.execute(_BY_DIGEST, {"digests": chunk, "features": features})
