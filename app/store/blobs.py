"""Uploads and thumbnails, named by the SHA-256 of the picture's file."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, Protocol

Kind = Literal["originals", "thumbnails"]
KINDS: tuple[Kind, ...] = ("originals", "thumbnails")
DIGEST = re.compile("[0-9a-f]{64}")
BLOCK = 1 << 20


class Blobs(Protocol):
    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        """Store all of `data` or none of it."""

    def get(self, kind: Kind, digest: str) -> bytes:
        """Raises FileNotFoundError if there is no such blob."""

    def open(self, kind: Kind, digest: str) -> IO[bytes]:
        """The same as a seekable file, which takes no memory and outlives a delete."""

    def delete(self, kind: Kind, digest: str) -> None:
        """Deleting a blob that is not there is no error."""

    def digests(self, kind: Kind) -> Iterator[str]:
        """Of all that is stored, half-written blobs included."""


def blob_name(kind: Kind, digest: str) -> str:
    return f"{kind}/{digest[:2]}/{digest}"


def is_whole_jpeg(data: bytes) -> bool:
    """A thumbnail is not synced, so a power cut may leave it empty, short or zeroed."""
    return data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")


def sync_folder(folder: Path) -> None:
    """Make a rename last. Some network drives can sync no folder, and need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        try:
            self._write(kind, digest, data)
        except FileNotFoundError:  # the folder's first blob, or a delete took the draft
            folder = self.folder / kind
            for name in ("partial", digest[:2]):
                (folder / name).mkdir(parents=True, exist_ok=True)
            if kind == "originals":
                sync_folder(folder)
                sync_folder(self.folder)
            self._write(kind, digest, data)

    def get(self, kind: Kind, digest: str) -> bytes:
        with open(self._path(kind, digest), "rb", buffering=0) as file:
            return file.readall()

    def open(self, kind: Kind, digest: str) -> IO[bytes]:
        return open(self._path(kind, digest), "rb")

    def delete(self, kind: Kind, digest: str) -> None:
        drafts = (p for p in (self.folder / kind).glob("partial/*") if p.stem == digest)
        for path in (Path(self._path(kind, digest)), *drafts):
            path.unlink(missing_ok=True)

    def digests(self, kind: Kind) -> Iterator[str]:
        for _, _, names in os.walk(self.folder / kind):
            yield from (found[0] for found in map(DIGEST.match, names) if found)

    def drafts(self) -> Iterator[Path]:
        """Files that are being written, or were when a process died."""
        for kind in KINDS:
            yield from (p for p in (self.folder / kind).glob("*/*.*") if DIGEST.match(p.name))

    def _write(self, kind: Kind, digest: str, data: bytes) -> None:
        path = self._path(kind, digest)
        draft = f"{self.folder}/{kind}/partial/{digest}.{os.urandom(16).hex()}"
        # A thumbnail lost to a power cut is drawn again; an upload cannot be.
        durable = kind == "originals"
        try:
            with open(draft, "wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, path)
        except OSError:
            Path(draft).unlink(missing_ok=True)
            raise
        if durable:
            sync_folder(Path(path).parent)

    def _path(self, kind: Kind, digest: str) -> str:
        return f"{self.folder}/{blob_name(kind, digest)}"
