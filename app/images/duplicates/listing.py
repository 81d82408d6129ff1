"""The stored groups, as far as they still hold."""

from dataclasses import dataclass

from app.collection import Collection
from app.images.duplicates.places import place
from app.images.queries import ImageDetail, read_details
from app.store.database import Connection, read_state
from app.store.duplicates import Member, is_stale, read_groups, read_holdings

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
            images, away = _checked(collection, connection, shown, edited)
            page.unchecked += away
            if len(images) < 2:
                page.total -= 1
                continue
            exact = len({member.picture_id for member in members}) == 1
            size = len(members) - len(shown) + len(images)
            page.items.append(Group(exact, size, None if edited else _reason(images), images))
    return page


def _checked(
    collection: Collection, connection: Connection, members: list[Member], edited: bool
) -> tuple[list[Duplicate], int]:
    """Files change without a scan, so each is looked at again. Also gives how many are away."""
    ids = [member.image_id for member in members]
    placed, away = place(collection, read_holdings(connection, ids).values())
    files = {(each.image.id, each.image.picture_id): each for each in placed}
    details = read_details(collection, connection, ids)
    images: list[Duplicate] = []
    for image_id, picture_id, differences in members:
        if not (file := files.get((image_id, picture_id))) or image_id not in details:
            continue
        if differences and not images:  # the one that they were compared with is away
            break
        if not (images and file.protected and not edited):
            images.append(
                Duplicate(
                    **vars(details[image_id]),
                    keep=None if edited else not images,
                    differences=list(differences or ["identical"]) if images else [],
                    erases_upload=file.image.path is None,
                    protected=file.protected,
                )
            )
    return images, away


def _reason(images: list[Duplicate]) -> str:
    found = {word for image in images for word in image.differences}
    if lacks := [reason for word, reason in REASONS.items() if word in found]:
        return f"It has the most detail. {' '.join(f'A copy {each}.' for each in lacks)}"
    if images[0].protected:
        return "The files are identical, and a photo library or a link needs this one."
    return "The files are identical, and this one has the plainest name, or came first."
