"""A snapshot's list of its own files, by which damage is noticed."""

import json
import os
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from app.store.blobs import BLOCK

NAME = "manifest.json"
FORMAT = 3  # raise it when the files' meaning changes, and all snapshots are built again
Stamp = tuple[int, int]


class Damaged(Exception):
    pass


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


def write_manifest(folder: Path, **facts: Any) -> None:
    files = {p.name: [*stamp_of(p.stat()), _checksum(p)] for p in folder.iterdir()}
    body = json.dumps({"format": FORMAT, "files": files, **facts}).encode()
    (folder / NAME).write_bytes(b"%08x\n%b" % (zlib.crc32(body), body))


def read_manifest(folder: Path, *, thorough: bool = False) -> dict[str, Any]:
    """Raises Damaged. Unless `thorough`, reads only the files that were touched since the build."""
    try:
        checksum, _, body = (folder / NAME).read_bytes().partition(b"\n")
        if checksum != b"%08x" % zlib.crc32(body) or json.loads(body)["format"] != FORMAT:
            raise Damaged(f"{NAME} is damaged, or from another release")
        manifest: dict[str, Any] = json.loads(body)
        for name, (size, time, expected) in manifest["files"].items():
            stamp = stamp_of((path := folder / name).stat())
            if stamp == (size, time) and not thorough:
                continue
            if expected != (_checksum(path) if thorough else _known_checksum(path, stamp)):
                raise Damaged(f"{name} is damaged")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        raise Damaged(f"{Path(error.filename).name} is missing") from error
    return manifest


@lru_cache(maxsize=32)
def _known_checksum(path: Path, stamp: Stamp) -> int:
    return _checksum(path)


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            checksum = zlib.crc32(block, checksum)
    return checksum
