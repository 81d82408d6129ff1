"""Replacing what was stored of a picture that an earlier release decoded wrongly."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, select, update

from app.store.database import State
from app.store.pictures import PictureFacts
from app.store.tables import descriptors, images, models, pictures, posteriors, predictions
from app.store.verdicts import verdicts


def read_facts(connection: Connection, digests: list[str]) -> dict[str, PictureFacts]:
    query = select(pictures.c.digest, *pictures.c[PictureFacts._fields])
    rows = connection.execute(query.where(pictures.c.digest.in_(digests)))
    return {digest: PictureFacts(*facts) for digest, *facts in rows}


def replace_facts(connection: Connection, state: State, facts: Mapping[int, PictureFacts]) -> None:
    """Within a write, which must then give these pictures descriptors and guesses again."""
    for picture_id, each in facts.items():
        connection.execute(update(pictures).where(pictures.c.id == picture_id), each._asdict())
    ids, own = list(facts), descriptors.c.features == state.features
    connection.execute(delete(descriptors).where(own, descriptors.c.picture_id.in_(ids)))
    affected = select(models.c.id).where(models.c.features == state.features)
    for table in (posteriors, predictions):
        these = table.c.model_id.in_(affected), table.c.picture_id.in_(ids)
        connection.execute(delete(table).where(*these))
    compared = verdicts.c.first_id.in_(ids) | verdicts.c.second_id.in_(ids)
    connection.execute(delete(verdicts).where(compared))
    stamp = {"revision": state.revision, "content_revision": state.revision}
    connection.execute(update(images).where(images.c.picture_id.in_(ids)), stamp)
