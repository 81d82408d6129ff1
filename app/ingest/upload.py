"""Adding pictures that are sent to us, of which we keep the file."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, select

from app.collection import Collection
from app.errors import Invalid, TooLarge
from app.ingest.pipeline import Intake, batches
from app.store.database import State
from app.store.images import insert_images, update_images
from app.store.metadata import Metadata, check_metadata, index_metadata
from app.store.pictures import digest_of, drop_pictures, erase_blobs
from app.store.tables import images
from app.store.text import MAX_KEY, MAX_NAME, checked, clean_label, name_columns


@dataclass
class Upload:
    name: str
    size: int
    read: Callable[[], bytes]
    label: str | None = None
    key: str | None = None
    metadata: Metadata | None = None

    def __post_init__(self) -> None:
        self.name = checked(self.name, "A file's name", MAX_NAME)
        self.label = clean_label(self.label)
        self.key = checked(self.key or "", "A key", MAX_KEY) or None
        self.metadata = None if self.metadata is None else check_metadata(self.metadata)


@dataclass
class Receipt:
    id: int | None
    name: str
    status: Literal["created", "exists", "updated", "failed"]
    error: str | None = None


def upload(collection: Collection, uploads: Sequence[Upload]) -> list[Receipt]:
    """Add or update an image for each upload; one that is no picture fails alone."""
    if len(uploads) > (limit := collection.settings.max_batch):
        raise TooLarge(f"The request has {len(uploads)} files; the limit is {limit}.")
    for each in uploads:
        if each.size > (limit := collection.settings.max_file_mb) << 20:
            raise TooLarge(f"{each.name} is larger than the limit of {limit} MB.")
    for key, count in Counter(each.key for each in uploads if each.key).items():
        if count > 1:
            raise Invalid(f"The key {key!r} is given to {count} files; it must name one image.")
    receipts = []
    for batch in batches(uploads, lambda each: each.size):
        files = [each.read() for each in batch]
        digests = [digest_of(data) for data in files]
        intake = Intake(collection, dict(zip(digests, files, strict=True)), keep=True)
        with intake.commit() as (connection, state, outcomes):
            recorded, freed = _record(connection, state, batch, [outcomes[d] for d in digests])
        erase_blobs(collection.database, collection.blobs, freed)
        receipts += recorded
    return receipts


Identity = str | int  # the caller's key or, without one, the picture's id


def _record(
    connection: Connection, state: State, batch: list[Upload], outcomes: list[int | str]
) -> tuple[list[Receipt], list[str]]:
    """Write the batch's images. Gives the receipts, and the digests of the pictures replaced."""
    good = [(each, p) for each, p in zip(batch, outcomes, strict=True) if isinstance(p, int)]
    rows = _existing(connection, good)
    created = _create(connection, state, [(e, p) for e, p in good if (e.key or p) not in rows])
    rows |= created
    receipts, replaced = [], []
    for each, outcome in zip(batch, outcomes, strict=True):
        if isinstance(outcome, str):
            receipts.append(Receipt(None, each.name, "failed", outcome))
            continue
        row = rows[each.key or outcome]
        receipts.append(receipt := Receipt(row["id"], each.name, "exists"))
        if created.pop(each.key or outcome, None):
            receipt.status = "created"
        elif changes := _changes(row, each, outcome):
            receipt.status = "updated"
            replaced += [row["picture_id"]] * ("picture_id" in changes)
            row |= changes
            update_images(connection, state, {row["id"]: changes})
            index_metadata(connection, {row["id"]: row["metadata"]})
    return receipts, drop_pictures(connection, state, replaced)


def _create(
    connection: Connection, state: State, uploads: list[tuple[Upload, int]]
) -> dict[Identity, dict[str, Any]]:
    rows: dict[Identity, dict[str, Any]] = {}
    for each, picture_id in uploads:
        rows.setdefault(each.key or picture_id, _row(each, picture_id))
    ids = insert_images(connection, state, list(rows.values()))
    for row, image_id in zip(rows.values(), ids, strict=True):
        row["id"] = image_id
    index_metadata(connection, {r["id"]: r["metadata"] for r in rows.values() if r["metadata"]})
    return rows


def _existing(
    connection: Connection, uploads: list[tuple[Upload, int]]
) -> dict[Identity, dict[str, Any]]:
    keyed = images.c.key.in_([each.key for each, _ in uploads if each.key])
    same = images.c.picture_id.in_([picture_id for each, picture_id in uploads if not each.key])
    unkeyed = same & images.c.uploaded & images.c.key.is_(None)
    return {
        row.key or row.picture_id: row._asdict()
        for condition in (keyed, unkeyed)
        for row in connection.execute(select(images).where(condition))
    }


def _row(each: Upload, picture_id: int) -> dict[str, Any]:
    given = {"label": each.label, "key": each.key, "metadata": each.metadata}
    return {"picture_id": picture_id, "uploaded": True, **name_columns(each.name), **given}


def _changes(row: dict[str, Any], each: Upload, picture_id: int) -> dict[str, Any]:
    """What sending it again alters. What the caller leaves out stays, and so does a plain name."""
    wanted = _row(each, picture_id)
    if each.key is None:
        wanted = {"label": each.label, "metadata": each.metadata}
    return {name: new for name, new in wanted.items() if new is not None and new != row[name]}
