"""What a person does with a group: keep one and delete others, or say that they differ."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from app.collection import Collection
from app.errors import Conflict, Invalid, NotFound
from app.images.duplicates.places import LIBRARY, distinct_files, source_of, stat_if_unchanged
from app.images.edit import delete_within, require_images
from app.images.files import open_original
from app.images.queries import ImageDetail, get_image
from app.store.database import Connection, State
from app.store.dismissals import add_dismissal, remove_dismissal
from app.store.duplicates import ImageFile, groups_of, mark_stale, read_image_files
from app.store.images import AnyRow, update_images
from app.store.labels import merge_decisions
from app.store.metadata import check_metadata, index_metadata
from app.store.pictures import erase_blobs

MERGED_KEYS = "merged_keys"


@dataclass
class Resolution:
    deleted: int
    kept: ImageDetail


def resolve_group(collection: Collection, keep: int, delete: Sequence[int]) -> Resolution:
    """Merge all that is known of the copies into one and delete them, or change nothing."""
    if keep in delete:
        raise Invalid(f"Image {keep} is both kept and deleted.")
    with collection.database.read() as connection:
        seen = read_image_files(connection, [keep, *delete])
    _check_files(collection, _kept(seen, keep), [seen[each] for each in seen if each != keep])
    with collection.database.write() as (connection, state):
        now = read_image_files(connection, [keep, *delete])
        kept = _kept(now, keep)
        # Those that have gone meanwhile were deleted by a second click or tab.
        others = [each for each in dict.fromkeys(delete) if each in now]
        if not now.items() <= seen.items():
            raise Conflict("One of the images has just changed. Nothing was deleted.")
        groups = ({member.image_id for member in each} for each in groups_of(connection, keep))
        if others and not any(group.issuperset(others) for group in groups):
            raise Conflict(
                f"These images are not in a group with {kept.name}. Nothing was deleted."
            )
        rows = {row.id: row for row in require_images(connection, now)}
        merge_decisions(connection, state, keep, others)
        copies = [rows[each] for each in others]
        freed = delete_within(connection, state, copies, as_copies=True)
        _inherit(connection, state, rows[keep], copies)
    erase_blobs(collection.database, collection.blobs, freed)
    return Resolution(len(others), get_image(collection, keep))


def dismiss(collection: Collection, ids: Sequence[int], others: Sequence[int] = ()) -> int:
    """Note that none of `ids` is a duplicate of another of them, or of one of `others`."""
    sides = dict.fromkeys(others, 0) | {each: side for side, each in enumerate(sorted({*ids}), 1)}
    if len(set(sides.values())) < 2:
        raise Invalid("Name at least two images that are no duplicates of each other.")
    with collection.database.write(revise=False) as (connection, state):
        require_images(connection, sides)
        images = read_image_files(connection, list(sides))
        if others:  # which may still be a group without these
            mark_stale(connection)
        return add_dismissal(connection, state, {(i, images[i].digest, sides[i]) for i in sides})


def undo_dismissal(collection: Collection, number: int) -> None:
    with collection.database.write(revise=False) as (connection, _):
        if not remove_dismissal(connection, number):
            raise NotFound(f"There is no dismissal with the id {number}.")
        mark_stale(connection)


def _kept(images: dict[int, ImageFile], keep: int) -> ImageFile:
    if keep not in images:
        raise Conflict(f"Image {keep}, the copy to keep, is gone. Nothing was deleted.")
    return images[keep]


def _check_files(collection: Collection, kept: ImageFile, others: list[ImageFile]) -> None:
    """Outside the lock, as it reads the whole of the kept file."""
    try:
        open_original(collection, source_of(kept)).close()
    except Conflict as error:
        raise Conflict(f"{error} It is the copy to keep, so nothing was deleted.") from error
    # A copy that its owner has already deleted from the disk still hands on its labels.
    there = [each for each in others if each.path and os.path.exists(each.path)]
    for image in there:
        if not stat_if_unchanged(collection, image):
            raise Conflict(
                f"The file of {image.name} has changed: scan again. Nothing was deleted."
            )
        if LIBRARY.search(os.path.realpath(image.path or b"")):
            raise Conflict(f"{image.name} is inside a photo library. Nothing was deleted.")
        if len(distinct_files(collection, [kept, image])[0]) < 2:
            raise Conflict(f"{image.name} and {kept.name} are one file. Nothing was deleted.")


def _inherit(connection: Connection, state: State, kept: AnyRow, copies: list[AnyRow]) -> None:
    """An upload without a key takes one over. Other keys are noted in the metadata."""
    keys = [row.key for row in copies if row.key]
    changes: dict[str, Any] = (
        {"key": keys.pop(0)} if keys and kept.uploaded and not kept.key else {}
    )
    metadata = kept.metadata or {}
    for more in [*(row.metadata or {} for row in copies), {MERGED_KEYS: keys} if keys else {}]:
        metadata = _united(metadata, more)
    if metadata != (kept.metadata or {}):
        changes["metadata"] = check_metadata(metadata)
        index_metadata(connection, {kept.id: metadata})
    if changes:
        update_images(connection, state, {kept.id: changes})


def _united(first: Any, second: Any) -> Any:
    """Objects merge, and values that disagree become a list, which filters search."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {name: _united(first.get(name), value) for name, value in second.items()}
    if first is None or second is None:
        return second if first is None else first
    mine, theirs = (each if isinstance(each, list) else [each] for each in (first, second))
    new = [each for each in theirs if each not in mine]
    return mine + new if new else first
