import os
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

from app.api.parameters import MAX_ID, Current, Items, Strict
from app.api.routing import Router
from app.errors import Invalid
from app.ingest.scan import ignore, left_out, roots
from app.ingest.scan.left_out import LeftOut, SkippedPage
from app.ingest.scan.roots import ScannedFolder
from app.store.jobs import Job, enqueue
from app.store.text import MAX_LABEL, checked, readable

router = Router(tags=["upkeep"])
MAX_PATH = 4096
PageSize = Annotated[int, Query(ge=0, le=10_000)]
Offset = Annotated[int, Query(ge=0, le=MAX_ID)]


class FolderRequest(Strict):
    path: str


class ScanRequest(FolderRequest):
    label_folders: bool = False
    """Label the unlabelled images by the names of their folders."""


class RestoreRequest(Strict):
    paths: tuple[str, ...] = ()
    """Whatever is left out at or below these."""
    all: bool = False


class Patterns(Strict):
    patterns: list[str]
    """In gitignore's syntax, relative to each scanned folder."""


@dataclass
class Forgotten:
    changed: int


@dataclass
class LeftOutPage:
    items: list[LeftOut]
    total: int


@dataclass
class Restored:
    restored: int
    jobs: list[Job]


@router.get("/admin/scan")
def scannable_folders(collection: Current) -> Items[str]:
    """The folders in which the operator allows scans."""
    return Items(sorted(set(map(readable, roots.allowed_folders(collection)))))


@router.post("/admin/scan", status_code=202)
def scan(collection: Current, body: ScanRequest) -> Job:
    """Index a folder on the server, in place."""
    path = roots.as_stored(collection, checked(body.path, "The path", MAX_PATH))
    roots.check_allowed(collection, roots.resolved(path))
    return enqueue(collection.database, "scan", path=path, label_folders=body.label_folders)


@router.get("/admin/roots")
def scanned_folders(collection: Current) -> Items[ScannedFolder]:
    """The folders that have been scanned."""
    return Items(roots.scanned_folders(collection))


@router.post("/admin/forget")
def forget(collection: Current, body: FolderRequest) -> Forgotten:
    """Take a scanned folder, or one inside it, out of the collection. Its labels are kept."""
    path = roots.as_stored(collection, checked(body.path, "The path", MAX_PATH))
    if not os.path.isabs(path):
        raise Invalid("The path must be absolute.")
    return Forgotten(left_out.forget(collection, path))


@router.get("/admin/left-out")
def list_left_out(collection: Current, limit: PageSize = 100, offset: Offset = 0) -> LeftOutPage:
    """Forgotten folders, and the files of deleted images."""
    items = left_out.list_left_out(collection)
    return LeftOutPage(items[offset : offset + limit], len(items))


@router.post("/admin/left-out/restore", status_code=202)
def restore(collection: Current, body: RestoreRequest) -> Restored:
    """The images are back when the jobs have ended."""
    if body.all == bool(body.paths):
        raise Invalid("Give either `paths` or `all`.")
    paths = [checked(path, "A path", MAX_PATH) for path in body.paths]
    if not all(map(os.path.isabs, paths)):
        raise Invalid("The paths must be absolute.")
    count, places = left_out.restore(collection, paths or None)
    return Restored(
        count, [enqueue(collection.database, "scan", path=os.fsdecode(p)) for p in places]
    )


@router.get("/admin/skipped")
def list_skipped(
    collection: Current, kind: str = "", limit: PageSize = 100, offset: Offset = 0
) -> SkippedPage:
    """The files that gave no picture at their last scan."""
    return left_out.list_skipped(collection, checked(kind, "The kind", MAX_LABEL), limit, offset)


@router.get("/admin/ignore")
def get_patterns(collection: Current) -> Patterns:
    return Patterns(patterns=ignore.list_patterns(collection))


@router.put("/admin/ignore")
def set_patterns(collection: Current, body: Patterns) -> Patterns:
    """They hold from the next scan."""
    return Patterns(patterns=ignore.change_patterns(collection, lambda _: body.patterns))
