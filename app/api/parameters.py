"""What several routes take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.api.parsing import refuse_repeats
from app.collection import Collection
from app.errors import Invalid
from app.store.filters import Filter

T = TypeVar("T")
MAX_ID = 2**53
Id = Annotated[int, Field(ge=0, le=MAX_ID)]
Limit = Annotated[int, Query(ge=1, le=200)]
PathId = Annotated[int, Path(ge=0, le=MAX_ID)]


async def _collection(request: Request) -> Collection:
    collection: Collection = request.app.state.collection
    return collection


Current = Annotated[Collection, Depends(_collection)]


@dataclass
class Items(Generic[T]):
    # Without a title, client generators name each kind of list after its schema's key.
    __pydantic_config__ = ConfigDict(json_schema_extra=lambda schema: schema.pop("title", None))

    items: list[T]


class Strict(BaseModel):
    """A misspelt field is an error: ignoring a filter would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: object) -> object:
        """Each unknown field would cost an error of its own."""
        if isinstance(given, dict) and len(given) > 100:
            raise ValueError(f"{len(given)} fields are more than any request has")
        return given


class FilterParameters(Strict):
    label: list[str] = Field(default_factory=list, fail_fast=True)
    """Only images with one of these labels."""
    guess: list[str] = Field(default_factory=list, fail_fast=True)
    """Only images that the model takes for one of these classes."""
    not_label: list[str] = Field(default_factory=list, fail_fast=True)
    """Only images that a person said are not of one of these classes."""
    labelled: bool | None = None
    """`false` keeps the images with no label."""
    guessed: bool | None = None
    """`false` keeps the images that the model takes for no class."""
    decided: bool | None = None
    """`false` keeps the images with no label that nobody has put in no class either."""
    skipped: bool | None = None
    """`true` keeps the images that are not to be suggested for labelling."""
    folder: list[str] = Field(default_factory=list, fail_fast=True)
    """Only images whose name begins with one of these folders."""
    name: str | None = None
    """Only images whose file name holds this text."""
    key: list[str] = Field(default_factory=list, fail_fast=True)
    """Only images with one of these keys."""
    where: list[str] = Field(default_factory=list, fail_fast=True)
    """Metadata, such as `colour=red`, `colour!=red`, `price<=20`, `day>=2026` or `price`."""
    q: str | None = None
    """Words that all stand in the name, labels or metadata, or in what the file says."""
    taken_from: str | None = None
    """An ISO date, or a month or a year: only images taken then or later."""
    taken_to: str | None = None
    """The same, for then or earlier."""

    def filter(self) -> Filter:
        return Filter.parse(**{name: getattr(self, name) for name in FILTERS})


FILTERS = tuple(FilterParameters.model_fields)


def only(*, form: Sequence[str], query: Sequence[str] = (), once: Sequence[str] = ()) -> Any:
    """FastAPI drops a field that it does not know, and with it a label or a `dry_run`."""

    async def check(request: Request) -> None:
        sent = {"form": (await request.form(), form), "query": (request.query_params, query)}
        for where, (given, known) in sent.items():
            if unknown := set(given) - set(known):
                takes = ", ".join(known) or "nothing"
                raise Invalid(f"{min(unknown)}: unknown in the {where}, which takes {takes}.")
        refuse_repeats(await request.form(), set(form) - set(once))

    return Depends(check)
