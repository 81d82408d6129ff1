"""The scanned folders. None lies inside another, and an image's name is its path below one."""

import os
from dataclasses import dataclass
from pathlib import Path

from app.collection import Collection
from app.errors import Invalid, NotFound
from app.ingest.scan.walk import inside
from app.store import scans
from app.store.folders import free_title, is_a_folder, retitle, root_counts
from app.store.images import update_images
from app.store.scans import Root
from app.store.text import name_columns, readable


@dataclass
class ScannedFolder:
    path: str
    folder: str  # its title, by which the `folder` filter knows it
    images: int
    label_folders: bool


def resolved(path: Path | str | bytes) -> bytes:
    return os.path.realpath(os.fsencode(os.path.expanduser(path)))


def list_roots(collection: Collection) -> list[Root]:
    with collection.database.read() as connection:
        return scans.read_roots(connection)


def scanned_folders(collection: Collection) -> list[ScannedFolder]:
    return [
        ScannedFolder(readable(root.path), root.title, sum(counts.values()), root.label_folders)
        for root, counts in root_counts(collection.database).items()
    ]


def as_stored(collection: Collection, path: str) -> str:
    """A path that begins with a root as it is shown, in which some bytes may be escaped."""
    for root in list_roots(collection):
        if inside(os.fsencode(path), readable(root.path).encode()):
            return os.fsdecode(root.path) + path[len(readable(root.path)) :]
    return path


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
        gains_trust = trusted and root.path == target and not root.trusted
        if inside(target, root.path) and not gains_trust:
            return root._replace(trusted=root.trusted or trusted)
    if not trusted:
        check_allowed(collection, target)
    if not os.path.exists(target):
        raise NotFound(f"{readable(target)} does not exist.")
    if not os.path.isdir(target):
        return Root(os.path.dirname(target), trusted)
    with collection.database.write() as (connection, state):
        scans.delete_roots(connection, target)
        root = Root(target, trusted, free_title(connection, target))
        scans.insert_root(connection, root)
        earlier = scans.images_under(connection, target)
        update_images(connection, state, {i.id: name_columns(root.name(i.path)) for i in earlier})
    return root


def tidy_roots(collection: Collection) -> None:
    """Drop the roots whose images have all moved away, and keep titles apart from names."""
    for root in list_roots(collection):
        if not os.path.exists(root.path) or resolved(root.path) != root.path:
            with collection.database.write(revise=False) as (connection, _):
                if not scans.any_present(connection, root.path):
                    scans.delete_roots(connection, root.path)
        with collection.database.read() as connection:
            clashes = is_a_folder(connection, root.title)
        if clashes:
            with collection.database.write() as (connection, state):
                retitle(connection, state, root)
