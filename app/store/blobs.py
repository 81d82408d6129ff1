"""Uploads and thumbnails, named by the SHA-256 of the picture's file."""

import os
import uuid
from pathlib import Path
from typing import Literal, Protocol

Kind = Literal["originals", "thumbnails"]


class Blobs(Protocol):
    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        """Store all of `data` or none of it."""

    def get(self, kind: Kind, digest: str) -> bytes:
        """Raises FileNotFoundError if there is no such blob."""

    def delete(self, kind: Kind, digest: str) -> None:
        """Deleting a blob that is not there is no error."""


def blob_name(kind: Kind, digest: str) -> str:
    return f"{kind}/{digest[:2]}/{digest}"


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, kind: Kind, digest: str, data: bytes) -> None:
        path = self._path(kind, digest)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as file:
                file.write(data)
                # A thumbnail lost to a power cut is drawn again; an upload cannot be.
                if kind == "originals":
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise

    def get(self, kind: Kind, digest: str) -> bytes:
        return self._path(kind, digest).read_bytes()

    def delete(self, kind: Kind, digest: str) -> None:
        self._path(kind, digest).unlink(missing_ok=True)

    def _path(self, kind: Kind, digest: str) -> Path:
        return self.folder / blob_name(kind, digest)
