"""The search routes hand their fields straight to pydantic: FastAPI's way takes a tenth longer."""

from base64 import b64decode
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, get_origin

from anyio import to_thread
from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    InstanceOf,
    ValidationError,
    WithJsonSchema,
)
from starlette.datastructures import ImmutableMultiDict, UploadFile

from app.api.parameters import FilterParameters, Id, PathId, Strict, refuse_repeats
from app.errors import Invalid
from app.images.files import find_source
from app.images.queries import id_of_key
from app.search import query as searching
from app.search.query import MAX_K, MAX_MARKS, MAX_OFFSET, Answer, Mode, parse_crop
from app.search.words import search_with_words

Fields = TypeVar("Fields", bound=Strict)
File = Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]


def _from_base64(text: object) -> object:
    if not isinstance(text, str):
        return text
    bare = text[text.rfind(",") + 1 :].encode().translate(None, b" \t\r\n=")
    return b64decode(bare + b"=" * (-len(bare) % 4), b"-_", validate=True)


class Options(FilterParameters):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 20
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0
    mode: Mode = "auto"
    """`appearance` ignores the learned classes; `match` gives verified matches only."""
    match: bool = True
    """`false` skips the search for the very picture or object."""
    crop: str | None = None
    """left,top,right,bottom as fractions of the upright picture, such as 0.25,0,0.75,0.5."""
    group_by: str | None = None
    """One result for each value of this metadata field."""
    exclude_same: str | None = None
    """Leave out the images that share this metadata field's value with a stored query image."""
    min_score: FiniteFloat | None = None


class Marks(Strict):
    text: Annotated[str, Field(max_length=1_000)] | None = None
    """Words, alone or with a picture and marks."""
    image: Id | None = None
    """A stored image's id, in place of a file."""
    image_key: str | None = None
    """A stored image's key, in place of its id."""
    positive: list[Id] = Field(default=[], fail_fast=True)
    """More like these."""
    negative: list[Id] = Field(default=[], fail_fast=True)
    """Less like these."""


class Subject(Marks):
    file: File | None = None


class JsonSearch(Marks, Options):
    file_base64: Annotated[bytes | None, BeforeValidator(_from_base64)] = None
    """The picture's file in base64, or as a data: URL."""


def _reference(fields: type[Strict]) -> dict[str, Any]:
    """The fields' JSON schemas. Leaving one out is the only way to say null."""
    properties = fields.model_json_schema()["properties"]
    for schema in properties.values():
        if "anyOf" in schema:
            schema |= schema.pop("anyOf")[0]
            del schema["default"]
    return dict(properties)


OPTION_NAMES = set(Options.model_fields)
OPTIONS = {
    "parameters": [{"name": n, "in": "query", "schema": s} for n, s in _reference(Options).items()]
}
FORM = {"type": "object", "properties": _reference(Subject)}
JSON = {"type": "object", "properties": _reference(JsonSearch)}
JSON["properties"]["file_base64"].pop("format", None)  # type: ignore[index]
BODY = {"content": {"multipart/form-data": {"schema": FORM}, "application/json": {"schema": JSON}}}
router = APIRouter(tags=["search"])


@router.post("/search", openapi_extra={**OPTIONS, "requestBody": BODY})
async def search(request: Request) -> Answer:
    """Search by a picture, words and marked images, in any mix. The marked ones are left out."""
    options = _parsed(Options, request.query_params)
    if "json" in request.headers.get("content-type", "").partition(";")[0].lower():
        body = _validated(JsonSearch.model_validate_json, await request.body())
        # Generated clients send every default, in both places.
        asked, own = (
            each.model_dump(include=OPTION_NAMES, exclude_defaults=True) for each in (options, body)
        )
        if clash := [name for name in asked if own.get(name, asked[name]) != asked[name]]:
            raise Invalid(f"{clash[0]}: given both in the query and in the body.")
        body = body.model_copy(update=asked)
        if "key" in body.model_fields_set and not body.key:
            body.key = [""]  # none of no keys
        picture = body.file_base64
        return await _answer(request, body, body, None if picture is None else lambda: picture)
    async with request.form(max_files=2, max_fields=4 * MAX_MARKS) as form:
        subject = _parsed(Subject, form)
        # Read when its turn comes, so that a queue of large files stays on disk.
        return await _answer(
            request, options, subject, subject.file.file.read if subject.file else None
        )


@router.get("/images/{image_id}/similar", openapi_extra=OPTIONS)
async def similar(request: Request, image_id: PathId) -> Answer:
    """Search by a stored image, which is left out of the answer."""
    return await _answer(
        request, _parsed(Options, request.query_params), Marks(image=image_id), None
    )


async def _answer(
    request: Request, options: Options, subject: Marks, picture: Callable[[], bytes] | None
) -> Answer:
    wanted = options.filter().public() if request.state.scope == "search" else options.filter()
    state, image = request.app.state, subject.image
    if subject.image_key is not None:
        if image is not None:
            raise Invalid("Give `image` or `image_key`, not both.")
        image = await to_thread.run_sync(id_of_key, state.collection, subject.image_key)
    query = searching.Query(
        picture=picture,
        text=(subject.text or "").strip() or None,
        image=image,
        positive=subject.positive,
        negative=subject.negative,
        crop=parse_crop(options.crop),
        mode=options.mode,
        match=options.match,
        exclude_same=options.exclude_same,
        filter=wanted,
        group_by=options.group_by,
        min_score=options.min_score,
        k=options.k,
        offset=options.offset,
    )
    reads = 0
    if query.crop and query.image is not None:
        reads = (await to_thread.run_sync(find_source, state.collection, query.image)).size
    answer: Answer = await state.queries.run(
        search_with_words, state.collection, query, reads=reads
    )
    return answer


def _parsed(fields: type[Fields], given: ImmutableMultiDict[str, Any]) -> Fields:
    """A field that is left blank, as forms send it, counts as left out."""
    refuse_repeats(given, _lists(fields))
    filled = {name: [each for each in given.getlist(name) if each != ""] for name in given}
    values = {n: each if n in _lists(fields) else each[-1] for n, each in filled.items() if each}
    return _validated(fields.model_validate, values)


def _validated(validate: Callable[[Any], Fields], given: object) -> Fields:
    try:
        return validate(given)
    except ValidationError as error:
        problems = [each | {"loc": ("request", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(problems) from None


@cache
def _lists(fields: type[Strict]) -> set[str]:
    return {
        name for name, field in fields.model_fields.items() if get_origin(field.annotation) is list
    }
