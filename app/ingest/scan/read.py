"""Reading a scan's files ahead of the database, so that disks and cores are both kept busy."""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from app.collection import Collection
from app.ingest.pipeline import Prepared, batches, prepare
from app.ingest.scan.walk import size_of, unreadable
from app.store.pictures import digest_of
from features.image.errors import is_passing
from features.image.formats import HEAD_BYTES, skipped_kind

BATCHES_AHEAD = 2


class File(NamedTuple):
    """A file as read: with a digest, a problem, or the kind for which it is skipped."""

    path: bytes
    digest: str | None = None
    data: bytes = b""
    problem: str | None = None
    transient: bool = False  # the problem may pass without the file changing
    kind: str | None = None  # of a file that is skipped


def read_file(max_mb: int, path: bytes) -> File:
    try:
        with open(path, "rb", buffering=0) as file:
            if kind := skipped_kind(path, file.read(HEAD_BYTES)):
                return File(path, kind=kind)
            file.seek(0)
            if os.fstat(file.fileno()).st_size > max_mb << 20:
                return File(path, problem=f"the file is larger than the limit of {max_mb} MB")
            data = file.readall()
    except OSError as error:
        return File(path, problem=unreadable(error), transient=True)
    return File(path, digest_of(data), data)


def read_batches(
    collection: Collection, paths: Sequence[bytes], stamps: Mapping[bytes, str]
) -> Iterator[tuple[list[File], Prepared]]:
    """The files in order, in batches that are decoded and ready to commit."""

    def read(batch: list[bytes]) -> tuple[list[File], Prepared]:
        files = collection.wait_for(partial(read_file, collection.settings.max_file_mb), batch)
        contents = {file.digest: file.data for file in files if file.digest}
        prepared = prepare(collection, contents, keep_originals=False)
        passing = {digest: why for digest, why in prepared.failures.items() if is_passing(why)}
        return [
            File(file.path, problem=passing[file.digest], transient=True)
            if file.digest in passing
            else file
            for file in files
        ], prepared

    with ThreadPoolExecutor(BATCHES_AHEAD) as pool:
        ahead: deque[Future[tuple[list[File], Prepared]]] = deque()
        for batch in batches(paths, lambda path: size_of(stamps[path])):
            ahead.append(pool.submit(read, batch))
            if len(ahead) > BATCHES_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
