from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, UploadFile
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api.parameters import Current, Id, Items, Limit, Strict, only
from app.api.routes.images import Changed
from app.images import queries
from app.images.listing import count_unknown
from app.images.queries import ClassCount, Image
from app.labels.edit import label_images, rename_class
from app.labels.spreadsheet.export import export_csv
from app.labels.spreadsheet.importer import ImportReport, import_labels
from app.labels.suggestions import Suspect, likely_wrong, next_to_label

router = APIRouter(tags=["labels"])


class Labelling(Strict):
    id: Id
    label: str | None


class Labellings(Strict):
    items: Annotated[list[Labelling], Field(max_length=100_000, fail_fast=True)]


@dataclass
class Guesses:
    items: list[ClassCount]
    unknown: int | None  # images of no known class; null without a model


class Renaming(Strict):
    old: str
    new: str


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
    return Changed(label_images(collection, {each.id: [each.label] for each in body.items}))


@router.post("/labels/rename")
def rename_label(collection: Current, body: Renaming) -> Changed:
    """Rename a class. If the new name is in use, the two are merged."""
    return Changed(rename_class(collection, body.old, body.new))


@router.post("/labels/import", dependencies=[only(form=["file"], query=["dry_run"], once=["file"])])
def import_sheet(collection: Current, file: UploadFile, dry_run: bool = False) -> ImportReport:
    """Labels from a CSV file with the columns `image` (a name or key) and `label`."""
    return import_labels(collection, file.file.read(), dry_run=dry_run)


@router.get(
    "/export", response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
def export(collection: Current) -> StreamingResponse:
    """Every image with its label and the model's guess, as CSV."""
    headers = {"Content-Disposition": 'attachment; filename="lookalike.csv"'}
    return StreamingResponse(export_csv(collection), 200, headers, "text/csv")


@router.get("/labels/suggestions")
def suggestions(
    collection: Current,
    limit: Limit = 20,
    skip: Annotated[tuple[Id, ...], Query(max_length=1_000)] = (),
) -> Items[Image]:
    """The images most worth labelling next, each with the model's guess."""
    return Items(next_to_label(collection, limit, skip))


@router.get("/labels/suspects")
def suspects(collection: Current, limit: Limit = 20) -> Items[Suspect]:
    """The labels most likely to be wrong, each with a likelier one."""
    return Items(likely_wrong(collection, limit))
