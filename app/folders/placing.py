"""Deciding which image each file is. An image follows its content first, and its path second."""

import operator
import os
from collections import defaultdict
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, delete, insert, select

from app.folders.reading import File, read_batches, read_file
from app.folders.walk import SEPARATOR, inside
from app.progress import Progress
from app.store.database import State, chunks
from app.store.images import insert_images, update_images
from app.store.pictures import purge_pictures
from app.store.tables import Presence, images, pictures, rejects

if TYPE_CHECKING:
    from app.folders.scan import Scan

_ROWS = select(*images.c["id", "path", "picture_id", "presence"])


def take_in(this: "Scan", new: list[bytes], touched: list[bytes], progress: Progress) -> None:
    collection = this.collection
    # New paths go first: they may claim an image whose own path now holds something else.
    paths = new + _with_new_content(this, touched, progress)
    done = 0
    for files, intake in read_batches(collection, paths, this.listing.files):
        with intake.commit() as (connection, state, outcomes):
            picture_ids = _accepted(this, connection, files, outcomes)
            replaced = _place(this, connection, state, picture_ids)
        purge_pictures(collection.database, collection.blobs, replaced)
        done += len(files)
        progress(done / len(paths), "Indexing files")


def _with_new_content(this: "Scan", touched: list[bytes], progress: Progress) -> list[bytes]:
    """The touched files that need placing, those that may be renamed images first."""
    collection = this.collection
    stored = _ROWS.add_columns(pictures.c.digest).join_from(images, pictures)
    digests: dict[bytes, str | None] = {}
    left_behind = set()
    for step, paths in enumerate(chunks(touched, 256)):
        progress(step * 256 / len(touched), "Checking changed files")
        read = collection.wait_for(
            lambda path: read_file(collection.settings.max_file_mb, path)._replace(data=b""), paths
        )
        files = {file.path: file for file in read}
        with collection.database.write() as (connection, state):
            stamps = {}
            for row in connection.execute(stored.where(images.c.path.in_(paths))):
                file = files[row.path]
                if file.digest == row.digest and row.presence == Presence.PRESENT:
                    stamps[row.id] = {"stamp": this.listing.files[row.path]}
                    continue
                digests[row.path] = file.digest
                if file.digest != row.digest and not file.transient:
                    this.vacated[row.id] = row.path
                    left_behind.add(row.digest)
            update_images(connection, state, stamps)
        this.counts["unchanged"] += len(stamps)
    return sorted(digests, key=lambda path: (digests[path] not in left_behind, path))


def _accepted(
    this: "Scan", connection: Connection, files: list[File], outcomes: dict[str, int | str]
) -> dict[bytes, int]:
    """The picture in each file that has one. The other files are reported and remembered."""
    accepted, refused = {}, []
    for file in files:
        outcome = outcomes[file.digest] if file.digest else file.problem
        if isinstance(outcome, int):
            accepted[file.path] = outcome
            continue
        if outcome:
            this.listing.problems[file.path] = outcome
        else:
            this.counts["skipped"] += 1
        if not file.transient:
            stamp = this.listing.files[file.path] + this.decoder
            refused.append({"path": file.path, "stamp": stamp, "reason": outcome})
    if refused:
        connection.execute(delete(rejects).where(rejects.c.path.in_([r["path"] for r in refused])))
        connection.execute(insert(rejects), refused)
    return accepted


def _place(
    this: "Scan", connection: Connection, state: State, picture_ids: dict[bytes, int]
) -> list[int]:
    """Give each file its image, and return the ids of the pictures that were replaced."""
    at = {r.path: r for r in connection.execute(_ROWS.where(images.c.path.in_(picture_ids)))}
    movers = _movers(this, connection, picture_ids, at)
    moving = {row.id for row in movers.values()}
    # Paths are unique, so they are all let go before any is taken.
    released: dict[int, dict[str, Any]] = {
        row.id: {"path": None, "presence": row.presence or Presence.MISSING}
        for path, row in at.items()
        if path in movers
    }
    update_images(connection, state, released | {i: {"path": None} for i in moving})

    changes: dict[int, dict[str, Any]] = {}
    fresh, replaced = [], []
    for path, picture_id in picture_ids.items():
        place: dict[str, Any] = {
            "path": path,
            "stamp": this.listing.files[path],
            **this.root.name_columns(path),
        }
        row = movers.get(path) or at.get(path)
        if row is None or (row.id in moving and path not in movers):
            fresh.append({**place, "picture_id": picture_id, "uploaded": False})
            continue
        if row.picture_id != picture_id:
            replaced.append(row.picture_id)
            place |= {"picture_id": picture_id, "presence": Presence.PRESENT}
        elif row.presence == Presence.MISSING or path == this.target:
            place |= {"presence": Presence.PRESENT}
        changes[row.id] = place
        this.vacated.pop(row.id, None)
        returned = "added" if "presence" in place else "unchanged"
        this.counts[
            "moved" if path in movers else "changed" if "picture_id" in place else returned
        ] += 1
    update_images(connection, state, changes)
    this.counts["added"] += len(insert_images(connection, state, fresh))
    return replaced


def _movers(
    this: "Scan", connection: Connection, picture_ids: dict[bytes, int], at: dict[bytes, Row[Any]]
) -> dict[bytes, Row[Any]]:
    """For each file, the image with its content, if any, whose own file is gone."""
    homeless = defaultdict(list)
    twins = _ROWS.where(images.c.picture_id.in_(set(picture_ids.values())), ~images.c.uploaded)
    for row in connection.execute(twins):
        homeless[row.picture_id].append(row)
    movers = {}
    for path, picture_id in picture_ids.items():
        if path in at and at[path].picture_id == picture_id:
            continue
        if rows := [row for row in homeless[picture_id] if _has_left(this, row, path)]:
            movers[path] = max(
                rows, key=lambda row: (_shared_ending(row.path, path), -row.presence)
            )
            homeless[picture_id].remove(movers[path])
    return movers


def _has_left(this: "Scan", row: Row[Any], path: bytes) -> bool:
    if row.path is None or row.id in this.vacated:
        return True
    if inside(row.path, this.target) or os.path.lexists(row.path):
        return False
    # With its folder gone too, it may be on an unmounted drive: the name must agree as well.
    return (
        row.presence == Presence.MISSING
        or os.path.basename(row.path) == os.path.basename(path)
        or (os.path.isdir(folder := os.path.dirname(row.path)) and bool(os.listdir(folder)))
    )


def _shared_ending(old: bytes | None, new: bytes) -> int:
    """How many of their last names two paths have in common."""
    backwards = (path.split(SEPARATOR)[::-1] for path in (old or b"", new))
    return sum(takewhile(bool, map(operator.eq, *backwards)))
