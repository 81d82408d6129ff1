"""Taking out of the results the images whose files have gone."""

from typing import Any

from app.errors import Conflict
from app.ingest.scan.diff import Survey
from app.store.database import chunks
from app.store.images import ERASED, AnyRow, rows_by, update_images
from app.store.pictures import drop_pictures, erase_blobs
from app.store.tables import Presence, images
from app.store.text import readable

NOTHING_REMOVED = "Nothing was removed: if it is gone for good, use `lookalike forget`."


def departure(row: AnyRow) -> dict[str, Any]:
    """What changes when an image's file is gone. Only a deleted one is not waited for."""
    if row.presence == Presence.DELETED:
        return {**ERASED, "path": None}
    return {"presence": Presence.MISSING, "stamp": None}


def remove_adrift(survey: Survey) -> None:
    collection, files = survey.collection, survey.listing.files
    adrift = {i: row for i, row in survey.adrift.items() if row.presence != Presence.MISSING}
    _refuse_if_unmounted(survey, lost=any(row.path not in files for row in adrift.values()))
    for ids in chunks(list(adrift)):
        with collection.database.write() as (connection, state):
            now = rows_by(connection, images.c.id, ids)
            # Another scan may have found some of them in the meantime.
            rows = [r for i, r in now.items() if (r.path, r.stamp) == adrift[i][:2]]
            changes = {row.id: departure(row) for row in rows}
            for row in rows:
                # A broken file may be half written, and is the same image once it is whole.
                if row.path in files:
                    changes[row.id].pop("stamp", None)
            update_images(connection, state, changes)
            deleted = [row.picture_id for row in rows if row.presence == Presence.DELETED]
            freed = drop_pictures(connection, state, deleted)
        erase_blobs(collection.database, collection.blobs, freed)
        survey.counts["removed"] += sum(row.presence == Presence.PRESENT for row in rows)


def _refuse_if_unmounted(survey: Survey, *, lost: bool) -> None:
    """An unmounted drive looks like a folder that has lost every picture at once."""
    found = survey.counts.total() - survey.counts["skipped"]
    if survey.target in survey.listing.unseen or ((lost or survey.unmounted) and not found):
        cause = survey.listing.problems.get(survey.target, "holds none of its pictures")
        raise Conflict(f"{readable(survey.target)} {cause}. {NOTHING_REMOVED}")
    for mount in set(survey.unmounted.values()):
        survey.refuse(mount, f"the drive is not mounted, or is empty. {NOTHING_REMOVED}")
