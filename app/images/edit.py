"""A person's changes to images: labels, metadata and deletion."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from app.collection import Collection
from app.images.queries import no_image
from app.store.database import Connection
from app.store.images import ERASED, AnyRow, present_rows, update_images
from app.store.labels import set_labels
from app.store.metadata import check_metadata, index_metadata, merged
from app.store.pictures import drop_pictures, erase_blobs
from app.store.tables import Presence
from app.store.text import clean_labels


def patch_image(collection: Collection, image_id: int, patch: Mapping[str, Any]) -> None:
    """Set "label", and merge "metadata", where `patch` has them; None clears either."""
    with collection.database.write() as (connection, state):
        [row] = require_images(connection, [image_id])
        changes: dict[str, Any] = {}
        if "label" in patch:
            set_labels(connection, state, {image_id: clean_labels([patch["label"]])})
        if "metadata" in patch:
            given = patch["metadata"]
            changes["metadata"] = None
            if given is not None:
                changes["metadata"] = check_metadata(merged(row.metadata, check_metadata(given)))
            index_metadata(connection, {image_id: changes["metadata"]})
            update_images(connection, state, {image_id: changes})


def delete_images(collection: Collection, ids: Sequence[int]) -> int:
    """Delete images, all or none. A scanned file stays on its disk, and out of later scans."""
    gone = {"presence": Presence.DELETED, "key": None, "metadata": None}
    # A scanned file's row keeps its picture, by which the file is known if it moves.
    erased = {**gone, **ERASED}
    with collection.database.write() as (connection, state):
        rows = require_images(connection, ids)
        update_images(connection, state, {r.id: erased if r.uploaded else gone for r in rows})
        set_labels(connection, state, {row.id: [] for row in rows})
        index_metadata(connection, {row.id: None for row in rows if row.metadata})
        freed = drop_pictures(connection, state, [r.picture_id for r in rows if r.uploaded])
    erase_blobs(collection.database, collection.blobs, freed)
    return len(rows)


def require_images(connection: Connection, ids: Iterable[int]) -> list[AnyRow]:
    rows = present_rows(connection, "id", wanted := set(ids))
    if unknown := wanted - set(rows):
        raise no_image(min(unknown))
    return list(rows.values())
