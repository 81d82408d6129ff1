"""Listing a folder's files. Paths are bytes, since names need not be UTF-8."""

import os
import re
import stat
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from app.progress import Progress, silent
from app.store.scans import SEPARATOR, stamp_of

# Thumbnail caches, recycle bins and snapshots of Synology, QNAP, Windows and macOS.
HOUSEKEEPING = {
    b"@eadir",
    b"@recycle",
    b"@recently-snapshot",
    b"@__thumb",
    b"#recycle",
    b"#snapshot",
    b"$recycle.bin",
    b"recycler",
    b"system volume information",
    b"lost+found",
    b"network trash folder",
    b"__macosx",
    b"thumbs.db",
}
# The previews that Apple Photos, iPhoto, Aperture, Lightroom and Capture One make of each photo.
PREVIEW_STORES = re.compile(
    rb"(\.(photos?library|migratedphotolibrary|aplibrary)/"
    rb"(resources|private|scopes|internal|previews|thumbnails)"
    rb"|\.lrdata|\.lrcat-data|(/captureone|\.cocatalog)/cache)$",
    re.IGNORECASE,
)
Ignores = Callable[[bytes, bool], bool]  # given a path, and whether it is a folder


@dataclass
class Listing:
    top: bytes
    top_mount: bytes  # where its drive is mounted
    stamps: dict[bytes, str] = field(default_factory=dict)  # each file's size and times
    mounts: dict[bytes, bytes] = field(default_factory=dict)  # of the files on other drives
    problems: dict[bytes, str] = field(default_factory=dict)
    unseen: set[bytes] = field(default_factory=set)  # what is at or below these may still exist
    ignored: set[bytes] = field(default_factory=set)  # files and folders left out on purpose

    def add_file(self, path: bytes, status: os.stat_result, mount: bytes) -> None:
        if not stat.S_ISREG(status.st_mode):
            self.problems[path] = "not a regular file, but a pipe, socket or device"
            return
        self.stamps[path] = stamp_of(status)
        if mount != self.top_mount:
            self.mounts[path] = mount

    def add_error(self, path: bytes, error: OSError) -> None:
        dangling = isinstance(error, FileNotFoundError) and os.path.islink(path)
        self.problems[path] = "the link's target does not exist" if dangling else unreadable(error)
        # A dangling link to a folder may be an unmounted drive.
        self.unseen.add(path + SEPARATOR if dangling else path)

    def hides(self, path: bytes) -> bool:
        """Whether `path` lies where the walk could not look."""
        while self.unseen and path not in self.unseen:
            path, name = os.path.split(path)
            if not name or path + SEPARATOR in self.unseen:
                return bool(name)
        return bool(self.unseen)


class _Entry(NamedTuple):
    path: bytes
    real: bytes
    device: int | None  # its parent's
    mount: bytes  # its parent's


def inside(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder.rstrip(SEPARATOR) + SEPARATOR)


def innermost(path: bytes, folders: Container[bytes]) -> bytes | None:
    """The nearest of `folders` at or above `path`."""
    while path and path not in folders:
        path = path.rpartition(SEPARATOR)[0]
    return path or None


def is_away(folder: bytes) -> bool:
    """Whether a folder looks as if its drive were not mounted."""
    try:
        with os.scandir(folder) as entries:
            return not any(entries)
    except OSError:
        return True


def size_of(stamp: str) -> int:
    return int(stamp.partition(":")[0])


def unreadable(error: OSError) -> str:
    return f"cannot be read: {error.strerror}"


def walk(
    top: bytes,
    ours: bytes,
    links_within: Sequence[bytes] | None,
    progress: Progress = silent,
    ignores: Ignores | None = None,
) -> Listing:
    """Everything at or below `top`, except the folder `ours` and what it `ignores`.

    Links are followed, each folder once; given `links_within`, only into those folders.
    """
    listing, visited = Listing(top, _mount_above(top)), set()
    # By identity, since a container may see our folder under two paths.
    our_status = os.stat(ours) if os.path.exists(ours) else None
    pending, linked = [_Entry(top, top, None, listing.top_mount)], list[_Entry]()
    while pending or linked:
        # Real folders first, so that a file is known by its own path and not by a link's.
        path, real, device, mount = (pending or linked).pop()
        progress(0, "Listing files")  # a large drive takes minutes, and the scan may be cancelled
        try:
            status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                listing.add_file(path, status, mount)
            elif path != top and PREVIEW_STORES.search(real):
                listing.ignored.add(path)
            elif real not in visited and not (our_status and os.path.samestat(status, our_status)):
                visited.add(real)
                mount = mount if device in (None, status.st_dev) else path
                folder = _Entry(path, real, status.st_dev, mount)
                for link in _list(listing, folder, pending, ignores):
                    if _may_follow(listing, link, ours, links_within):
                        linked.append(link)
        except OSError as error:
            listing.add_error(path, error)
    return listing


def _list(
    listing: Listing, folder: _Entry, pending: list[_Entry], ignores: Ignores | None
) -> list[_Entry]:
    """Note the folder's files, add its sub-folders to `pending`, and give its links."""
    with os.scandir(folder.path) as entries:
        visible = [e for e in entries if e.name[:1] != b"." and e.name.lower() not in HOUSEKEEPING]
    links, stamps, on_top_mount = [], listing.stamps, folder.mount == listing.top_mount
    for entry in visible:
        try:
            if ignores and ignores(
                entry.path, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            ):
                listing.ignored.add(entry.path)
            elif on_top_mount and entry.is_file(follow_symlinks=False):  # nearly all of them
                stamps[entry.path] = stamp_of(entry.stat())
            elif entry.is_symlink():
                links.append(folder._replace(path=entry.path, real=os.path.realpath(entry.path)))
            elif entry.is_dir():
                real = os.path.join(folder.real, entry.name)
                pending.append(folder._replace(path=entry.path, real=real))
            else:
                listing.add_file(entry.path, entry.stat(), folder.mount)
        except OSError as error:
            listing.add_error(entry.path, error)
    return links


def _may_follow(
    listing: Listing, link: _Entry, ours: bytes, within: Sequence[bytes] | None
) -> bool:
    if within is not None and not any(inside(link.real, folder) for folder in within):
        listing.problems[link.path] = "the link leads out of the folders that may be scanned"
        listing.unseen.add(link.path)
        return False
    return not inside(listing.top, link.real) and not inside(link.real, ours)


def _mount_above(path: bytes) -> bytes:
    while not os.path.ismount(path) and (parent := os.path.dirname(path)) != path:
        path = parent
    return path
