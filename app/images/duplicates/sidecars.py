"""Files that belong to a picture by their name: XMP, edits, notes, and a Live Photo's video."""

import os
from functools import lru_cache

from app.images.files import digest_of_file
from app.store.duplicates import ImageFile
from features.image.formats import skipped_kind

KINDS = ("sidecar", "video", "audio", "document")
MAX_READ = 1 << 20  # larger ones are videos, which their size tells apart


def sidecars_of(image: ImageFile) -> list[bytes]:
    """The paths of `IMG_1.xmp`, `IMG_1.jpg.json` and the like, as the disk is now."""
    if image.path is None:
        return []
    folder, name = os.path.split(image.path)
    try:
        found = _by_stem(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return []
    stems = {name.lower(), os.path.splitext(name)[0].lower()}
    return [os.path.join(folder, each) for stem in stems for each in found.get(stem, ())]


def orphans_sidecar(copy: ImageFile, kept: ImageFile) -> bool:
    """Whether the copy has a sidecar that the kept file does not have too."""
    own = set(map(_content, sidecars_of(copy)))
    return bool(own and own.difference(map(_content, sidecars_of(kept))))


@lru_cache(maxsize=1024)
def _by_stem(folder: bytes, modified: int) -> dict[bytes, list[bytes]]:
    found: dict[bytes, list[bytes]] = {}
    for name in os.listdir(folder):
        if skipped_kind(name, b"") in KINDS:
            stem = os.path.splitext(name)[0].lower()
            found.setdefault(stem.removesuffix(b".supplemental-metadata"), []).append(name)
    return found


def _content(path: bytes) -> object:
    try:
        if not 0 < (size := os.stat(path).st_size) <= MAX_READ:
            return size
        with open(path, "rb") as file:
            return digest_of_file(file)
    except OSError:
        return path
