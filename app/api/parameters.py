"""What several routes take."""

from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from app.collection import Collection
from app.store.filters import Comparison, Filter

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
    items: list[T]


class Strict(BaseModel):
    """A misspelt field is an error: ignoring a filter would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class FilterParameters(Strict):
    label: list[str] = []
    """Only images with one of these labels."""
    guess: list[str] = []
    """Only images that the model takes for one of these classes."""
    labelled: bool | None = None
    folder: str | None = None
    """Only images whose name begins with this folder."""
    name: str | None = None
    """Only images whose file name holds this text."""
    key: str | None = None
    where: list[str] = []
    """Metadata, such as `colour=red` or `price<=20`."""

    def filter(self) -> Filter:
        return Filter(
            labels=tuple(filter(None, self.label)),
            guesses=tuple(filter(None, self.guess)),
            labelled=self.labelled,
            folder=self.folder,
            name=self.name,
            key=self.key,
            where=tuple(map(Comparison.parse, self.where)),
        )
