from fastapi import APIRouter

from app.api.parameters import Current, Items, Strict
from app.ingest.scan.roots import allowed_folders, check_allowed, resolved
from app.store.jobs import Job, enqueue
from app.store.text import checked, readable

router = APIRouter(tags=["upkeep"])


class ScanRequest(Strict):
    path: str
    label_folders: bool = False
    """Give each unlabelled image the name of its first folder below `path`."""


@router.get("/admin/scan")
def scannable_folders(collection: Current) -> Items[str]:
    """The folders in which the operator allows scans."""
    return Items(sorted(set(map(readable, allowed_folders(collection)))))


@router.post("/admin/scan", status_code=202)
def scan(collection: Current, body: ScanRequest) -> Job:
    """Index a folder on the server, in place."""
    check_allowed(collection, resolved(checked(body.path, "The path", 4096)))
    return enqueue(collection.database, "scan", **body.model_dump())
