"""Reading what the files say, for pictures that an earlier release stored without it."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.collection import Collection
from app.ingest.backfill import Backfill, backfill
from app.progress import Progress, silent
from app.store.said import fill_embedded
from app.store.words import Fields, unread
from features.image.decode import PictureError, decode
from features.image.errors import is_passing


@dataclass
class Unread:
    waiting: int  # pictures whose files cannot be had now
    reason: str | None


def fill_metadata(collection: Collection, progress: Progress = silent) -> Unread:
    def read(data: bytes) -> Fields | None:
        try:
            limit = collection.settings.max_pixels
            return decode(data, side=1, max_pixels=limit, embedded=True).embedded
        except PictureError as error:
            return None if is_passing(str(error)) else {}

    def fill(files: Mapping[str, bytes]) -> Mapping[str, str]:
        found = dict(zip(files, collection.wait_for(read, list(files.values())), strict=True))
        with collection.database.write() as (connection, state):
            fill_embedded(connection, state, {d: f for d, f in found.items() if f is not None})
        return {digest: "memory ran short" for digest, fields in found.items() if fields is None}

    problems = backfill(collection, Backfill("Reading dates and captions", unread, fill), progress)
    return Unread(len(problems), problems[0].reason if problems else None)
