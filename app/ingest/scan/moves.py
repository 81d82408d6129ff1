"""Move detection: images whose file has left its path, and the new file that each has become."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from app.collection import Collection
from app.ingest.scan.diff import Diff, has_file
from app.ingest.scan.roots import list_roots, resolved
from app.ingest.scan.walk import inside, is_away
from app.store.moves import Known, known_by_digest
from app.store.scans import SEPARATOR
from app.store.tables import Presence

# Of several copies, a file becomes the one whose path ends most like its own, up to this depth.
DEEPEST = 8


class MoveSource(NamedTuple):
    known: Known
    certain: bool  # if not, its drive may only be unmounted, so the file's name must agree too


class Departures:
    """The images that may have moved. Ask outside a write: drives are slow."""

    def __init__(self, collection: Collection, changes: Diff) -> None:
        self.database, self.changes = collection.database, changes
        self.roots = [root.path for root in list_roots(collection)]
        # A root that was moved may have left a link behind.
        self.relinked = [root for root in self.roots if resolved(root) != root]
        self.is_away = cache(is_away)
        self.by_digest: dict[str, list[MoveSource]] = {}
        self.any_moved = False
        # Digests and names. A copy of a whole folder holds its deleted images' files too.
        self.deleted: set[tuple[str, str]] = set()
        self.left_out: set[str] = set()  # digests, whose thumbnails may have been erased

    def look_up(self, digests: Iterable[str]) -> None:
        """Fill in `by_digest`, `deleted` and `left_out`."""
        new = set(digests) - self.by_digest.keys()
        self.by_digest |= {digest: [] for digest in new}
        with self.database.read() as connection:
            rows = known_by_digest(connection, new)
        deleted = [each for each in rows if each.image.presence == Presence.DELETED]
        kept = {(k.digest, k.name) for k in rows if k.image.presence != Presence.DELETED}
        self.deleted |= {(each.digest, each.name) for each in deleted} - kept
        shown = {each.digest for each in rows if each.image.presence == Presence.PRESENT}
        wanted = shown | {k.digest for k in rows if k.image.presence == Presence.MISSING}
        self.left_out |= {each.digest for each in rows} - wanted
        for each in rows:
            if source := self.source(each):
                # A new copy of the duplicate that was kept is not the one that was deleted.
                if each.image.presence == Presence.DELETED and each.digest in shown:
                    source = source._replace(certain=source.certain and has_file(each.image))
                self.by_digest[each.digest].append(source)
                self.any_moved |= not source.certain

    def source(self, known: Known) -> MoveSource | None:
        """None for an image whose file is still in its place."""
        image = known.image
        if not has_file(image) or image.id in self.changes.unmatched:
            return MoveSource(known, certain=True)
        if image.path in self.changes.listing.stamps or not self._has_left(image.path):
            return None
        above = [image.mount, *(root for root in self.roots if inside(image.path, root))]
        return MoveSource(known, certain=not any(map(self.is_away, above)))

    def _has_left(self, path: bytes) -> bool:
        try:
            os.lstat(path)
        except OSError as error:
            return not isinstance(error, PermissionError)
        return any(inside(path, root) for root in self.relinked)


def match_moves(files: Mapping[bytes, str], sources: Iterable[MoveSource]) -> dict[bytes, int]:
    """For each file, given with its digest, the id of the image that has moved there, if any."""
    moves: dict[bytes, int] = {}
    left = sorted(sources, key=_claim, reverse=True)
    for depth in range(DEEPEST, -1, -1) if left else ():
        alike = defaultdict(list)
        for known, certain in left:
            if depth or certain:
                alike[known.digest, ending(known.image.path or b"", depth)].append(known.image.id)
        for path, digest in files.items():
            if path not in moves and (ids := alike.get((digest, ending(path, depth)))):
                moves[path] = ids.pop()
        taken = set(moves.values())
        left = [each for each in left if each.known.image.id not in taken]
    return moves


def ending(path: bytes, depth: int) -> tuple[bytes, ...]:
    return tuple(path.rsplit(SEPARATOR, depth)[1:])


def _claim(source: MoveSource) -> tuple[bool, int, int]:
    """Of equal claims a present image's wins, a deleted one's loses, and the oldest comes first."""
    image = source.known.image
    return image.presence == Presence.DELETED, image.presence, image.id
