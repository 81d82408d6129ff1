from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from fastapi import Request
from pydantic import Field, model_validator

from app.admin.status import Status, get_status
from app.api.parameters import MAX_ID, Current, FilterParameters, Id, Items, PathId, Strict
from app.api.parsing import parse, query_schema
from app.api.routing import Router
from app.errors import TooLarge
from app.images import edit, listing, queries
from app.images.queries import Count, ImageDetail
from app.store.metadata import Metadata
from app.store.text import MAX_LABELS

router = Router(tags=["images"])
Names = Annotated[list[str], Field(max_length=MAX_LABELS, fail_fast=True)] | None
MAX_ITEMS = 100_000


class ListParameters(FilterParameters):
    limit: Annotated[int, Field(ge=0, le=10_000)] = 100
    offset: Annotated[int, Field(ge=0, le=MAX_ID)] = 0
    order: listing.Order = "newest"
    probability_of: str | None = None
    """The class for `order=probability`, in place of those in `guess` or `label`."""


class Patch(Strict):
    label: str | None = None
    """Replaces all its labels; null clears them."""
    labels: Names = None
    add_labels: Names = None
    remove_labels: Names = None
    not_labels: Names = None
    """The classes that it is not of."""
    add_not_labels: Names = None
    no_class: bool | None = None
    """It is of none of today's classes."""
    confirmed: bool | None = None
    """Its labels are right, so they are not listed as doubtful."""
    skipped: bool | None = None
    """It is not to be suggested for labelling."""
    metadata: Metadata | None = None
    """Merged into what is there; a null removes its field."""


class ItemPatch(Patch):
    id: Id | None = None
    key: str | None = None
    if_version: str | None = None
    """The `version` from an earlier answer. If what this changes has changed since, it is left."""
    follow_renames: bool = False
    """In the lists, a class's former name means that class, and makes no new one."""
    undo: bool = False
    """These are its `previous` values: what they replace counts as never given."""

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.id is None and self.key is None:
            raise ValueError("give the image's id or key")
        return self


class Patches(Strict):
    items: Annotated[list[ItemPatch], Field(max_length=MAX_ITEMS, fail_fast=True)]


class Selection(Strict):
    ids: list[Id] = Field(default=[], fail_fast=True)
    keys: list[str] = Field(default=[], max_length=MAX_ITEMS, fail_fast=True)

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give ids or keys")
        return self


@dataclass
class Changed:
    changed: int


@dataclass
class Outcomes(Changed):
    items: list[edit.ItemStatus]


@dataclass
class Lookup:
    id: int | None
    key: str | None
    status: Literal["found", "not_found"]
    image: ImageDetail | None


@router.get("/images", openapi_extra=query_schema(ListParameters))
def list_images(request: Request, collection: Current) -> listing.ImagePage:
    """A page of the images that pass the filters, and how many do."""
    # A blank `key` must not list everything, for a script that goes on to delete it.
    given = parse(ListParameters, request.query_params, drop_blank=False)
    return listing.list_images(
        collection, given.filter(), given.limit, given.offset, given.order, given.probability_of
    )


@router.post("/images/get")
def get_images(collection: Current, selection: Selection) -> Items[Lookup]:
    """Many images by id or key, in the order asked, with a status for each."""
    references: list[edit.Reference] = [*selection.ids, *selection.keys]
    if len(references) > 10_000:
        raise TooLarge(f"The request names {len(references)} images; the limit is 10000.")
    with collection.database.read() as connection:
        ids = {each: row.id for each, row in edit.find_images(connection, references).items()}
        found = queries.read_details(collection, connection, list(ids.values()))
    return Items(
        [
            Lookup(image.id, image.key, "found", image)
            if (image := found.get(ids.get(each, -1)))
            else Lookup((missing := edit.not_found(each)).id, missing.key, "not_found", None)
            for each in references
        ]
    )


@router.patch("/images")
def patch_images(collection: Current, body: Patches) -> Outcomes:
    """Change many images by id or key. Each succeeds or fails alone."""
    outcomes = edit.patch_images(collection, map(_given, body.items))
    return Outcomes(sum(each.status == "updated" for each in outcomes), outcomes)


@router.post("/images/delete")
def delete_images(collection: Current, selection: Selection) -> Outcomes:
    """An unknown id refuses the whole request; an unknown key is only reported."""
    outcomes = edit.delete_images(collection, selection.ids, selection.keys)
    return Outcomes(len({each.id for each in outcomes if each.status == "deleted"}), outcomes)


@router.get("/images/{image_id}")
def get_image(collection: Current, image_id: PathId) -> ImageDetail:
    return queries.get_image(collection, image_id)


@router.patch("/images/{image_id}")
def patch_image(collection: Current, image_id: PathId, patch: Patch) -> ImageDetail:
    edit.patch_image(collection, image_id, _given(patch))
    return queries.get_image(collection, image_id)


@router.delete("/images/{image_id}", status_code=204)
def delete_image(collection: Current, image_id: PathId) -> None:
    """An upload is erased. A scanned file stays on its disk, and out of later scans."""
    edit.delete_images(collection, [image_id])


@router.get("/status")
def status(collection: Current) -> Status:
    return get_status(collection)


@router.get("/folders")
def list_folders(collection: Current, parent: str = "") -> Items[Count]:
    """The folders directly in `parent`, each with the number of images at any depth."""
    return Items(queries.list_folders(collection, parent))


def _given(patch: Patch) -> dict[str, Any]:
    return {name: getattr(patch, name) for name in patch.model_fields_set}
