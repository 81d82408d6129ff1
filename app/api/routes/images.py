from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from fastapi import File, Form, Query, Request, UploadFile
from pydantic import Field, TypeAdapter, model_validator
from pydantic_core import from_json

from app.admin.status import Status, get_status
from app.api.parameters import MAX_ID, Current, FilterParameters, Id, Items, PathId, Strict, only
from app.api.routing import Router
from app.errors import Invalid, TooLarge
from app.images import edit, listing, queries
from app.images.queries import Count, ImageDetail
from app.ingest import upload as uploads
from app.ingest.upload import Upload
from app.store.metadata import Metadata, attributes_of, check_metadata
from app.store.text import MAX_LABELS

router = Router(tags=["images"])
Texts = Annotated[tuple[str, ...], Form(description="Once for all files, or once for each")]
Names = Annotated[list[str], Field(max_length=MAX_LABELS, fail_fast=True)] | None
ONCE = ("label_folders", "folders")
MAX_ITEMS = 100_000
MAX_VALUES = 50_000  # of metadata in one upload, which are indexed under the write lock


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
    """The `version` from an earlier answer. An image whose labels have changed since is left."""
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


@router.post(
    "/images",
    dependencies=[only(form=("files", "label", "labels", "key", "metadata", *ONCE), once=ONCE)],
)
async def upload(
    request: Request,
    collection: Current,
    files: Annotated[list[UploadFile], File()],
    label: Texts = (),
    labels: Annotated[tuple[str, ...], Form(description="As `label`, but a JSON list")] = (),
    key: Texts = (),
    metadata: Texts = (),
    label_folders: Annotated[bool, Form(description="Label by the folders in the names")] = False,
    folders: Annotated[str, Form(description="A JSON list of all the upload's folders")] = "",
) -> uploads.FolderUpload:
    """Add pictures. In a batch, a file that is no picture fails alone."""
    if label and labels:
        raise Invalid("Give `label` or `labels`, not both.")
    names = (
        map(_label_list, _each(files, "labels", labels))
        if labels
        else ([text] if text else None for text in _each(files, "label", label))
    )
    fields = names, _each(files, "key", key), map(_json, _each(files, "metadata", metadata))
    given, values = [], 0
    for file, its_labels, its_key, its_metadata in zip(files, *fields, strict=True):
        # Counted as they come, since this is the event loop.
        if (values := values + len(attributes_of(its_metadata))) > MAX_VALUES:
            raise TooLarge(f"The metadata has over {MAX_VALUES} values in all: send it in parts.")
        name, size = file.filename or "", file.size or 0
        given.append(Upload(name, size, file.file.read, its_labels, its_key, its_metadata))
    answer: uploads.FolderUpload
    run = request.app.state.uploads.run
    if label_folders:
        answer = await run(
            uploads.upload_folders, collection, given, _parsed(folders or "[]", "`folders`")
        )
    else:
        answer = uploads.FolderUpload(items=await run(uploads.upload, collection, given))
    if len(answer.items) == 1 and (receipt := answer.items[0]).error:
        raise Invalid(f"{receipt.name}: {receipt.error}")
    return answer


@router.get("/images")
def list_images(
    collection: Current, given: Annotated[ListParameters, Query()]
) -> listing.ImagePage:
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


def _each(files: Sequence[object], name: str, values: Sequence[str]) -> Sequence[str | None]:
    if len(values) not in (0, 1, len(files)):
        raise Invalid(
            f"{len(files)} files came with {len(values)} `{name}` fields: send one, or one each."
        )
    return values if len(values) > 1 else [values[0] if values else None] * len(files)


def _json(text: str | None) -> Metadata | None:
    return check_metadata(_parsed(text, "Metadata")) if text else None


def _parsed(text: str, what: str) -> object:
    try:
        return from_json(text)
    except ValueError as error:
        raise Invalid(f"{what} is not JSON: {error}.") from None


def _label_list(text: str | None) -> list[str] | None:
    try:
        return _NAMES.validate_json(text) if text else None
    except ValueError:
        raise Invalid(
            f'`labels` is a JSON list of up to {MAX_LABELS} names, such as ["cat"].'
        ) from None


_NAMES: TypeAdapter[list[str] | None] = TypeAdapter(Names)
