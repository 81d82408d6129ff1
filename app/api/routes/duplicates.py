from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import Field

from app.api.parameters import MAX_ID, Current, Id, Limit, PathId, Strict
from app.api.routing import Router
from app.images.duplicates import decisions, listing
from app.store.jobs import Job, enqueue

router = Router(tags=["duplicates"])
Ids = Annotated[list[Id], Field(max_length=1_000)]


class Choice(Strict):
    keep: Id
    delete: Annotated[Ids, Field(min_length=1)]


class NotDuplicates(Strict):
    ids: Ids
    """None of these is a duplicate of another."""
    others: Ids = Field(default_factory=list)
    """Nor of these, which may still be duplicates of each other."""


@dataclass
class Dismissal:
    id: int


@router.post("/admin/duplicates", status_code=202)
def find_duplicates(collection: Current) -> Job:
    return enqueue(collection.database, "duplicates")


@router.get("/duplicates")
def list_duplicates(
    collection: Current,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, le=MAX_ID)] = 0,
    edited: bool = False,
) -> listing.GroupPage:
    """Groups in which all but the first can be deleted or, with `edited`, looser relations."""
    return listing.list_duplicates(collection, limit, offset, edited)


@router.post("/duplicates/resolve")
def resolve_group(collection: Current, choice: Choice) -> decisions.Resolution:
    """Merge the copies' labels and metadata into the one kept, and delete them: all or nothing."""
    return decisions.resolve_group(collection, choice.keep, choice.delete)


@router.post("/duplicates/dismissals", status_code=201)
def dismiss_duplicates(collection: Current, given: NotDuplicates) -> Dismissal:
    """Say that images are no duplicates. They are not grouped again."""
    number = decisions.dismiss(collection, given.ids, given.others)
    if given.others:  # which may still be a group without these
        find_duplicates(collection)
    return Dismissal(number)


@router.delete("/duplicates/dismissals/{dismissal_id}", status_code=204)
def undo_dismissal(collection: Current, dismissal_id: PathId) -> None:
    decisions.undo_dismissal(collection, dismissal_id)
    find_duplicates(collection)
