"""Where an image's file lies: whether it is still there, and whether it may be deleted."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from app.collection import Collection
from app.errors import Conflict
from app.images.duplicates.sidecars import sidecars_of
from app.images.files import open_original
from app.store.duplicates import ImageFile
from app.store.listings import Source
from app.store.scans import stamp_of

# A program's catalogue counts on every file inside its library.
LIBRARY = re.compile(
    rb"\.(photos?library|migratedphotolibrary|aplibrary|lrlibrary|lrdata|lrcat-data|cocatalog)/",
    re.IGNORECASE,
)
COPY_IN_NAME = re.compile(r"\b(cop(y|ie|ia)|kopie|backups?)\b|[ _]copy|\(\d+\)", re.IGNORECASE)


class DistinctFile(NamedTuple):
    image: ImageFile
    protected: bool  # something else needs the file where it is

    @property
    def preference(self) -> tuple[object, ...]:
        """Of files with the same picture, the one with the lowest is kept."""
        name, path = self.image.name, self.image.path
        copied = len(COPY_IN_NAME.findall(name))
        # An upload is outside the owner's archive, and a link is only as lasting as its target.
        elsewhere = not path or os.path.islink(path)
        needed = not self.protected, not sidecars_of(self.image)
        return *needed, elsewhere, copied, len(name.rpartition("/")[2]), self.image.id


def source_of(image: ImageFile) -> Source:
    return Source(image.name, image.path, image.digest, image.media_type, image.size)


def is_intact(collection: Collection, image: ImageFile) -> bool:
    """Reads the whole file."""
    try:
        open_original(collection, source_of(image)).close()
    except Conflict:
        return False
    return True


def stat_if_unchanged(collection: Collection, image: ImageFile) -> os.stat_result | None:
    """A scanned file's, or None if it is away or holds something else now."""
    try:
        status = os.stat(image.path or b"")
        # The stamp also changes with a restore, or a change of owner.
        return status if stamp_of(status) == image.stamp or is_intact(collection, image) else None
    except OSError:
        return None


def distinct_files(
    collection: Collection, images: Iterable[ImageFile]
) -> tuple[list[DistinctFile], int]:
    """Each file once, whatever links lead to it, and the number of images whose file is away."""
    files: dict[object, list[ImageFile]] = {}
    devices: dict[tuple[int, int], tuple[int, int]] = {}
    away = 0
    for image in images:
        if image.path is None:
            files[image.id] = [image]
        elif status := stat_if_unchanged(collection, image):
            # A share that is mounted twice numbers its files anew, but gives the same times.
            alike = image.picture_id, status.st_ctime_ns
            device, inode = devices.setdefault(alike, (status.st_dev, status.st_ino))
            inode = status.st_ino if status.st_dev == device else inode
            files.setdefault((*alike, inode), []).append(image)
        else:
            away += 1
    return [_preferred_name(names) for names in files.values()], away


def _preferred_name(names: list[ImageFile]) -> DistinctFile:
    real = {image: os.path.realpath(image.path) for image in names if image.path}
    targets = [image for image in names if real.get(image) == image.path]
    linked_to = 0 < len(targets) < len(names)
    protected = linked_to or any(LIBRARY.search(each) for each in real.values())
    return min(
        (DistinctFile(image, protected) for image in targets or names), key=lambda p: p.preference
    )
