"""What scans leave out: forgetting a folder, listing what is out, and taking it in again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from app.collection import Collection
from app.errors import NotFound
from app.ingest.scan.roots import list_roots, resolved
from app.ingest.scan.walk import innermost, inside, is_away
from app.store import scans
from app.store.database import Connection
from app.store.exclusions import (
    deleted_files,
    drop_inclusions,
    mark_forgotten,
    read_exclusions,
    save_exclusions,
)
from app.store.images import update_images
from app.store.pictures import drop_pictures, erase_blobs
from app.store.scans import FAILED
from app.store.tables import Presence
from app.store.text import readable


@dataclass
class LeftOut:
    path: str
    why: Literal["deleted", "forgotten"]


@dataclass
class Skipped:
    path: str
    kind: str
    reason: str | None  # why a picture could not be read


@dataclass
class SkippedPage:
    items: list[Skipped]
    total: int
    kinds: dict[str, int]


def forget(collection: Collection, path: Path | str | bytes) -> int:
    """Take a folder's images out for good, and give their number. Their labels are kept."""
    target = resolved(path)
    # A root that has since become a link, and a link in a root, are stored as they are spelt.
    spelt = _spelt(path)
    exists = {each: os.path.lexists(each) for each in (target, spelt)}
    away = {
        root.path
        for root in list_roots(collection)
        if inside(target, root.path) and is_away(root.path)
    }
    with collection.database.write() as (connection, state):
        if scans.any_present(connection, spelt) or spelt in read_exclusions(connection):
            target = spelt
        count, pictures = mark_forgotten(connection, state, target)
        were_roots = scans.delete_roots(connection, target)
        root = innermost(target, {root.path for root in scans.read_roots(connection)})
        if not (pictures or were_roots or (root and exists[target])):
            raise NotFound(f"Nothing was scanned in {readable(target)}.")
        # A folder that has been moved away is to be found at its new place.
        if root and (exists[target] or root in away):
            drop_inclusions(connection, target)
            save_exclusions(connection, {target: True})
        freed = drop_pictures(connection, state, pictures)
    erase_blobs(collection.database, collection.blobs, freed)
    return count


def list_left_out(collection: Collection) -> list[LeftOut]:
    with collection.database.read() as connection:
        folders, files = _forgotten(connection), deleted_files(connection)
    items = [LeftOut(readable(path), "forgotten") for path in sorted(folders)]
    return items + [LeftOut(readable(path), "deleted") for path in sorted(files)]


def restore(collection: Collection, paths: Sequence[str] | None) -> tuple[int, list[bytes]]:
    """Let scans take in again what is left out at or below `paths`, or all of it.

    Gives the number of files and folders, and the places to scan.
    """
    with collection.database.read() as connection:
        folders, files = _forgotten(connection), deleted_files(connection)
    if paths is not None:
        # Compared as they are shown, since JSON cannot hold a path that is not UTF-8.
        wanted = {_shown(spell(path)) for path in paths for spell in (resolved, _spelt)}
        chosen = {path for path in [*folders, *files] if innermost(_shown(path), wanted)}
        folders, files = folders & chosen, {p: i for p, i in files.items() if p in chosen}
    with collection.database.write() as (connection, state):
        save_exclusions(connection, dict.fromkeys(folders, False))
        now = scans.images_by_id(connection, list(files.values())).values()
        deleted = [image.id for image in now if image.presence == Presence.DELETED]
        update_images(connection, state, {i: {"presence": Presence.FORGOTTEN} for i in deleted})
        roots = {root.path for root in scans.read_roots(connection)}
    places = {innermost(path, roots) or path for path in [*folders, *files]}
    return len(folders) + len(deleted), sorted(places)


def list_skipped(
    collection: Collection, kind: str | None = None, limit: int | None = None, offset: int = 0
) -> SkippedPage:
    """The files that gave no picture at their last scan."""
    with collection.database.read() as connection:
        kinds = scans.count_rejects(connection)
        rows = scans.read_rejects(connection, kind, limit, offset)
    items = [Skipped(readable(row.path), row.kind or FAILED, row.reason) for row in rows]
    return SkippedPage(items, kinds.get(kind, 0) if kind else sum(kinds.values()), kinds)


def _forgotten(connection: Connection) -> set[bytes]:
    """Those in today's roots, but for the old places of folders that were renamed."""
    roots = {root.path for root in scans.read_roots(connection)}
    return {
        path
        for path, excluded in read_exclusions(connection).items()
        if excluded
        and (root := innermost(path, roots))
        and (os.path.lexists(path) or is_away(root))
    }


def _spelt(path: Path | str | bytes) -> bytes:
    return os.path.abspath(os.fsencode(os.path.expanduser(path)))


def _shown(path: bytes) -> bytes:
    return readable(path).encode()
