"""The multipart parser of every route. A request's files share one temporary file.

Starlette's own keeps each file of up to 1 MB in memory, and opens a descriptor for each larger one.
"""

import io
import threading
from collections.abc import AsyncGenerator
from tempfile import SpooledTemporaryFile
from typing import Any

import starlette.requests
from starlette.datastructures import FormData, Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from app.api.bodies import SMALL, current_body

MAX_FIELDS = 5_000
MAX_TEXT_MB = 20  # 1,000 files, each with the largest metadata, key and name


def install_parser() -> None:
    """Starlette has no setting for this, and a route that forgot to ask for it would be open."""
    vars(starlette.requests)["MultiPartParser"] = SpoolingParser


class Spool:
    """Files one after another. It closes with the last of them."""

    def __init__(self) -> None:
        self.file = SpooledTemporaryFile(SMALL)  # noqa: SIM115
        self.lock = threading.Lock()
        self.readers = 0


class Slice(io.RawIOBase):
    """One of a spool's files: written once, to the spool's end, and then read."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._start = self._size = self._position = 0
        spool.readers += 1

    def append(self, data: bytes) -> int:
        """Gives the new size."""
        if not self._size:
            self._start = self._spool.file.tell()
        self._size += self._spool.file.write(data)
        return self._size

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        with self._spool.lock:
            self._spool.file.seek(self._start + self._position)
            data = self._spool.file.read(left if size is None or size < 0 else min(size, left))
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._spool.readers -= 1
            if not self._spool.readers:
                self._spool.file.close()


class SpooledUpload(UploadFile):
    """Writing to the page cache takes less time than handing the work to a thread would."""

    file: Any

    async def write(self, data: bytes) -> None:
        self.size = size = self.file.append(data)
        body = current_body.get()
        body.largest_file = max(body.largest_file, size)

    async def seek(self, offset: int) -> None:
        self.file.seek(offset)

    async def close(self) -> None:
        self.file.close()


class SpoolingParser(MultiPartParser):
    def __init__(self, headers: Headers, stream: AsyncGenerator[bytes, None], **limits: Any):
        super().__init__(headers, stream, **limits | {"max_fields": MAX_FIELDS})
        self._spool, self._text_bytes = Spool(), 0

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        part = self._current_part
        self._count_text(b"".join(name + value for name, value in part.item_headers))
        if empty := part.file:
            empty.file.close()
            file: Any = Slice(self._spool)
            part.file = SpooledUpload(file, size=0, filename=empty.filename, headers=empty.headers)

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._current_part.file is None:
            self._count_text(data[start:end])
        super().on_part_data(data, start, end)

    def _count_text(self, text: bytes) -> None:
        self._text_bytes += len(text)
        if self._text_bytes > MAX_TEXT_MB << 20:
            raise HTTPException(413, f"The form's text is over the limit of {MAX_TEXT_MB} MB.")
        current_body.get().hold(text)

    async def parse(self) -> FormData:
        try:
            return await super().parse()
        except BaseException:
            self._spool.file.close()
            raise
