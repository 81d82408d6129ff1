"""A scan: compare a folder with what is stored, and bring the store up to date."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import Row, delete, select

from app.collection import Collection
from app.errors import Conflict
from app.folders.roots import Root, allowed_folders, drop_abandoned_roots, resolved, root_for, under
from app.folders.walk import SEPARATOR, Listing, walk
from app.progress import Progress, silent
from app.store.database import chunks
from app.store.images import update_images
from app.store.pictures import purge_pictures
from app.store.tables import Presence, images, present, rejects
from app.store.text import MAX_LABEL, clean_label, name_columns, readable


@dataclass
class Failure:
    path: str
    reason: str


@dataclass
class ScanReport:
    folder: str
    added: int = 0
    changed: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: int = 0  # files of other kinds
    failed: int = 0
    failures: list[Failure] = field(default_factory=list)


@dataclass
class Scan:
    """What one scan knows so far."""

    collection: Collection
    target: bytes
    root: Root
    listing: Listing
    decoder: str  # a file that was refused gets another try when this changes
    vacated: dict[int, bytes] = field(default_factory=dict)  # images no longer at their path
    counts: Counter[str] = field(default_factory=Counter)


def scan(
    collection: Collection,
    path: Path | str,
    *,
    label_folders: bool = False,
    trusted: bool = True,
    progress: Progress = silent,
) -> ScanReport:
    """Index a folder or a file. Links lead anywhere only if the operator named it (`trusted`)."""
    target, settings = resolved(path), collection.settings
    root = root_for(collection, target, trusted=trusted)
    progress(0, "Listing files")
    links_within = None if root.trusted else allowed_folders(collection)
    listing = walk(target, resolved(settings.data_dir), links_within)
    decoder = f":{settings.max_pixels}:{settings.max_file_mb}:{bool(find_spec('pillow_heif'))}"
    this = Scan(collection, target, root, listing, decoder)

    new, touched = _compare(this)
    if new or touched:
        # The decoders are slow to import, and most re-scans have nothing for them.
        from app.folders.placing import take_in

        take_in(this, new, touched, progress)
        drop_abandoned_roots(collection)
    _refuse_if_unmounted(this)
    _remove_vacated(this)
    if label_folders:
        _label_by_folder(this)
    failures = [Failure(readable(path), why) for path, why in sorted(listing.problems.items())]
    return ScanReport(readable(target), **this.counts, failed=len(failures), failures=failures)


def _compare(this: Scan) -> tuple[list[bytes], list[bytes]]:
    """The files that need reading: those at new paths, and those whose stamp has changed."""
    files = this.listing.files
    with this.collection.database.read() as connection:
        stored = select(*images.c["path", "stamp", "presence", "id"])
        rows = connection.execute(stored.where(under(images.c.path, this.target))).all()
        refused = connection.execute(
            select(rejects).where(under(rejects.c.path, this.target))
        ).all()
    unknown, touched = dict(files), set()
    for path, stamp, presence, image_id in rows:
        found = unknown.pop(path, None)
        # Naming a deleted image's own file brings it back.
        if found == stamp and (
            not presence or (presence == Presence.DELETED and path != this.target)
        ):
            continue
        if found:
            touched.add(path)
        else:
            this.vacated[image_id] = path
    this.counts["unchanged"] = len(files) - len(unknown) - len(touched)
    unseen = set(this.listing.unseen)
    this.vacated = {i: path for i, path in this.vacated.items() if not _is_unseen(path, unseen)}
    for path in _still_refused(this, refused):
        unknown.pop(path, None)
        touched.discard(path)
    return sorted(unknown), sorted(touched)


def _is_unseen(path: bytes, unseen: set[bytes]) -> bool:
    while unseen and path not in unseen:
        if (parent := os.path.dirname(path)) == path:
            return False
        if parent + SEPARATOR in unseen:
            return True
        path = parent
    return bool(unseen)


def _still_refused(this: Scan, refused: Sequence[Row[Any]]) -> list[bytes]:
    """Report the files that were refused before and have not changed; forget the others."""
    current, outdated = [], []
    for path, stamp, reason in refused:
        if stamp != this.listing.files.get(path, "") + this.decoder:
            outdated.append(path)
            continue
        current.append(path)
        if reason:
            this.listing.problems[path] = reason
        else:
            this.counts["skipped"] += 1
    for paths in chunks(outdated):
        with this.collection.database.write(revise=False) as (connection, _):
            connection.execute(delete(rejects).where(rejects.c.path.in_(paths)))
    return current


def _refuse_if_unmounted(this: Scan) -> None:
    """An unmounted drive looks like a folder that has lost every picture at once."""
    found = this.counts.total() - this.counts["skipped"]
    lost = any(path not in this.listing.files for path in this.vacated.values())
    if this.target in this.listing.unseen or (lost and not found):
        cause = this.listing.problems.get(this.target, "holds none of its pictures")
        raise Conflict(
            f"{readable(this.target)} {cause}. Nothing was removed: "
            "if it is gone for good, use `lookalike forget`."
        )


def _remove_vacated(this: Scan) -> None:
    collection = this.collection
    for ids in chunks(list(this.vacated)):
        query = select(images).where(images.c.id.in_(ids), images.c.presence != Presence.MISSING)
        with collection.database.read() as connection:
            if not connection.execute(query.limit(1)).first():
                continue
        with collection.database.write() as (connection, state):
            # Another scan may have found some of them elsewhere in the meantime.
            rows = [row for row in connection.execute(query) if row.path == this.vacated[row.id]]
            deleted = [row for row in rows if row.presence == Presence.DELETED]
            changes: dict[int, Any] = {row.id: {"presence": Presence.MISSING} for row in rows}
            changes |= {
                r.id: {"path": None, "picture_id": None, **name_columns("")} for r in deleted
            }
            update_images(connection, state, changes)
        this.counts["removed"] += len(rows) - len(deleted)
        purge_pictures(collection.database, collection.blobs, [row.picture_id for row in deleted])


def _label_by_folder(this: Scan) -> None:
    """Give each unlabelled image the name of its first folder below the scanned one.

    If there are no such folders, the scanned folder is itself the class.
    """
    folder = this.target if os.path.isdir(this.target) else os.path.dirname(this.target)
    with this.collection.database.write() as (connection, state):
        query = select(*images.c["id", "path", "label"]).where(
            present, under(images.c.path, this.target)
        )
        rows = connection.execute(query).all()
        parts = {row.id: row.path[len(folder) :].lstrip(SEPARATOR).split(SEPARATOR) for row in rows}
        names = {image_id: below[0] for image_id, below in parts.items() if len(below) > 1}
        names = names or dict.fromkeys(parts, os.path.basename(folder))
        labels = {name: clean_label(readable(name)[:MAX_LABEL]) for name in set(names.values())}
        unlabelled = [row.id for row in rows if row.label is None and row.id in names]
        update_images(connection, state, {i: {"label": labels[names[i]]} for i in unlabelled})
