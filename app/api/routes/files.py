import posixpath
from typing import Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from app.api.parameters import Current, PathId
from app.images import files

router = APIRouter(tags=["images"])
PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/*": {}}}},
}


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
