"""Listing a folder's files. Paths are bytes, since names need not be UTF-8."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field

SEPARATOR = os.fsencode(os.sep)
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
    b"__macosx",
    b"thumbs.db",
}


@dataclass
class Listing:
    files: dict[bytes, str] = field(default_factory=dict)  # each one's stamp
    problems: dict[bytes, str] = field(default_factory=dict)
    unseen: list[bytes] = field(default_factory=list)  # what is at or below these may still exist


def inside(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder.rstrip(SEPARATOR) + SEPARATOR)


def size_of(stamp: str) -> int:
    return int(stamp.partition(":")[0])


def walk(top: bytes, ours: bytes, links_within: Sequence[bytes] | None) -> Listing:
    """Everything at or below `top`, except the folder `ours`.

    Links are followed, each folder once; given `links_within`, only into those folders.
    """
    listing = Listing()
    pending, linked = [(top, top)], []  # (path, real path)
    visited = {ours}
    while pending or linked:
        # Real folders first, so that a file is known by its own path and not by a link's.
        path, real = (pending or linked).pop()
        try:
            status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                _note_file(listing, path, status)
            elif real not in visited:
                visited.add(real)
                for entry in _visible(path):
                    if entry.is_symlink():
                        target = os.path.realpath(entry.path)
                        if _may_follow(listing, entry.path, target, top, ours, links_within):
                            linked.append((entry.path, target))
                    elif entry.is_dir():
                        pending.append((entry.path, os.path.join(real, entry.name)))
                    else:
                        _note_entry(listing, entry)
        except OSError as error:
            _note_error(listing, path, error)
    return listing


def _visible(folder: bytes) -> list[os.DirEntry[bytes]]:
    with os.scandir(folder) as entries:
        return [e for e in entries if e.name[:1] != b"." and e.name.lower() not in HOUSEKEEPING]


def _may_follow(
    listing: Listing,
    link: bytes,
    target: bytes,
    top: bytes,
    ours: bytes,
    within: Sequence[bytes] | None,
) -> bool:
    if within is not None and not any(inside(target, folder) for folder in within):
        listing.problems[link] = "the link leads out of the folders that may be scanned"
        listing.unseen.append(link)
        return False
    return not inside(top, target) and not inside(target, ours)


def _note_entry(listing: Listing, entry: os.DirEntry[bytes]) -> None:
    try:
        _note_file(listing, entry.path, entry.stat())
    except OSError as error:
        _note_error(listing, entry.path, error)


def _note_file(listing: Listing, path: bytes, status: os.stat_result) -> None:
    if stat.S_ISREG(status.st_mode):
        listing.files[path] = f"{status.st_size}:{status.st_mtime_ns}"
    else:
        listing.problems[path] = "not a regular file, but a pipe, socket or device"


def _note_error(listing: Listing, path: bytes, error: OSError) -> None:
    dangling = isinstance(error, FileNotFoundError) and os.path.islink(path)
    listing.problems[path] = "the link's target does not exist" if dangling else unreadable(error)
    # A dangling link to a folder may be an unmounted drive.
    listing.unseen.append(path + SEPARATOR if dangling else path)


def unreadable(error: OSError) -> str:
    return f"cannot be read: {error.strerror}"
