"""XMP sidecars, which change without their picture: `IMG_1.jpg.xmp`, or else `IMG_1.xmp`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from app.collection import Collection
from app.ingest.scan.walk import Listing
from app.store.database import chunks
from app.store.images import present_rows
from app.store.said import save_sidecars, sidecar_stamps


def sync_sidecars(collection: Collection, listing: Listing, rejected: Iterable[bytes]) -> None:
    """After a scan, read the sidecars that are new or changed, and drop those that are gone.

    They are among the `rejected` files, which gave no picture.
    """
    stamps = listing.stamps
    found = {path[:-4]: path for path in rejected if path[-4:].lower() == b".xmp"}
    with collection.database.read() as connection:
        stored = sidecar_stamps(connection)
        wanted = _paired(stamps, found) if found else {}
        due = [
            path for path, file in wanted.items() if stored.get(path, (0, ""))[1] != stamps[file]
        ]
        ids = {row.path: row.id for row in present_rows(connection, "path", due).values()}
    # A file that was scanned by itself says nothing of what lies beside it.
    seen = stamps if listing.top not in stamps else ()
    gone = [
        image_id for path, (image_id, _) in stored.items() if path in seen and path not in wanted
    ]
    for chunk in chunks(gone, 1_000):
        with collection.database.write() as (connection, state):
            save_sidecars(connection, state, dict.fromkeys(chunk))
    for paths in chunks(list(ids), 1_000):
        fields = collection.wait_for(_read, [wanted[path] for path in paths])
        read = {
            ids[p]: (stamps[wanted[p]], f)
            for p, f in zip(paths, fields, strict=True)
            if f is not None
        }
        with collection.database.write() as (connection, state):
            save_sidecars(connection, state, read)


def _paired(stamps: Mapping[bytes, str], found: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    pairs = ((path, found.get(path) or found.get(os.path.splitext(path)[0])) for path in stamps)
    return {path: sidecar for path, sidecar in pairs if sidecar and sidecar != path}


def _read(path: bytes) -> Mapping[str, Any] | None:
    """None if it cannot be read now, so that the next scan tries again."""
    from features.image.metadata import MAX_XMP, read_sidecar  # most re-scans need no decoder

    with suppress(OSError), open(path, "rb") as file:
        return read_sidecar(file.read(MAX_XMP + 1))
    return None
