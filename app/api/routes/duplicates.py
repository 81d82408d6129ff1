from typing import Annotated

from fastapi import APIRouter, Query

from app.api.parameters import MAX_ID, Current, Limit
from app.images import duplicates
from app.store.jobs import Job, enqueue

router = APIRouter(tags=["upkeep"])


@router.post("/admin/duplicates", status_code=202)
def find_duplicates(collection: Current) -> Job:
    return enqueue(collection.database, "duplicates")


@router.get("/duplicates")
def list_duplicates(
    collection: Current, limit: Limit = 50, offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0
) -> duplicates.GroupPage:
    """The groups that the last `POST /admin/duplicates` found."""
    return duplicates.list_duplicates(collection, limit, offset)
