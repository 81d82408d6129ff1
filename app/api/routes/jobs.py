from app.api.parameters import Current, Items, Limit, PathId
from app.api.routing import Router
from app.store import jobs
from app.store.jobs import Job, Kind

router = Router(tags=["upkeep"])


@router.get("/jobs")
def list_jobs(collection: Current, kind: Kind | None = None, limit: Limit = 20) -> Items[Job]:
    return Items(jobs.list_jobs(collection.database, kind, limit))


@router.get("/jobs/{job_id}")
def get_job(collection: Current, job_id: PathId) -> Job:
    return jobs.get_job(collection.database, job_id)


@router.post("/admin/jobs/{job_id}/cancel")
def cancel_job(collection: Current, job_id: PathId) -> Job:
    return jobs.cancel(collection.database, job_id)
