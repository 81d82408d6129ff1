"""Adding pictures that are sent to us, of which we keep the file."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from app.collection import Collection
from app.errors import Invalid, TooLarge
from app.ingest.folder_labels import Folder, Labelled, folder_labels, give_labels
from app.ingest.pipeline import Transaction, batches, commit, prepare
from app.ingest.redraw import redraw
from app.store.images import insert_images, update_images
from app.store.label_history import note_sent, read_names, read_sent
from app.store.labels import labels_of, set_labels
from app.store.metadata import Metadata, check_metadata, index_metadata
from app.store.pictures import digest_of, drop_pictures, erase_blobs
from app.store.text import MAX_KEY, MAX_NAME, checked, clean_labels, name_columns
from app.store.uploads import Identity, UploadedImage, find_uploads


@dataclass
class Upload:
    name: str
    size: int
    read: Callable[[], bytes]
    labels: list[str] | None = None  # none leaves an image's labels as they are
    key: str | None = None
    metadata: Metadata | None = None

    def __post_init__(self) -> None:
        self.name = checked(self.name, "A file's name", MAX_NAME)
        self.labels = clean_labels(self.labels or [])
        self.key = checked(self.key or "", "A key", MAX_KEY) or None
        self.metadata = None if self.metadata is None else check_metadata(self.metadata)


@dataclass
class Receipt:
    id: int | None
    name: str
    key: str | None
    status: Literal["created", "exists", "updated", "failed"]
    error: str | None = None


@dataclass
class FolderUpload(Labelled):
    items: list[Receipt] = field(default_factory=list)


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
        prepared = prepare(collection, dict(zip(digests, files, strict=True)), keep_originals=True)
        with commit(collection, prepared) as transaction:
            recorded, freed = _record(transaction, list(zip(batch, digests, strict=True)))
        erase_blobs(collection.database, collection.blobs, freed)
        # A picture that was known already may be that of a file which is left out.
        known = (r for r, d in zip(recorded, digests, strict=True) if d not in prepared.pictures)
        redraw(collection, [each.id for each in known if each.id and each.status != "exists"])
        receipts += recorded
    return receipts


def upload_folders(
    collection: Collection, uploads: Sequence[Upload], folders: object = ()
) -> FolderUpload:
    """Upload, and label by the folders in the files' names. No label is replaced.

    An upload that is sent in parts gives all its `folders` each time, so that the parts agree.
    """
    if not isinstance(folders, list | tuple) or not all(isinstance(f, str) for f in folders):
        raise Invalid('`folders` must be a list of folders, such as ["cats", "cats/2019"].')
    named = [_parts(checked(folder, "A folder's name", MAX_NAME)) for folder in folders]
    own = [_parts(each.name)[:-1] for each in uploads]
    labels = folder_labels({*named, *own})
    done = FolderUpload(items=upload(collection, uploads))
    wanted: dict[int, str] = {}
    for receipt, folder in zip(done.items, own, strict=True):
        if receipt.id and (label := labels[folder]):
            wanted.setdefault(receipt.id, label)
    give_labels(collection, wanted, done)
    given = {i for ranges in done.labelled_ids.values() for a, b in ranges for i in range(a, b + 1)}
    for receipt in done.items:
        if receipt.id in given and receipt.status == "exists":
            receipt.status = "updated"
    return done


def _parts(path: str) -> Folder:
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def _record(write: Transaction, batch: list[tuple[Upload, str]]) -> tuple[list[Receipt], list[str]]:
    """Write the batch's images. Gives the receipts, and the digests of the pictures replaced."""
    connection, state, picture_ids, failures = write
    # The first upload of each image: one picture may come twice without a key.
    first: dict[Identity, tuple[Upload, int]] = {}
    for each, digest in batch:
        if picture_id := picture_ids.get(digest):
            first.setdefault(each.key or picture_id, (each, picture_id))
    stored = find_uploads(connection, first)
    ids = [image.id for image in stored.values()]
    labels, sent = labels_of(connection, ids), read_sent(connection, ids)
    names = read_names(connection) if any(each.labels for each, _ in batch) else None
    created = _create(write, {key: each for key, each in first.items() if key not in stored})
    stored |= created
    receipts, replaced, relabelled = [], [], {}
    for each, digest in batch:
        if digest in failures:
            receipts.append(Receipt(None, each.name, each.key, "failed", failures[digest]))
            continue
        image = stored[identity := each.key or picture_ids[digest]]
        receipts.append(receipt := Receipt(image.id, each.name, each.key, "exists"))
        # The labels of last time are no news, and must not undo what a person has done since.
        if names and each.labels and each.labels != sent.get(image.id):
            today = names.all_today(each.labels)
            receipt.status = "exists" if today == labels.get(image.id) else "updated"
            relabelled[image.id] = labels[image.id] = today
            sent[image.id] = each.labels
        if created.pop(identity, None):
            receipt.status = "created"
        elif changes := _changes(image, each, picture_ids[digest]):
            receipt.status = "updated"
            replaced += [image.picture_id] * ("picture_id" in changes)
            update_images(connection, state, {image.id: changes})
            if "metadata" in changes:
                index_metadata(connection, {image.id: each.metadata})
                stored[identity] = image._replace(metadata=each.metadata)
    set_labels(connection, state, relabelled)
    note_sent(connection, {image_id: sent[image_id] for image_id in relabelled})
    return receipts, drop_pictures(connection, state, replaced)


def _create(
    write: Transaction, uploads: dict[Identity, tuple[Upload, int]]
) -> dict[Identity, UploadedImage]:
    rows = [
        {"picture_id": picture_id, "uploaded": True, "key": each.key, "metadata": each.metadata}
        | name_columns(each.name)
        for each, picture_id in uploads.values()
    ]
    ids = insert_images(write.connection, write.state, rows)
    created = {
        identity: UploadedImage(image_id, picture_id, each.name, each.metadata)
        for image_id, (identity, (each, picture_id)) in zip(ids, uploads.items(), strict=True)
    }
    index_metadata(write.connection, {i.id: i.metadata for i in created.values() if i.metadata})
    return created


def _changes(image: UploadedImage, each: Upload, picture_id: int) -> dict[str, Any]:
    """What sending it again alters. Omitted metadata stays, and so does a name without a key."""
    changes: dict[str, Any] = {}
    if each.key and each.name != image.name:
        changes |= name_columns(each.name)
    if picture_id != image.picture_id:
        changes["picture_id"] = picture_id
    if each.metadata not in (None, image.metadata):
        changes["metadata"] = each.metadata
    return changes
