import posixpath
import zlib
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from anyio import to_thread
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from app.api.parameters import Current, PathId
from app.api.routing import Router
from app.collection import Collection
from app.images import files

router = Router(tags=["images"])
BYTES = {"schema": {"type": "string", "format": "binary"}}
# Generated clients drop a response that is only image/*.
PICTURE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"application/octet-stream": BYTES, "image/*": BYTES}}},
}


@router.get("/images/{image_id}/thumbnail", **PICTURE)
async def thumbnail(
    request: Request,
    collection: Current,
    image_id: PathId,
    v: str | None = None,
    signature: str | None = None,
) -> Response:
    """Use an image's `thumbnail_url`. One that was given to a key is signed, and needs no token."""
    data = await request.app.state.thumbnails.run(files.stored_thumbnail, collection, image_id)
    data = data or await _drawn(request, files.draw_thumbnail, image_id)
    if not request.state.shared:
        return Response(data, media_type="image/jpeg")
    # A signed address must stop working at once, so the browser asks each time.
    lasting = v and collection.settings.public_search
    caching = "private, max-age=86400" if lasting else "private, no-cache"
    headers = {"Cache-Control": caching, "ETag": f'"{len(data):x}-{zlib.crc32(data):x}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(None, 304, headers)
    return Response(data, 200, headers, "image/jpeg")


@router.get("/images/{image_id}/preview", **PICTURE)
async def preview(request: Request, image_id: PathId) -> Response:
    """A screen-sized JPEG of any format."""
    return Response(await _drawn(request, files.read_preview, image_id), media_type="image/jpeg")


@router.get("/images/{image_id}/file", **PICTURE)
async def download(request: Request, collection: Current, image_id: PathId) -> Response:
    source, blocks = await request.app.state.downloads.run(files.stream_file, collection, image_id)
    name = quote(posixpath.basename(source.name), safe="")
    headers = {
        "Content-Disposition": f"inline; filename*=UTF-8''{name}",
        "Content-Length": str(source.size),
    }
    return StreamingResponse(blocks, 200, headers, source.media_type)


async def _drawn(
    request: Request, draw: Callable[[Collection, int], bytes], image_id: int
) -> bytes:
    """Drawing reads the whole original, so it waits for room for that."""
    state = request.app.state
    source = await to_thread.run_sync(files.find_source, state.collection, image_id)
    data: bytes = await state.queries.run(draw, state.collection, image_id, reads=source.size)
    return data
