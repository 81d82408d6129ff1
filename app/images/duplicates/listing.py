"""The stored groups, as far as they still hold."""

from dataclasses import dataclass

from app.collection import Collection
from app.images.duplicates.places import DistinctFile, distinct_files, is_intact
from app.images.duplicates.sidecars import orphans_sidecar, sidecars_of
from app.images.queries import ImageDetail, read_details
from app.store.database import Connection, read_state
from app.store.duplicates import Member, is_stale, read_groups, read_image_files

SHOWN_PER_GROUP = 100
REASONS = {
    "incomplete": "was cut short",
    "enlarged": "was enlarged, which adds no detail",
    "smaller": "is smaller",
    "resaved": "was saved again, and has no more detail",
}


@dataclass
class Duplicate(ImageDetail):
    keep: bool | None  # no advice is given on edited versions
    differences: list[str]  # from the first
    erases_upload: bool  # deleting a scanned image leaves its file on the disk
    protected: bool


@dataclass
class Group:
    exact: bool  # all are the same file, byte for byte
    size: int
    reason: str | None  # why the first is kept
    images: list[Duplicate]


@dataclass
class GroupPage:
    items: list[Group]
    total: int
    stale: bool  # finding the groups again may give others
    unchecked: int  # images left out of this page, because their files are away or changed


def list_duplicates(
    collection: Collection, limit: int | None = None, offset: int = 0, edited: bool = False
) -> GroupPage:
    with collection.database.read() as connection:
        groups, total = read_groups(connection, edited, limit, offset)
        page = GroupPage([], total, is_stale(connection, read_state(connection)), 0)
        for members in groups:
            shown = members[: limit and SHOWN_PER_GROUP]
            files, away = _checked(collection, connection, shown, edited)
            page.unchecked += away
            if len(files) < 2:
                page.total -= 1
                continue
            images = _described(collection, connection, shown, files, edited)
            exact = len({member.picture_id for member in members}) == 1
            size = len(members) - len(shown) + len(images)
            reason = None if edited else _reason(images, files)
            page.items.append(Group(exact, size, reason, images))
    return page


def _checked(
    collection: Collection, connection: Connection, members: list[Member], edited: bool
) -> tuple[list[DistinctFile], int]:
    """Files change without a scan, so each is looked at again. Also gives how many are away."""
    ids = [member.image_id for member in members]
    distinct, away = distinct_files(collection, read_image_files(connection, ids).values())
    there = {(each.image.id, each.image.picture_id): each for each in distinct}
    members = [member for member in members if member[:2] in there]
    if not members or members[0].differences:  # the one that they were compared with is away
        return [], away
    kept, *others = (there[member[:2]] for member in members)
    if edited:
        return [kept, *others], away
    others = [it for it in others if not (it.protected or orphans_sidecar(it.image, kept.image))]
    # Owners delete scanned files themselves, without the check that resolving makes.
    only_uploaded = not kept.image.path and any(each.image.path for each in others)
    if only_uploaded and not is_intact(collection, kept.image):
        return [], away + 1
    return [kept, *others], away


def _described(
    collection: Collection,
    connection: Connection,
    members: list[Member],
    files: list[DistinctFile],
    edited: bool,
) -> list[Duplicate]:
    details = read_details(collection, connection, [each.image.id for each in files])
    differences = {member.image_id: list(member.differences or ["identical"]) for member in members}
    return [
        Duplicate(
            **vars(details[image.id]),
            keep=None if edited else not position,
            differences=differences[image.id] if position else [],
            erases_upload=image.path is None,
            protected=protected,
        )
        for position, (image, protected) in enumerate(files)
    ]


def _reason(images: list[Duplicate], files: list[DistinctFile]) -> str:
    found = {word for image in images for word in image.differences}
    if lacks := [reason for word, reason in REASONS.items() if word in found]:
        return f"It has the most detail. {' '.join(f'A copy {each}.' for each in lacks)}"
    if images[0].protected:
        return "The files are identical, and a photo library or a link needs this one."
    if sidecars_of(files[0].image) and not all(sidecars_of(each.image) for each in files):
        return "The files are identical, and this one has a sidecar."
    if files[0].image.path and any(image.erases_upload for image in images):
        return "The files are identical, and this one is in your own folders."
    return "The files are identical, and this one has the plainest name, or came first."
