"""A scan: walk a folder, diff it with the store, read, reconcile, and remove what is missing."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from app.collection import Collection
from app.ingest.folder_labels import Labelled, folder_labels, give_labels
from app.ingest.scan.diff import Diff, Outcome, diff
from app.ingest.scan.follow import followed_exclusions, leave_out
from app.ingest.scan.ignore import ignoring, is_excluded
from app.ingest.scan.missing import check_mounted, remove_ignored, remove_missing
from app.ingest.scan.roots import allowed_folders, resolved, root_for, tidy_roots
from app.ingest.scan.walk import walk
from app.ingest.sidecars import sync_sidecars
from app.progress import Progress, silent
from app.store.database import chunks
from app.store.exclusions import read_exclusions, read_patterns, save_exclusions
from app.store.scans import (
    SEPARATOR,
    Root,
    delete_rejects,
    images_under,
    note_label_folders,
    rejects_under,
)
from app.store.text import readable
from features.image.formats import decoders


@dataclass
class Failure:
    path: str
    reason: str


@dataclass(kw_only=True)
class ScanReport(Labelled):
    folder: str
    added: int = 0
    changed: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    left_out: int = 0  # files of deleted images
    ignored: int = 0  # files and folders: forgotten, matched by a pattern, or preview stores
    skipped: int = 0  # files of other kinds
    failed: int = 0
    remaining: int = 0  # files that a scan which was stopped has not stored
    skipped_kinds: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)


def scan(
    collection: Collection,
    path: Path | str | bytes,
    *,
    label_folders: bool = False,
    trusted: bool = True,
    progress: Progress = silent,
    on_stop: Callable[[ScanReport], object] = lambda report: None,
) -> ScanReport:
    """Index a folder or a file. Links lead anywhere only if the operator named it (`trusted`).

    If the scan is cancelled or fails, `on_stop` is told what it has done.
    """
    database, settings, target = collection.database, collection.settings, resolved(path)
    root = root_for(collection, target, trusted=trusted)
    # A rejected file gets another try when this changes.
    decoder = cache(lambda: f"{settings.max_pixels}:{settings.max_file_mb}:{decoders()}")
    changes, outcome = None, Outcome()
    try:
        changes = _compare(collection, root, target, decoder, progress)
        for paths in chunks(changes.outdated_rejects):
            with database.write(revise=False) as (connection, _):
                delete_rejects(connection, paths)
        if changes.new or changes.modified:
            # The decoders are slow to import, and most re-scans have nothing for them.
            from app.ingest.scan.reconcile import reconcile

            reconcile(collection, root, changes, decoder(), outcome, progress)
            tidy_roots(collection)
    except BaseException:
        on_stop(_stopped(changes, outcome) if changes else ScanReport(folder=readable(target)))
        raise
    unmounted = check_mounted(changes, outcome)
    removed = remove_missing(collection, changes, outcome) + remove_ignored(collection, changes)
    outcome.counts.update(removed=removed)
    sync_sidecars(collection, changes.listing, changes.rejected | outcome.rejected)
    report = _report(changes, outcome, unmounted)
    if label_folders:
        _label_by_folder(collection, target, report)
    return report


def _compare(
    collection: Collection,
    root: Root,
    target: bytes,
    decoder: Callable[[], str],
    progress: Progress,
) -> Diff:
    database = collection.database
    # Rows first, so that what another scan adds during the walk is not taken for missing.
    with database.read() as connection:
        stored, rejects = images_under(connection, target), rejects_under(connection, target)
        patterns, exclusions = read_patterns(connection), read_exclusions(connection)

    def decide(excluded: dict[bytes, bool]) -> None:
        with database.write(revise=False) as (connection, _):
            save_exclusions(connection, excluded)
        exclusions.update(excluded)

    if is_excluded(target, exclusions):  # it is added by name
        decide({target: False})
    links_within = None if root.trusted else allowed_folders(collection)
    ours, ignores = resolved(collection.settings.data_dir), ignoring(root, patterns, exclusions)
    listing = walk(target, ours, links_within, progress, ignores)
    changes = diff(listing, stored, rejects, decoder() if rejects else "")
    if not (followed := followed_exclusions(collection, root, changes, exclusions)):
        return changes
    decide(dict.fromkeys(followed, True))
    leave_out(changes, followed)
    return diff(listing, stored, rejects, decoder())


def _report(changes: Diff, outcome: Outcome, unmounted: Mapping[bytes, str]) -> ScanReport:
    listing, rejects = changes.listing, (changes.rejected | outcome.rejected).values()
    problems = listing.problems | {r.path: r.reason for r in rejects if r.reason} | dict(unmounted)
    kinds = Counter(each.kind or "other" for each in rejects if not each.reason)
    counts = outcome.counts + Counter(unchanged=changes.unchanged, left_out=changes.left_out)
    counts.update(ignored=len(listing.ignored), skipped=kinds.total(), failed=len(problems))
    report = ScanReport(folder=readable(listing.top), skipped_kinds=dict(kinds.most_common()))
    report.failures = [Failure(readable(path), why) for path, why in sorted(problems.items())]
    vars(report).update(counts)
    return report


def _stopped(changes: Diff, outcome: Outcome) -> ScanReport:
    report = _report(changes, outcome, {})
    stored = outcome.counts.total() - outcome.counts["removed"] + len(outcome.rejected)
    report.remaining = len(changes.new) + len(changes.modified) - stored
    return report


def _label_by_folder(collection: Collection, target: bytes, report: ScanReport) -> None:
    chosen = target if os.path.isdir(target) else os.path.dirname(target)
    start = len(os.path.dirname(chosen))
    with collection.database.write(revise=False) as (connection, _):
        note_label_folders(connection, target)
    with collection.database.read() as connection:
        stored = images_under(connection, target)
    folders = {i.id: i.path.rpartition(SEPARATOR)[0] for i in stored if not i.presence}
    parts = {
        folder: tuple(map(readable, folder[start:].strip(SEPARATOR).split(SEPARATOR)))
        for folder in set(folders.values())
    }
    labels = folder_labels(parts.values())
    wanted = {i: label for i, folder in folders.items() if (label := labels[parts[folder]])}
    give_labels(collection, wanted, report)
