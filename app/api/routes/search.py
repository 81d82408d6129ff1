from base64 import b64decode
from collections.abc import Callable
from typing import Annotated

from anyio import to_thread
from fastapi import Request
from pydantic import BeforeValidator, Field, FiniteFloat, InstanceOf, WithJsonSchema
from starlette.datastructures import UploadFile

from app.api.parameters import FilterParameters, Id, PathId, Strict
from app.api.parsing import body_schema, parse, query_schema, validated
from app.api.routing import Router
from app.errors import Invalid
from app.images.files import find_source
from app.images.queries import id_of_key
from app.search import query as searching
from app.search.query import MAX_K, MAX_MARKS, MAX_OFFSET, Answer, Mode, parse_crop
from app.search.words import MAX_TEXT, search_with_words

File = Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]


def _from_base64(text: object) -> object:
    if not isinstance(text, str):
        return text
    bare = text[text.rfind(",") + 1 :].encode().translate(None, b" \t\r\n=")
    return b64decode(bare + b"=" * (-len(bare) % 4), b"-_", validate=True)


class Options(FilterParameters):
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 20
    """How many results."""
    offset: Annotated[int, Field(ge=0, le=MAX_OFFSET)] = 0
    """How many to pass over, for paging."""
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
    """Stop below this score."""


class Marks(Strict):
    text: Annotated[str, Field(max_length=MAX_TEXT)] | None = None
    """Words, alone or with a picture and marks."""
    image: Id | None = None
    """A stored image's id, in place of a file."""
    image_key: str | None = None
    """A stored image's key, in place of its id."""
    positive: list[Id] = Field(default_factory=list, fail_fast=True)
    """More like these."""
    negative: list[Id] = Field(default_factory=list, fail_fast=True)
    """Less like these."""


class Subject(Marks):
    file: File | None = None


class JsonSearch(Marks, Options):
    file_base64: Annotated[bytes | None, BeforeValidator(_from_base64)] = None
    """The picture's file in base64, or as a data: URL."""


OPTION_NAMES = set(Options.model_fields)
OPTIONS, FORM, JSON = query_schema(Options), body_schema(Subject), body_schema(JsonSearch)
JSON["properties"]["file_base64"].pop("format", None)
BODY = {"content": {"multipart/form-data": {"schema": FORM}, "application/json": {"schema": JSON}}}
router = Router(tags=["search"])


@router.post("/search", openapi_extra={**OPTIONS, "requestBody": BODY})
async def search(request: Request) -> Answer:
    """Search by a file or a stored image, words and marked images, in any mix.

    The stored image and the marked ones are left out of the answer.
    """
    options = parse(Options, request.query_params, drop_blank=True)
    if "json" in request.headers.get("content-type", "").partition(";")[0].lower():
        body = validated(JsonSearch.model_validate_json, await request.body())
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
        subject = parse(Subject, form, drop_blank=True)
        # Read when its turn comes, so that a queue of large files stays on disk.
        return await _answer(
            request, options, subject, subject.file.file.read if subject.file else None
        )


@router.get("/images/{image_id}/similar", openapi_extra=OPTIONS)
async def similar(request: Request, image_id: PathId) -> Answer:
    """Search by a stored image, which is left out. `POST /search` also takes its key."""
    options = parse(Options, request.query_params, drop_blank=True)
    return await _answer(request, options, Marks(image=image_id), None)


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
