import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Depends, File, Form, Query, Request, Response, UploadFile
from pydantic import Field
from pydantic_core import from_json

from app.admin.status import Status, get_status
from app.api.parameters import MAX_ID, Current, FilterParameters, Id, Items, PathId, Strict
from app.errors import Invalid
from app.images import edit, files, queries
from app.images.queries import Count, ImageDetail, ImagePage
from app.ingest import upload as uploads
from app.ingest.upload import Receipt, Upload
from app.store.metadata import Metadata, check_metadata

router = APIRouter(tags=["images"], form_limits={"max_files": 1_000, "max_fields": 3_000})
Texts = Annotated[tuple[str, ...], Form(description="Once for all files, or once for each")]
PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/*": {}}}},
}


class ListParameters(FilterParameters):
    limit: Annotated[int, Field(ge=0, le=10_000)] = 100
    offset: Annotated[int, Field(ge=0, le=MAX_ID)] = 0
    order: queries.Order = "newest"


class Patch(Strict):
    label: str | None = None
    metadata: Metadata | None = None
    """Merged into what is there; a null removes its field."""


class Selection(Strict):
    ids: list[Id]


@dataclass
class Changed:
    changed: int


def only(*, form: Sequence[str], query: Sequence[str] = ()) -> Any:
    """FastAPI drops a field that it does not know, and with it a label or a `dry_run`."""

    async def check(request: Request) -> None:
        sent = {"form": (await request.form(), form), "query": (request.query_params, query)}
        for where, (given, known) in sent.items():
            if unknown := set(given) - set(known):
                takes = ", ".join(known) or "nothing"
                raise Invalid(f"{min(unknown)}: unknown in the {where}, which takes {takes}.")

    return Depends(check)


@router.post("/images", dependencies=[only(form=("files", "label", "key", "metadata"))])
async def upload(
    request: Request,
    collection: Current,
    files: Annotated[list[UploadFile], File()],
    label: Texts = (),
    key: Texts = (),
    metadata: Texts = (),
) -> Items[Receipt]:
    """Add pictures. In a batch, a file that is no picture fails alone."""
    fields = (
        _each(files, "label", label),
        _each(files, "key", key),
        _each(files, "metadata", metadata),
    )
    given = [
        Upload(file.filename or "", file.size or 0, file.file.read, its_label, its_key, _json(text))
        for file, its_label, its_key, text in zip(files, *fields, strict=True)
    ]
    receipts = await request.app.state.uploads.run(uploads.upload, collection, given)
    if len(receipts) == 1 and receipts[0].error:
        raise Invalid(f"{receipts[0].name}: {receipts[0].error}")
    return Items(receipts)


@router.get("/images")
def list_images(collection: Current, given: Annotated[ListParameters, Query()]) -> ImagePage:
    return queries.list_images(collection, given.filter(), given.limit, given.offset, given.order)


@router.post("/images/delete")
def delete_images(collection: Current, selection: Selection) -> Changed:
    """Delete many images, all or none."""
    return Changed(edit.delete_images(collection, selection.ids))


@router.get("/images/{image_id}")
def get_image(collection: Current, image_id: PathId) -> ImageDetail:
    return queries.get_image(collection, image_id)


@router.patch("/images/{image_id}")
def patch_image(collection: Current, image_id: PathId, patch: Patch) -> ImageDetail:
    edit.patch_image(collection, image_id, {n: getattr(patch, n) for n in patch.model_fields_set})
    return queries.get_image(collection, image_id)


@router.delete("/images/{image_id}", status_code=204)
def delete_image(collection: Current, image_id: PathId) -> None:
    """An upload is erased. A scanned file stays on its disk, and out of later scans."""
    edit.delete_images(collection, [image_id])


@router.get("/images/{image_id}/thumbnail", **PICTURE)
async def thumbnail(
    request: Request, collection: Current, image_id: PathId, v: str | None = None
) -> Response:
    """With `v`, as in `thumbnail_url`, browsers may keep it."""
    data = await to_thread.run_sync(files.stored_thumbnail, collection, image_id)
    data = data or await request.app.state.queries.run(files.draw_thumbnail, collection, image_id)
    caching = {"Cache-Control": "private, max-age=86400" if v else "no-store"}
    return Response(data, 200, caching, "image/jpeg")


@router.get("/images/{image_id}/preview", **PICTURE)
async def preview(request: Request, collection: Current, image_id: PathId) -> Response:
    """A screen-sized JPEG of any format."""
    data = await request.app.state.queries.run(files.read_preview, collection, image_id)
    return Response(data, media_type="image/jpeg")


@router.get("/images/{image_id}/file", **PICTURE)
def download(collection: Current, image_id: PathId) -> Response:
    source, data = files.read_file(collection, image_id)
    name = quote(posixpath.basename(source.name), safe="")
    headers = {"Content-Disposition": f"inline; filename*=UTF-8''{name}"}
    return Response(data, 200, headers, source.media_type)


@router.get("/status")
def status(collection: Current) -> Status:
    return get_status(collection)


@router.get("/folders")
def list_folders(collection: Current, parent: str = "") -> Items[Count]:
    """The folders directly in `parent`, each with the number of images at any depth."""
    return Items(queries.list_folders(collection, parent))


def _each(files: Sequence[object], name: str, values: Sequence[str]) -> Sequence[str | None]:
    if len(values) not in (0, 1, len(files)):
        raise Invalid(
            f"{len(files)} files came with {len(values)} `{name}` fields: send one, or one each."
        )
    return values if len(values) > 1 else [values[0] if values else None] * len(files)


def _json(text: str | None) -> Metadata | None:
    try:
        return check_metadata(from_json(text)) if text else None
    except ValueError as error:
        raise Invalid(f"Metadata is not JSON: {error}.") from None
