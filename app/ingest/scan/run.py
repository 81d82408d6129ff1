"""A scan: walk a folder, diff it with the store, read, reconcile, and remove what is missing."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from app.collection import Collection
from app.ingest.scan.diff import Outcome, diff
from app.ingest.scan.missing import check_mounted, remove_missing
from app.ingest.scan.roots import allowed_folders, drop_abandoned_roots, resolved, root_for
from app.ingest.scan.walk import walk
from app.progress import Progress, silent
from app.store.database import chunks
from app.store.labels import labels_of, set_labels
from app.store.scans import SEPARATOR, delete_rejects, images_by_id, images_under, rejects_under
from app.store.tables import Presence
from app.store.text import MAX_LABEL, clean_label, readable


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


def scan(
    collection: Collection,
    path: Path | str | bytes,
    *,
    label_folders: bool = False,
    trusted: bool = True,
    progress: Progress = silent,
) -> ScanReport:
    """Index a folder or a file. Links lead anywhere only if the operator named it (`trusted`)."""
    database, settings, target = collection.database, collection.settings, resolved(path)
    root = root_for(collection, target, trusted=trusted)
    # Rows first, so that what another scan adds during the walk is not taken for missing.
    with database.read() as connection:
        stored, rejects = images_under(connection, target), rejects_under(connection, target)
    links_within = None if root.trusted else allowed_folders(collection)
    listing = walk(target, resolved(settings.data_dir), links_within, progress)
    # A rejected file gets another try when this changes.
    decoder = f"{settings.max_pixels}:{settings.max_file_mb}:{bool(find_spec('pillow_heif'))}"
    changes = diff(listing, stored, rejects, decoder)
    for paths in chunks(changes.outdated_rejects):
        with database.write(revise=False) as (connection, _):
            delete_rejects(connection, paths)
    outcome = Outcome()
    if changes.new or changes.modified:
        # The decoders are slow to import, and most re-scans have nothing for them.
        from app.ingest.scan.reconcile import reconcile

        outcome = reconcile(collection, root, changes, decoder, progress)
        drop_abandoned_roots(collection)
    unmounted = check_mounted(changes, outcome)
    counts = outcome.counts.copy()
    counts.update(unchanged=changes.unchanged, removed=remove_missing(collection, changes, outcome))
    if label_folders:
        _label_by_folder(collection, target)
    problems = listing.problems | changes.rejected | outcome.rejected | unmounted
    failures = [Failure(readable(path), why) for path, why in sorted(problems.items()) if why]
    counts.update(failed=len(failures), skipped=len(problems) - len(failures))
    return ScanReport(readable(target), **counts, failures=failures)


def _label_by_folder(collection: Collection, target: bytes) -> None:
    """Give each unlabelled image the name of its first folder below the scanned one.

    If there are no such folders, the scanned folder is itself the class.
    """
    folder = target if os.path.isdir(target) else os.path.dirname(target)
    with collection.database.read() as connection:
        stored = [i for i in images_under(connection, target) if i.presence == Presence.PRESENT]
        labelled = labels_of(connection, [image.id for image in stored])
    parts = {i.id: i.path[len(folder) :].lstrip(SEPARATOR).partition(SEPARATOR) for i in stored}
    names = {image_id: nested and first for image_id, (first, nested, _) in parts.items()}
    own = b"" if any(names.values()) else os.path.basename(folder)
    cleaned = {name: clean_label(readable(name or own)[:MAX_LABEL]) for name in set(names.values())}
    labels = {i: [label] for i in names if i not in labelled and (label := cleaned[names[i]])}
    for ids in chunks(list(labels)):
        with collection.database.write() as (connection, state):
            now = images_by_id(connection, ids).values()
            blank = {i.id for i in now if i.presence == Presence.PRESENT}
            blank -= labels_of(connection, ids).keys()
            set_labels(connection, state, {i: labels[i] for i in ids if i in blank})
