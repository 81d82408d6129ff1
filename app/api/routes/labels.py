from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import Annotated, Literal, Self

from fastapi import Query, Request, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field, model_validator
from starlette.background import BackgroundTask

from app.api.parameters import Current, Id, Items, Limit, Strict, only
from app.api.routes.images import Changed, Names, Outcomes
from app.api.routing import Router
from app.images import queries
from app.images.listing import count_unknown
from app.images.queries import ClassCount, Count, Image
from app.labels.edit import label_images, rename_class
from app.labels.keywords import label_by_keywords, list_keywords
from app.labels.spreadsheet.columns import Layout
from app.labels.spreadsheet.export import export_csv
from app.labels.spreadsheet.importer import ImportReport, import_labels
from app.labels.spreadsheet.parquet import export_parquet
from app.labels.suggestions import Suspect, likely_wrong, next_to_label

router = Router(tags=["labels"])
PARQUET = "application/vnd.apache.parquet"


class Labelling(Strict):
    id: Id
    label: str | None = None
    labels: Names = None

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if len(self.model_fields_set) != 2:
            raise ValueError("give `label` or `labels`")
        return self


class Labellings(Strict):
    items: Annotated[list[Labelling], Field(max_length=100_000, fail_fast=True)]


@dataclass
class Guesses:
    items: list[ClassCount]
    unknown: int | None  # images of no known class; null without a model


class ImportOptions(Strict):
    dry_run: bool = False
    image_column: str | None = None
    label_column: str | None = None
    separator: str | None = None
    """Between several labels in one cell."""
    sheet: str | None = None
    match: Literal["name", "id"] | None = None
    """Whether the image column holds names and keys, or Lookalike's ids."""
    metadata: bool = False
    """Store the other columns as metadata."""


class Keywords(Strict):
    keywords: Names
    """Null stands for all."""


class Renaming(Strict):
    old: str
    new: str
    merge: bool = True
    """False refuses a name that is in use."""


@router.get("/labels")
def list_labels(collection: Current) -> Items[ClassCount]:
    """The classes, and how many images a person has given each."""
    return Items(queries.list_classes(collection, "label"))


@router.get("/guesses")
def list_guesses(collection: Current) -> Guesses:
    """How many images the active model takes for each class."""
    return Guesses(queries.list_classes(collection, "guess"), count_unknown(collection))


@router.post("/labels")
def set_labels(collection: Current, body: Labellings) -> Changed:
    """Label many images, all or none. A null label clears."""
    return Changed(
        label_images(collection, {each.id: each.labels or [each.label] for each in body.items})
    )


@router.post("/labels/rename")
def rename_label(collection: Current, body: Renaming) -> Changed:
    """Rename a class. If the new name is in use, the two are merged."""
    return Changed(rename_class(collection, body.old, body.new, body.merge))


@router.post(
    "/labels/import",
    dependencies=[only(form=["file"], query=[*ImportOptions.model_fields], once=["file"])],
)
async def import_sheet(
    request: Request,
    collection: Current,
    file: UploadFile,
    given: Annotated[ImportOptions, Query()],
) -> ImportReport:
    """Labels from CSV, .xlsx or .ods with the columns `image` (a name or key) and `label`."""
    layout = Layout(**given.model_dump(exclude={"dry_run"}))
    importing = partial(import_labels, collection, file.file, layout, dry_run=given.dry_run)
    report: ImportReport = await request.app.state.imports.run(importing)
    return report


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/csv": {}, PARQUET: {}}}},
)
def export(
    collection: Current, kind: Annotated[Literal["csv", "parquet"], Query(alias="format")] = "csv"
) -> StreamingResponse:
    """Every image with its labels and guesses. Parquet adds probabilities and descriptors."""
    headers = {"Content-Disposition": f'attachment; filename="lookalike.{kind}"'}
    if kind == "csv":
        return StreamingResponse(export_csv(collection), 200, headers, "text/csv")
    with ExitStack() as stack:
        file = stack.enter_context(TemporaryFile(dir=collection.settings.data_dir))
        export_parquet(collection, file)
        file.seek(0)
        close = BackgroundTask(stack.pop_all().close)
    return StreamingResponse(iter(partial(file.read, 1 << 20), b""), 200, headers, PARQUET, close)


@router.get("/keywords")
def keywords(collection: Current) -> Items[Count]:
    """The keywords that the files carry, the commonest first."""
    return Items(list_keywords(collection))


@router.post("/labels/keywords")
def keywords_as_labels(collection: Current, body: Keywords) -> Outcomes:
    """Add keywords as labels, except where a person has said otherwise."""
    outcomes = label_by_keywords(collection, body.keywords)
    return Outcomes(sum(each.status == "updated" for each in outcomes), outcomes)


@router.get("/labels/suggestions")
def suggestions(
    collection: Current,
    limit: Limit = 20,
    skip: Annotated[tuple[Id, ...], Query(max_length=1_000)] = (),
    seek: str | None = None,
) -> Items[Image]:
    """The images most worth labelling next, each with the model's guess."""
    return Items(next_to_label(collection, limit, skip, seek))


@router.get("/labels/suspects")
def suspects(collection: Current, limit: Limit = 20) -> Items[Suspect]:
    """The labels most likely to be wrong, each with a likelier one."""
    return Items(likely_wrong(collection, limit))
