from typing import Annotated, Any

from fastapi import APIRouter, File, Form, Query, Request, UploadFile
from pydantic import Field, FiniteFloat

from app import search as searching
from app.api.parameters import FilterParameters, Id, PathId
from app.search import MAX_K, MAX_MARKS, MAX_OFFSET, Answer, Mode, parse_crop

router = APIRouter(tags=["search"], form_limits={"max_files": 1, "max_fields": 4 * MAX_MARKS})


class SearchParameters(FilterParameters):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 20
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0
    mode: Mode = "auto"
    """`appearance` ignores the learned classes."""
    crop: str | None = None
    """left,top,right,bottom as fractions of the upright picture, such as 0.25,0,0.75,0.5."""
    group_by: str | None = None
    """One result for each value of this metadata field."""
    min_score: FiniteFloat | None = None


async def _answer(request: Request, given: SearchParameters, **subject: Any) -> Answer:
    options = {
        name: getattr(given, name) for name in ("k", "offset", "mode", "group_by", "min_score")
    }
    query = searching.Query(
        **subject, **options, crop=parse_crop(given.crop), filter=given.filter()
    )
    state = request.app.state
    answer: Answer = await state.queries.run(searching.search, state.collection, query)
    return answer


@router.post("/search")
async def search(
    request: Request,
    parameters: Annotated[SearchParameters, Query()],
    file: Annotated[UploadFile | None, File()] = None,
    image: Annotated[Id | None, Form(description="A stored image, in place of `file`")] = None,
    positive: Annotated[tuple[Id, ...], Form(description="More like these")] = (),
    negative: Annotated[tuple[Id, ...], Form(description="Less like these")] = (),
) -> Answer:
    """Search by a picture, by marked images, or both. Marked images are left out of the answer."""
    subject = {"image": image, "positive": positive, "negative": negative}
    # Read when its turn comes, so that a queue of large files stays on disk.
    return await _answer(request, parameters, picture=file and file.file.read, **subject)


@router.get("/images/{image_id}/similar")
async def similar(
    request: Request, image_id: PathId, parameters: Annotated[SearchParameters, Query()]
) -> Answer:
    """Search by a stored image, which is left out of the answer."""
    return await _answer(request, parameters, image=image_id)
