"""The search routes hand their fields straight to pydantic: FastAPI's way takes a tenth longer."""

from functools import cache
from typing import Annotated, Any, TypeVar, get_origin

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import Field, FiniteFloat, InstanceOf, ValidationError, WithJsonSchema
from starlette.datastructures import ImmutableMultiDict, UploadFile

from app.api.parameters import FilterParameters, Id, PathId, Strict
from app.search import query as searching
from app.search.query import MAX_K, MAX_MARKS, MAX_OFFSET, Answer, Mode, parse_crop

Fields = TypeVar("Fields", bound=Strict)
File = Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]


class Options(FilterParameters):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 20
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0
    mode: Mode = "auto"
    """`appearance` ignores the learned classes."""
    crop: str | None = None
    """left,top,right,bottom as fractions of the upright picture, such as 0.25,0,0.75,0.5."""
    group_by: str | None = None
    """One result for each value of this metadata field."""
    min_score: FiniteFloat | None = None


class Subject(Strict):
    file: File | None = None
    image: Id | None = None
    """A stored image, in place of `file`."""
    positive: list[Id] = Field(default=[])
    """More like these."""
    negative: list[Id] = Field(default=[])
    """Less like these."""


def _reference(fields: type[Strict]) -> dict[str, Any]:
    """The fields' JSON schemas. Leaving one out is the only way to say null."""
    properties = fields.model_json_schema()["properties"]
    for schema in properties.values():
        if "anyOf" in schema:
            schema |= schema.pop("anyOf")[0]
            del schema["default"]
    return dict(properties)


OPTIONS = {
    "parameters": [{"name": n, "in": "query", "schema": s} for n, s in _reference(Options).items()]
}
FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": _reference(Subject)}}}
router = APIRouter(tags=["search"])


@router.post("/search", openapi_extra={**OPTIONS, "requestBody": {"content": FORM}})
async def search(request: Request) -> Answer:
    """Search by a picture, by marked images, or both. Marked images are left out of the answer."""
    async with request.form(max_files=1, max_fields=4 * MAX_MARKS) as form:
        return await _answer(request, _parsed(Subject, form))


@router.get("/images/{image_id}/similar", openapi_extra=OPTIONS)
async def similar(request: Request, image_id: PathId) -> Answer:
    """Search by a stored image, which is left out of the answer."""
    return await _answer(request, Subject(image=image_id))


async def _answer(request: Request, subject: Subject) -> Answer:
    options = _parsed(Options, request.query_params)
    query = searching.Query(
        # Read when its turn comes, so that a queue of large files stays on disk.
        picture=subject.file.file.read if subject.file else None,
        image=subject.image,
        positive=subject.positive,
        negative=subject.negative,
        crop=parse_crop(options.crop),
        mode=options.mode,
        filter=options.filter(),
        group_by=options.group_by,
        min_score=options.min_score,
        k=options.k,
        offset=options.offset,
    )
    state = request.app.state
    answer: Answer = await state.queries.run(searching.search, state.collection, query)
    return answer


def _parsed(fields: type[Fields], given: ImmutableMultiDict[str, Any]) -> Fields:
    """A field that is left blank, as forms send it, counts as left out."""
    filled = {name: [each for each in given.getlist(name) if each != ""] for name in given}
    values = {n: each if n in _lists(fields) else each[-1] for n, each in filled.items() if each}
    try:
        return fields.model_validate(values)
    except ValidationError as error:
        problems = [each | {"loc": ("request", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(problems) from None


@cache
def _lists(fields: type[Strict]) -> set[str]:
    return {
        name for name, field in fields.model_fields.items() if get_origin(field.annotation) is list
    }
