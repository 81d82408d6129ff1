"""How a folder differs from what is stored, as far as that shows without opening a file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from app.ingest.scan.walk import Listing, innermost
from app.store.scans import Reject, ScannedImage
from app.store.tables import Presence


@dataclass(frozen=True)
class Diff:
    listing: Listing
    unchanged: int
    left_out: int  # unchanged files of deleted images
    new: list[bytes]
    modified: dict[bytes, int]  # files to read again, and their images
    unmatched: dict[int, ScannedImage]  # images whose file is gone or modified
    unmounted: dict[int, bytes]  # images, and where their drive was
    ignored: list[int]  # images whose file is now passed over
    rejected: dict[bytes, Reject]  # files that gave no picture before, and have not changed
    outdated_rejects: list[bytes]


@dataclass(frozen=True)
class Outcome:
    """What came of reading a diff's new and modified files."""

    counts: Counter[str] = field(default_factory=Counter)
    matched: set[int] = field(default_factory=set)  # images that have a file, or may have
    rejected: dict[bytes, Reject] = field(default_factory=dict)


def diff(
    listing: Listing, stored: Iterable[ScannedImage], rejects: Iterable[Reject], decoder: str
) -> Diff:
    new, mounted = dict(listing.stamps), {listing.top_mount, *listing.mounts.values()}
    modified, unmatched, unmounted, ignored, left_out = {}, {}, {}, [], 0
    for image in stored:
        image_id, path, stamp, mount, presence, _ = image
        if found := new.pop(path, None):
            same = found == stamp and mount == listing.mounts.get(path, listing.top_mount)
            if not same or (presence and comes_back(presence, path, listing.top)):
                modified[path], unmatched[image_id] = image_id, image
            elif presence:
                left_out += 1
        elif listing.ignored and innermost(path, listing.ignored):
            if presence in (Presence.PRESENT, Presence.MISSING):
                ignored.append(image_id)
        elif has_file(image) and not listing.hides(path):
            if mount in mounted:
                unmatched[image_id] = image
            else:
                unmounted[image_id] = mount
    unchanged = len(listing.stamps) - len(new) - len(modified) - left_out
    rejected, outdated = {}, []
    for each in rejects:
        if (each.stamp, each.decoder) == (listing.stamps.get(each.path), decoder):
            rejected[each.path] = each
            new.pop(each.path, None)
            modified.pop(each.path, None)
        else:
            outdated.append(each.path)
    return Diff(
        listing,
        unchanged,
        left_out,
        sorted(new),
        modified,
        unmatched,
        unmounted,
        ignored,
        rejected,
        outdated,
    )


def comes_back(presence: int, path: bytes, target: bytes) -> bool:
    """Whether finding its file brings an image back. A deleted one's must be added by name."""
    return path == target if presence == Presence.DELETED else presence != Presence.PRESENT


def has_file(image: ScannedImage) -> bool:
    """Whether the last scan saw the image's file, and scans still look for it there."""
    return image.presence == Presence.PRESENT or (
        image.presence == Presence.DELETED and image.stamp is not None
    )
