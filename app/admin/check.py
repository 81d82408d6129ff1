"""Verifying the store, and mending what can be mended."""

import io
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from app.collection import Collection
from app.errors import Conflict
from app.images.files import digest_of_file, draw_thumbnail, read_original
from app.progress import Progress, part, silent
from app.store.blobs import KINDS, FolderBlobs, Kind, is_whole_jpeg
from app.store.database import chunks
from app.store.images import images_showing
from app.store.integrity import database_damage, ever_held_images
from app.store.listings import Source, read_sources
from app.store.loose_blobs import GRACE_SECONDS, due_blobs
from app.store.models import active_model, usable_space
from app.store.pictures import erase_unneeded, needed_blobs
from app.store.scratch import abandoned_folders, is_restoring
from features.image.decode import PictureError


@dataclass
class Finding:
    problem: str
    repaired: bool = False


Repair = Callable[[], object] | None
Problems = Iterator[tuple[str, Repair]]


def check(
    collection: Collection, progress: Progress = silent, *, repair: bool = False
) -> list[Finding]:
    """Safe while a server runs. Scanned files are not read, unless a repair needs one."""
    progress(0, "Checking the database")
    if damage := database_damage(collection.database):
        # Nothing that it says about the files can be trusted.
        return [Finding(f"The database is damaged ({damage}): restore a backup.")]
    findings = []
    for step, problems in enumerate((_uploads, _thumbnails, _leftovers, _caches)):
        for problem, mend in problems(collection, part(progress, step / 4, (step + 1) / 4)):
            findings.append(finding := Finding(problem))
            if repair and mend:
                try:
                    mend()
                    finding.repaired = True
                except (Conflict, PictureError) as error:
                    finding.problem += f" {error}"
    return findings


def _uploads(collection: Collection, progress: Progress) -> Problems:
    def is_whole(digest: str) -> bool:
        with suppress(FileNotFoundError), collection.blobs.open("originals", digest) as file:
            return digest_of_file(file) == digest
        return False

    def copy_from(source: Source) -> None:
        collection.blobs.put("originals", source.digest, read_original(collection, source))

    for sources in _faulty(collection, "originals", is_whole, progress):
        twin = next((partial(copy_from, each) for each in sources.values() if each.path), None)
        for image_id, source in sources.items():
            if source.path is None:
                name = f"The uploaded file of image {image_id} ({source.name})"
                yield f"{name} is missing or damaged: upload it again.", twin


def _thumbnails(collection: Collection, progress: Progress) -> Problems:
    def is_whole(digest: str) -> bool:
        try:
            data = collection.blobs.get("thumbnails", digest)
        except FileNotFoundError:
            return False
        with suppress(OSError, ValueError), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            image.draft("L", (1, 1))
            image.load()
            return is_whole_jpeg(data)
        return False

    for sources in _faulty(collection, "thumbnails", is_whole, progress):
        for image_id, source in list(sources.items())[:1]:
            problem = f"The thumbnail of image {image_id} ({source.name}) is missing or damaged."
            yield problem, partial(draw_thumbnail, collection, image_id)


def _faulty(
    collection: Collection, kind: Kind, is_whole: Callable[[str], bool], progress: Progress
) -> Iterator[dict[int, Source]]:
    """For each blob that is needed and not whole, the images that still show its picture."""
    with collection.database.read() as connection:
        digests = sorted(needed_blobs(connection)[kind])
    for step, batch in enumerate(chunks(digests, 256)):
        progress(256 * step / len(digests), f"Checking {kind}")
        for digest, whole in zip(batch, collection.wait_for(is_whole, batch), strict=True):
            if not whole:
                with collection.database.read() as connection:
                    ids = images_showing(connection, [digest]).get(digest, ())
                    sources = read_sources(connection, sorted(ids))
                yield sources


def _leftovers(collection: Collection, progress: Progress) -> Problems:
    progress(0, "Looking for leftovers")
    database, blobs, folder = collection.database, collection.blobs, collection.settings.data_dir
    if is_restoring(folder):
        return
    stored = {kind: set(blobs.digests(kind)) for kind in KINDS}
    with database.read() as connection:
        needed, used = needed_blobs(connection), ever_held_images(connection)
        noted = {digest for _, digest in due_blobs(connection, math.inf)}
    for kind in KINDS:
        unneeded = stored[kind] - needed[kind]
        # A database that never held an image may just be the wrong one for these files.
        foreign = set() if used else unneeded - noted
        if own := sorted(unneeded - foreign):
            erase = partial(erase_unneeded, database, blobs, own)
            yield f"{len(own)} {kind} belong to no image.", erase
        if foreign:
            yield (
                f"{len(foreign)} {kind} are another collection's: is this the right database?",
                None,
            )
    for draft in blobs.drafts() if isinstance(blobs, FolderBlobs) else ():
        if _is_old(draft):
            yield f"{draft} was left half written.", partial(draft.unlink, missing_ok=True)
    for scratch in abandoned_folders(folder):
        yield f"{scratch} was left by a backup or a restore.", partial(shutil.rmtree, scratch)


def _is_old(draft: Path) -> bool:
    with suppress(FileNotFoundError):
        return draft.stat().st_mtime < time.time() - GRACE_SECONDS
    return False


def _caches(collection: Collection, progress: Progress) -> Problems:
    def rebuild() -> None:
        verify(discard=True)
        with database.write():
            pass  # a new revision, on which every process looks at the index again
        collection.index.refresh(progress)

    progress(0, "Checking the index")
    database = collection.database
    state = database.state()
    if warning := active_model(database, state)[1]:
        yield warning, None
    verify = partial(collection.index.snapshots.verify, state, usable_space(database, state))
    if damage := verify(discard=False):
        yield f"In the index, {damage}.", rebuild
