"""Verdicts on pairs of pictures: the stored one, or else from thumbnails and then the files."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from app.collection import Collection
from app.errors import Conflict, NotFound
from app.images.duplicates.places import DistinctFile, source_of
from app.images.files import draw_thumbnail, read_original
from app.progress import Progress
from app.store.blobs import is_whole_jpeg
from app.store.verdicts import Pair, StoredVerdict, save_verdicts
from features.compare.verdict import UNRELATED, Verdict
from features.image.decode import decode
from features.image.errors import PictureError

if TYPE_CHECKING:
    from features.compare.files import File
    from features.compare.pixels import Pixels

SAVE_SECONDS = 10  # a job that is stopped loses no more work than this


class Comparer:
    def __init__(
        self,
        collection: Collection,
        files: Mapping[int, Sequence[DistinctFile]],
        stored: dict[Pair, StoredVerdict | None],
        progress: Progress,
    ) -> None:
        self.collection, self.files, self.stored = collection, files, stored
        self.progress, self.done = progress, 0.0
        self.unreadable: set[int] = set()
        self._unsaved: dict[Pair, StoredVerdict] = {}
        self._saved_at = time.monotonic()
        self._file = lru_cache(maxsize=2)(self._read_file)
        self._thumbnail = lru_cache(maxsize=64)(self._read_thumbnail)

    def verdict(self, first: int, second: int) -> Verdict:
        if first > second:
            return self.verdict(second, first).swapped()
        if known := self.stored.get((first, second)):
            return Verdict(*known)
        self.progress(self.done, "Comparing pictures")
        try:
            found = self._compare(first, second)
        except _Unreadable:  # for now: no verdict is stored
            return UNRELATED
        self.stored[first, second] = self._unsaved[first, second] = found
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self.save()
        return found

    def save(self) -> None:
        if self._unsaved:
            with self.collection.database.write(revise=False) as (connection, _):
                save_verdicts(connection, self._unsaved)
        self._unsaved, self._saved_at = {}, time.monotonic()

    def _compare(self, first: int, second: int) -> Verdict:
        # Imported here, as a run that finds every verdict stored needs none of it.
        from features.compare.edits import find_edits
        from features.compare.files import compare_files
        from features.compare.pixels import is_sparse, may_be_same, same_shape

        if self.unreadable & {first, second}:
            raise _Unreadable
        images = [self.files[each][0].image for each in (first, second)]
        thumbnails = self._thumbnail(first), self._thumbnail(second)
        raw = [image.media_type == "image/x-raw" for image in images]
        alike = same_shape(*((each.height, each.width) for each in images)) and not any(raw)
        alike = alike and may_be_same(*thumbnails)
        if alike:
            try:
                if found := compare_files(self._file(first), self._file(second)):
                    return found
            except (PictureError, MemoryError) as error:  # in a later frame
                raise _Unreadable from error
        edits = find_edits(*thumbnails)
        if raw[0] != raw[1] and edits != UNRELATED:
            return Verdict(False, raw[0] - raw[1], ("raw", *(edits.differences if edits else ())))
        # A change too small for a thumbnail is a blink in a photo, but another sum on a form.
        return edits or (UNRELATED if is_sparse(thumbnails[0]) else Verdict(False, 0, ("changed",)))

    def _read_file(self, picture_id: int) -> "File":
        from features.compare.files import File

        for each in self.files[picture_id]:
            with suppress(Conflict, PictureError):
                data = read_original(self.collection, source_of(each.image))
                return File(data, self.collection.settings.max_pixels)
        self.unreadable.add(picture_id)
        raise _Unreadable

    def _read_thumbnail(self, picture_id: int) -> "Pixels":
        image = self.files[picture_id][0].image
        with suppress(FileNotFoundError, PictureError):
            if is_whole_jpeg(data := self.collection.blobs.get("thumbnails", image.digest)):
                return decode(data, side=320).pixels
        with suppress(Conflict, NotFound, PictureError):
            return decode(draw_thumbnail(self.collection, image.id), side=320).pixels
        self.unreadable.add(picture_id)
        raise _Unreadable


class _Unreadable(Exception):
    pass
