"""A person's changes to images: labels, metadata and deletion."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from app.collection import Collection
from app.errors import Invalid, NotFound
from app.images.queries import no_image
from app.store.database import chunks
from app.store.images import ERASED, update_images
from app.store.metadata import check_metadata, index_metadata, merged
from app.store.pictures import drop_pictures, erase_blobs
from app.store.tables import Presence, images, present
from app.store.text import clean_label


def patch_image(collection: Collection, image_id: int, patch: Mapping[str, Any]) -> None:
    """Set "label", and merge "metadata", where `patch` has them; None clears either."""
    with collection.database.write() as (connection, state):
        [row] = _require(connection, [image_id])
        changes: dict[str, Any] = {}
        if "label" in patch:
            changes["label"] = clean_label(patch["label"])
        if "metadata" in patch:
            given = patch["metadata"]
            changes["metadata"] = None
            if given is not None:
                changes["metadata"] = check_metadata(merged(row.metadata, check_metadata(given)))
            index_metadata(connection, {image_id: changes["metadata"]})
        update_images(connection, state, {image_id: changes})


def set_labels(collection: Collection, labels: Mapping[int, str | None]) -> int:
    """Label many images, all or none. Gives the number whose label changed."""
    cleaned = {image_id: clean_label(label) for image_id, label in labels.items()}
    with collection.database.write() as (connection, state):
        rows = _require(connection, list(cleaned))
        changes = {r.id: {"label": cleaned[r.id]} for r in rows if r.label != cleaned[r.id]}
        update_images(connection, state, changes)
    return len(changes)


def rename_label(collection: Collection, old: str, new: str) -> int:
    """Rename a class, or merge it into the class `new`. Gives the number of images affected."""
    if clean_label(new) is None or clean_label(old) is None:
        raise Invalid("A label cannot be blank.")
    with collection.database.write() as (connection, state):
        # Missing files too: they should not bring the old name back with them.
        renaming = update(images).where(images.c.label == clean_label(old))
        result = connection.execute(
            renaming.values(label=clean_label(new), revision=state.revision)
        )
        if not result.rowcount:
            raise NotFound(f"No image has the label {old!r}.")
    return result.rowcount


def delete_images(collection: Collection, ids: Sequence[int]) -> int:
    """Delete images, all or none. A scanned file stays on its disk, and out of later scans."""
    gone = {"presence": Presence.DELETED, "key": None, "label": None, "metadata": None}
    # A scanned file's row keeps its picture, by which the file is known if it moves.
    erased = {**gone, **ERASED}
    with collection.database.write() as (connection, state):
        rows = _require(connection, ids)
        update_images(connection, state, {r.id: erased if r.uploaded else gone for r in rows})
        index_metadata(connection, {row.id: None for row in rows if row.metadata})
        freed = drop_pictures(connection, state, [r.picture_id for r in rows if r.uploaded])
    erase_blobs(collection.database, collection.blobs, freed)
    return len(rows)


def _require(connection: Connection, ids: Sequence[int]) -> list[Row[Any]]:
    query = select(*images.c["id", "label", "metadata", "uploaded", "picture_id"]).where(present)
    rows = [
        row
        for chunk in chunks(sorted(set(ids)))
        for row in connection.execute(query.where(images.c.id.in_(chunk)))
    ]
    if unknown := set(ids) - {row.id for row in rows}:
        raise no_image(min(unknown))
    return rows
