"""Move detection: images whose file has left its path, and the new file that each has become."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from app.collection import Collection
from app.ingest.scan.diff import Diff
from app.ingest.scan.roots import resolved
from app.ingest.scan.walk import inside
from app.store.scans import SEPARATOR, ScannedImage, images_showing, read_roots
from app.store.tables import Presence

# Of several copies, a file becomes the one whose path ends most like its own, up to this depth.
DEEPEST = 8


class MoveSource(NamedTuple):
    image: ScannedImage
    digest: str
    name: str
    certain: bool  # if not, its drive may only be unmounted, so the file's name must agree too


def find_sources(
    collection: Collection, changes: Diff, digests: set[str]
) -> dict[str, list[MoveSource]]:
    """For each digest, the images that may have moved. Call it outside a write: drives are slow."""
    with collection.database.read() as connection:
        rows = images_showing(connection, digests)
        roots = [root.path for root in read_roots(connection)] if rows else []
    # A root that was moved may have left a link behind.
    relinked = [root for root in roots if resolved(root) != root]
    is_away = cache(_is_away)
    sources: dict[str, list[MoveSource]] = {digest: [] for digest in digests}
    for image, digest, name in rows:
        if image.presence == Presence.MISSING or image.id in changes.unmatched:
            sources[digest].append(MoveSource(image, digest, name, certain=True))
        elif image.path not in changes.listing.stamps and _has_left(image.path, relinked):
            above = [image.mount, *(root for root in roots if inside(image.path, root))]
            sources[digest].append(MoveSource(image, digest, name, not any(map(is_away, above))))
    return sources


def match_moves(files: Mapping[bytes, str], sources: Iterable[MoveSource]) -> dict[bytes, int]:
    """For each file, given with its digest, the id of the image that has moved there, if any."""
    moves: dict[bytes, int] = {}
    # Of equal claims a present image's wins, and then the oldest.
    left = sorted(sources, key=lambda each: (each.image.presence, each.image.id), reverse=True)
    for depth in range(DEEPEST, -1, -1) if left else ():
        alike = defaultdict(list)
        for image, digest, _, certain in left:
            if depth or certain:
                alike[digest, _ending(image.path or b"", depth)].append(image.id)
        for path, digest in files.items():
            if path not in moves and (ids := alike.get((digest, _ending(path, depth)))):
                moves[path] = ids.pop()
        taken = set(moves.values())
        left = [each for each in left if each.image.id not in taken]
    return moves


def _has_left(path: bytes, relinked: list[bytes]) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return any(inside(path, root) for root in relinked)


def _ending(path: bytes, depth: int) -> tuple[bytes, ...]:
    return tuple(path.rsplit(SEPARATOR, depth)[1:])


def _is_away(folder: bytes) -> bool:
    try:
        with os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return True
