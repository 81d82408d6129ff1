"""A scan: compare a folder with what is stored, and bring the store up to date."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from app.collection import Collection
from app.ingest.scan.diff import make_survey
from app.ingest.scan.missing import remove_adrift
from app.ingest.scan.roots import drop_abandoned_roots, resolved, root_for, under
from app.ingest.scan.walk import SEPARATOR
from app.progress import Progress, silent
from app.store.database import chunks
from app.store.images import update_images
from app.store.tables import images, present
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
    target = resolved(path)
    root = root_for(collection, target, trusted=trusted)
    survey = make_survey(collection, target, root, progress)
    if survey.new or survey.touched:
        # The decoders are slow to import, and most re-scans have nothing for them.
        from app.ingest.scan.reconcile import Placer

        Placer(survey).take_in(progress)
        drop_abandoned_roots(collection)
    remove_adrift(survey)
    if label_folders:
        _label_by_folder(collection, target)
    failures = [Failure(readable(p), why) for p, why in sorted(survey.listing.problems.items())]
    return ScanReport(readable(target), **survey.counts, failed=len(failures), failures=failures)


def _label_by_folder(collection: Collection, target: bytes) -> None:
    """Give each unlabelled image the name of its first folder below the scanned one.

    If there are no such folders, the scanned folder is itself the class.
    """
    folder = target if os.path.isdir(target) else os.path.dirname(target)
    query = select(*images.c["id", "path", "label"]).where(present, under(images.c.path, target))
    names, flat = {}, True
    with collection.database.read() as connection:
        for image_id, path, label in connection.execute(query):
            first, nested, _ = path[len(folder) :].lstrip(SEPARATOR).partition(SEPARATOR)
            flat &= not nested
            if label is None:
                names[image_id] = nested and first
    own = os.path.basename(folder) if flat else b""
    labels = {name: clean_label(readable(name or own)[:MAX_LABEL]) for name in set(names.values())}
    for ids in chunks([image_id for image_id, name in names.items() if labels[name]]):
        with collection.database.write() as (connection, state):
            blank = connection.scalars(
                select(images.c.id).where(images.c.id.in_(ids), present, images.c.label.is_(None))
            )
            update_images(connection, state, {i: {"label": labels[names[i]]} for i in blank})
