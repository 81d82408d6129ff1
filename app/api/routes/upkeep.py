from typing import Annotated

from fastapi import APIRouter, Query

from app.admin.status import Status, get_status
from app.api.parameters import MAX_ID, Current, Items, PathId, Strict
from app.images import duplicates
from app.images.duplicates import GroupPage
from app.ingest.scan.roots import allowed_folders, check_allowed, resolved
from app.jobs import queue
from app.jobs.queue import Job, Kind
from app.store.text import checked, readable

router = APIRouter(tags=["upkeep"])
Limit = Annotated[int, Query(ge=1, le=200)]


class ScanRequest(Strict):
    path: str
    label_folders: bool = False
    """Give each unlabelled image the name of its first folder below `path`."""


@router.get("/status")
def status(collection: Current) -> Status:
    return get_status(collection)


@router.get("/admin/scan")
def scannable_folders(collection: Current) -> Items[str]:
    """The folders in which the operator allows scans."""
    return Items(sorted(set(map(readable, allowed_folders(collection)))))


@router.post("/admin/scan", status_code=202)
def scan(collection: Current, body: ScanRequest) -> Job:
    """Index a folder on the server, in place."""
    check_allowed(collection, resolved(checked(body.path, "The path", 4096)))
    return queue.enqueue(collection.database, "scan", **body.model_dump())


@router.post("/admin/duplicates", status_code=202)
def find_duplicates(collection: Current) -> Job:
    return queue.enqueue(collection.database, "duplicates")


@router.get("/duplicates")
def list_duplicates(
    collection: Current, limit: Limit = 50, offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0
) -> GroupPage:
    """The groups that the last `POST /admin/duplicates` found."""
    return duplicates.list_duplicates(collection, limit, offset)


@router.get("/jobs")
def list_jobs(collection: Current, kind: Kind | None = None, limit: Limit = 20) -> Items[Job]:
    return Items(queue.list_jobs(collection.database, kind, limit))


@router.get("/jobs/{job_id}")
def get_job(collection: Current, job_id: PathId) -> Job:
    return queue.get_job(collection.database, job_id)


@router.post("/admin/jobs/{job_id}/cancel")
def cancel_job(collection: Current, job_id: PathId) -> Job:
    return queue.cancel(collection.database, job_id)
