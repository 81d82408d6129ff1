"""A backup's format: a tar of a marker, the blobs, a SQLite database, and checksums.

An upload is checked against its name, which is its SHA-256. The backups of 0.1.0 have neither
marker nor checksums.
"""

import json
import os
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from app.errors import Invalid
from app.progress import Progress
from app.store.blobs import BLOCK, Kind

MARKER, DATABASE, CHECKSUMS = "lookalike-backup", "lookalike.db", "checksums.json"
FORMAT = b"2\n"
BLOB = re.compile(r"(originals|thumbnails)/([0-9a-f]{64})")
_BLANK = tarfile.TarInfo().tobuf(tarfile.GNU_FORMAT)
_BLANK_SUM = int(_BLANK[148:154], 8) - sum(_BLANK[124:136])  # its checksum, less its size's digits


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK), b"")


def tar_header(name: str, size: int) -> bytes:
    """What `tarfile` writes in GNU's format for a name of up to 100 bytes, ten times as fast."""
    length = b"%011o\0" % size if size < 8**11 else b"\x80" + size.to_bytes(11)
    total = _BLANK_SUM + sum((encoded := name.encode()) + length)
    checksum = b"%06o\0 " % total
    parts = encoded.ljust(100, b"\0"), _BLANK[100:124], length, _BLANK[136:148], checksum
    return b"".join((*parts, _BLANK[156:]))


class Checksums(dict[str, int]):
    """One running CRC-32 of names and contents for the thumbnails, and one for the database."""

    def add(self, name: str, block: bytes) -> None:
        if (part := name.partition("/")[0]) in ("thumbnails", DATABASE):
            self[part] = zlib.crc32(block, self.get(part, 0))


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._checksums = file, Checksums()
        self.add(MARKER, FORMAT)

    def add(self, name: str, content: bytes | IO[bytes]) -> None:
        """A file is read from its start, and closed."""
        if isinstance(content, bytes):
            return self._add(name, len(content), [content])
        with content:
            size, _ = content.seek(0, os.SEEK_END), content.seek(0)
            return self._add(name, size, blocks_of(content))

    def finish(self, database: Path) -> None:
        """These come last, so that a backup that was cut short is never taken for a whole one."""
        self.add(DATABASE, database.open("rb"))
        self.add(CHECKSUMS, json.dumps(self._checksums).encode())
        self._file.write(bytes(2 * tarfile.BLOCKSIZE))

    def _add(self, name: str, size: int, blocks: Iterable[bytes]) -> None:
        self._file.write(tar_header(name, size))
        self._checksums.add(name, name.encode())
        for block in blocks:
            self._checksums.add(name, block)
            self._file.write(block)
        self._file.write(bytes(-size % tarfile.BLOCKSIZE))


class Reader:
    def __init__(self, source: Path, database: Path) -> None:
        self.source, self.database = source, database
        self.thumbnails_whole = True  # known once `blobs` has ended

    def blobs(self, progress: Progress, *, past_damage: bool) -> Iterator[tuple[Kind, str, bytes]]:
        """Writes the database on the way, and refuses the backup if that is not whole."""
        found, notes = Checksums(), {}
        try:
            for name, content in self._members(progress, past_damage):
                found.add(name, name.encode())
                if blob := BLOB.fullmatch(name):
                    found.add(name, data := content.read())
                    yield cast(Kind, blob[1]), blob[2], data
                elif name == DATABASE:
                    with self.database.open("wb") as file:
                        for block in blocks_of(content):
                            found.add(name, block)
                            file.write(block)
                elif name in (MARKER, CHECKSUMS):
                    notes[name] = content.read(BLOCK)
        except tarfile.TarError as error:
            raise self.refusal(str(error)) from error
        if not self.database.exists():
            raise self.refusal("it holds no database")
        if notes:
            self._compare(found, notes)

    def refusal(self, cause: str) -> Invalid:
        return Invalid(
            f"{self.source} is no Lookalike backup, or is damaged or cut short: {cause}."
        )

    def _members(self, progress: Progress, past_damage: bool) -> Iterator[tuple[str, IO[bytes]]]:
        size = self.source.stat().st_size
        with tarfile.open(self.source, "r:", ignore_zeros=past_damage) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # or it grows with the backup
                progress(member.offset / size, "Copying pictures")
                if member.isfile() and (content := archive.extractfile(member)):
                    yield member.name, content

    def _compare(self, found: Checksums, notes: dict[str, bytes]) -> None:
        if (marker := notes.get(MARKER, FORMAT)) != FORMAT and marker.strip().isdigit():
            raise Invalid(f"{self.source} is from a newer Lookalike: upgrade.")
        try:
            expected = dict(json.loads(notes.get(CHECKSUMS, b"")))
        except (ValueError, TypeError):
            raise self.refusal("its checksums cannot be read") from None
        if expected.get(DATABASE) != found[DATABASE]:
            raise self.refusal("its database differs from its checksum")
        self.thumbnails_whole = expected.get("thumbnails") == found.get("thumbnails")
