"""Images whose file has left its path, and which of the files just read each one has become."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from sqlalchemy import select

from app.ingest.scan.diff import Survey
from app.ingest.scan.roots import list_roots, resolved
from app.ingest.scan.walk import SEPARATOR, inside, mount_of
from app.store.tables import Presence, images, pictures

# Of several copies, a file becomes the one whose path ends most like its own, up to this depth.
DEEPEST = 8


class Stray(NamedTuple):
    presence: int  # first, so that of equal claims a present image's wins, and then the oldest
    id: int
    digest: str
    path: bytes | None
    name: str
    certain: bool  # if not, its drive may only be unmounted, so the file's name must agree too


class Strays:
    """Found by content, outside any write, since a drive may be slow to answer."""

    def __init__(self, survey: Survey) -> None:
        self.of: dict[str, list[Stray]] = {}
        self._survey = survey
        self._met: set[str] = set()
        self._roots = [root.path for root in list_roots(survey.collection)]
        # A root that was moved may have left a link behind.
        self._relinked = {root for root in self._roots if resolved(root) != root}
        self._is_away = cache(_is_away)

    def look_for(self, digests: Iterable[str]) -> None:
        query = select(*images.c["id", "path", "name", "stamp", "presence"], pictures.c.digest)
        query = query.join_from(pictures, images).where(~images.c.uploaded)
        unmet = {digest for digest in digests if digest not in self._met}
        self._met |= unmet
        with self._survey.collection.database.read() as connection:
            rows = connection.execute(query.where(pictures.c.digest.in_(unmet))).all()
        for row in rows:
            certain = row.presence == Presence.MISSING or row.id in self._survey.adrift
            if certain or self._has_left(row.path):
                certain = certain or not any(map(self._is_away, self._anchors(row.path, row.stamp)))
                stray = Stray(row.presence, row.id, row.digest, row.path, row.name, certain)
                self.of.setdefault(row.digest, []).append(stray)

    def _has_left(self, path: bytes) -> bool:
        if path in self._survey.listing.files:
            return False
        try:
            os.lstat(path)
        except OSError as error:
            return not isinstance(error, PermissionError)
        return any(inside(path, root) for root in self._relinked)

    def _anchors(self, path: bytes, stamp: str) -> list[bytes]:
        return [mount_of(path, stamp), *(root for root in self._roots if inside(path, root))]


def pair(files: Mapping[bytes, str], strays: Iterable[Stray]) -> dict[bytes, int]:
    """For each file, given with its digest, the id of the stray that it is, if any."""
    pairs: dict[bytes, int] = {}
    left = sorted(strays, reverse=True)
    for depth in range(DEEPEST, -1, -1) if left else ():
        alike = defaultdict(list)
        for stray in left:
            if depth or stray.certain:
                alike[stray.digest, _ending(stray.path or b"", depth)].append(stray.id)
        for path, digest in files.items():
            if path not in pairs and (ids := alike.get((digest, _ending(path, depth)))):
                pairs[path] = ids.pop()
        taken = set(pairs.values())
        left = [stray for stray in left if stray.id not in taken]
    return pairs


def _ending(path: bytes, depth: int) -> tuple[bytes, ...]:
    return tuple(path.rsplit(SEPARATOR, depth)[1:])


def _is_away(folder: bytes) -> bool:
    try:
        with os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return True
