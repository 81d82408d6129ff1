from fastapi import Request, Response, UploadFile

from app.api.parameters import Current
from app.api.routes.files import PICTURE
from app.api.routing import Router
from features.image.decode import decode
from features.image.thumbnail import preview

router = Router(tags=["search"])
SIDE = 800


@router.post("/search/preview", **PICTURE)
async def preview_query(request: Request, collection: Current, file: UploadFile) -> Response:
    """A query picture as a small JPEG, upright as `crop` measures it. Nothing is stored."""

    def draw() -> bytes:
        limit = collection.settings.max_pixels
        return preview(decode(file.file.read(), side=SIDE * 2 // 3, max_pixels=limit), SIDE)

    return Response(await request.app.state.queries.run(draw), media_type="image/jpeg")
