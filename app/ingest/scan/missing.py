"""Taking out of the results the images whose files have gone."""

from typing import Any

from app.collection import Collection
from app.errors import Conflict
from app.ingest.scan.diff import Diff, Outcome, has_file
from app.ingest.scan.walk import innermost
from app.store.database import chunks
from app.store.images import update_images
from app.store.pictures import drop_pictures, erase_blobs
from app.store.scans import ScannedImage, images_by_id
from app.store.tables import Presence
from app.store.text import readable

NOTHING_REMOVED = "Nothing was removed: if it is gone for good, use `lookalike forget`."


def check_mounted(changes: Diff, outcome: Outcome) -> dict[bytes, str]:
    """Refuse a folder that has lost every picture at once. Gives the absent drives inside it."""
    listing = changes.listing
    mounts = {mount for i, mount in changes.unmounted.items() if i not in outcome.matched}
    lost = mounts or any(i.path not in listing.stamps for i in _missing(changes, outcome).values())
    if listing.top in listing.unseen or (
        lost and not changes.unchanged + changes.left_out + outcome.counts.total()
    ):
        cause = listing.problems.get(listing.top, "holds none of its pictures")
        raise Conflict(f"{readable(listing.top)} {cause}. {NOTHING_REMOVED}")
    return dict.fromkeys(mounts, f"the drive is not mounted, or is empty. {NOTHING_REMOVED}")


def remove_missing(collection: Collection, changes: Diff, outcome: Outcome) -> int:
    """Gives the number of images that have left the results."""
    missing, removed = _missing(changes, outcome), 0
    for ids in chunks(list(missing)):
        with collection.database.write() as (connection, state):
            now = images_by_id(connection, ids).values()
            # Another scan may have found some of them in the meantime.
            gone = [
                i for i in now if (i.path, i.stamp) == (missing[i.id].path, missing[i.id].stamp)
            ]
            columns = {image.id: without_file(image) for image in gone}
            for image in gone:
                # A broken file may be half written, and is the same image once it is whole.
                if image.path in changes.listing.stamps:
                    columns[image.id].pop("stamp", None)
            update_images(connection, state, columns)
        removed += sum(image.presence == Presence.PRESENT for image in gone)
    return removed


def remove_ignored(collection: Collection, changes: Diff) -> int:
    """Forget the images whose files are now passed over. Gives the number that were showing."""
    removed = 0
    for ids in chunks(changes.ignored):
        with collection.database.write() as (connection, state):
            now = [
                i for i in images_by_id(connection, ids).values() if i.presence != Presence.DELETED
            ]
            now = [i for i in now if innermost(i.path, changes.listing.ignored)]
            update_images(connection, state, {i.id: {"presence": Presence.FORGOTTEN} for i in now})
            freed = drop_pictures(connection, state, [image.picture_id for image in now])
        erase_blobs(collection.database, collection.blobs, freed)
        removed += sum(image.presence == Presence.PRESENT for image in now)
    return removed


def without_file(image: ScannedImage) -> dict[str, Any]:
    """The columns that change when an image's file is gone. One that was left out stays out."""
    return {"stamp": None} if image.presence else {"stamp": None, "presence": Presence.MISSING}


def _missing(changes: Diff, outcome: Outcome) -> dict[int, ScannedImage]:
    left = (image for i, image in changes.unmatched.items() if i not in outcome.matched)
    return {image.id: image for image in left if has_file(image)}
