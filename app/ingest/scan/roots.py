"""The scanned folders. None lies inside another, and an image's name is its path below one."""

import os
from pathlib import Path

from app.collection import Collection
from app.errors import Invalid, NotFound
from app.ingest.scan.walk import inside
from app.store import scans
from app.store.images import update_images
from app.store.scans import Root
from app.store.text import name_columns, readable


def resolved(path: Path | str | bytes) -> bytes:
    return os.path.realpath(os.fsencode(os.path.expanduser(path)))


def list_roots(collection: Collection) -> list[Root]:
    with collection.database.read() as connection:
        return scans.read_roots(connection)


def allowed_folders(collection: Collection) -> list[bytes]:
    """Where the API may scan: what the operator listed, or has scanned themselves."""
    listed = [resolved(path) for path in collection.settings.scan_roots]
    return listed + [root.path for root in list_roots(collection) if root.trusted]


def check_allowed(collection: Collection, target: bytes) -> None:
    if not any(inside(target, folder) for folder in allowed_folders(collection)):
        raise Invalid(
            "That folder may not be scanned: the operator can list it in LOOKALIKE_SCAN_ROOTS."
        )


def root_for(collection: Collection, target: bytes, *, trusted: bool) -> Root:
    """The root that holds `target`; a folder outside all roots becomes one."""
    if inside(target, resolved(collection.settings.data_dir)):
        raise Invalid(f"{readable(target)} is in Lookalike's data folder, which is never scanned.")
    for root in list_roots(collection):
        if inside(target, root.path) and not (trusted and root == (target, False)):
            return Root(root.path, root.trusted or trusted)
    if not trusted:
        check_allowed(collection, target)
    if not os.path.exists(target):
        raise NotFound(f"{readable(target)} does not exist.")
    if not os.path.isdir(target):
        return Root(os.path.dirname(target), trusted)
    root = Root(target, trusted)
    with collection.database.write() as (connection, state):
        scans.delete_roots(connection, target)
        scans.insert_root(connection, root)
        earlier = scans.images_under(connection, target)
        update_images(connection, state, {i.id: name_columns(root.name(i.path)) for i in earlier})
    return root


def drop_abandoned_roots(collection: Collection) -> None:
    """Forget the roots that are gone and whose images have all turned up elsewhere."""
    for root in list_roots(collection):
        if not os.path.exists(root.path) or resolved(root.path) != root.path:
            with collection.database.write(revise=False) as (connection, _):
                if not scans.any_present(connection, root.path):
                    scans.delete_roots(connection, root.path)


def forget(collection: Collection, path: Path) -> int:
    """Take a folder's images out of the results, and give their number. Their labels are kept."""
    target = resolved(path)
    # A root that has since become a link, and a link in a root, are stored as they are spelt.
    spelt = os.fsencode(os.path.abspath(path.expanduser()))
    with collection.database.write() as (connection, state):
        if scans.any_present(connection, spelt):
            target = spelt
        count = scans.mark_missing(connection, state, target)
        if not scans.delete_roots(connection, target) and not count:
            raise NotFound(f"Nothing was scanned in {readable(target)}.")
    return count
