"""Which images a search or a listing is limited to, and the SQL that says so."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Column, ColumnElement, and_, or_, select, true

from app.errors import Invalid
from app.store.metadata import MAX_INDEXED, as_number, as_text
from app.store.tables import absent, attributes, classes, guesses, images, labels, present
from app.store.text import MAX_NAME, checked, clean_label, composed, folded

MAX_TERMS = 200
RANGES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISON = re.compile(r"([^<>=!]+)(<=|>=|<|>|==?)(.*)", re.DOTALL)


class Comparison(NamedTuple):
    field: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        match = COMPARISON.fullmatch(composed(checked(text, "A filter", 2 * MAX_INDEXED)))
        if not match:
            raise Invalid(f"The filter {text!r} is not FIELD=VALUE, nor with <, <=, > or >=.")
        return cls(match[1].strip(), match[2].replace("==", "="), match[3].strip())


class Term(NamedTuple):
    """The images that have a row which passes `test`, or, if `negated`, no such row."""

    image_id: Column[int]
    test: ColumnElement[bool]
    joins: tuple[ColumnElement[bool], ...] = ()
    negated: bool = False


@dataclass(frozen=True)
class Filter:
    """All parts must hold. Within `labels`, `guesses` and one field's equalities, any may."""

    labels: tuple[str, ...] = ()
    guesses: tuple[str, ...] = ()
    labelled: bool | None = None
    folder: str | None = None
    name: str | None = None
    key: str | None = None
    where: tuple[Comparison, ...] = ()

    def __post_init__(self) -> None:
        if len(self.labels) + len(self.guesses) + len(self.where) > MAX_TERMS:
            raise Invalid(f"A filter takes at most {MAX_TERMS} terms.")
        for text in (self.folder, self.name, self.key):
            checked(text or "", "A filter", MAX_NAME)

    def __bool__(self) -> bool:
        return self != EVERYTHING

    def terms(self, model_id: int | None) -> Iterator[Term]:
        """The filter's parts, the likely narrowest first."""
        if self.key is not None:
            yield Term(images.c.id, images.c.key == self.key)
        if self.labels or self.labelled:
            yield Term(labels.c.image_id, _among(labels.c.class_id, self.labels))
        if self.guesses:
            guessed = guesses.c.picture_id == images.c.picture_id, guesses.c.model_id == model_id
            yield Term(images.c.id, _among(guesses.c.class_id, self.guesses), guessed)
        for field in dict.fromkeys(each.field for each in self.where):
            comparisons = [each for each in self.where if each.field == field]
            tests = [_in_range(each) for each in comparisons if each.sign != "="]
            if equal := [text for c in comparisons if c.sign == "=" for text in _spellings(c)]:
                tests.append(attributes.c.text.in_(equal))
            yield Term(attributes.c.image_id, and_(attributes.c.field == field, *tests))
        if folder := composed(self.folder or "").strip("/"):
            column = images.c.folder  # "0" is the character after "/"
            below = or_(column == folder, column >= f"{folder}/")
            yield Term(images.c.id, and_(present, column >= folder, column < f"{folder}0", below))
        if self.name:
            yield Term(images.c.id, images.c.basename.contains(folded(self.name), autoescape=True))
        yield Term(images.c.id, absent, negated=True)
        if self.labelled is False:
            yield Term(labels.c.image_id, true(), negated=True)


EVERYTHING = Filter()


def _among(class_id: ColumnElement[int], names: tuple[str, ...]) -> ColumnElement[bool]:
    named = select(classes.c.id).where(classes.c.name.in_([clean_label(name) for name in names]))
    return class_id.in_(named) if names else true()


def _in_range(term: Comparison) -> ColumnElement[bool]:
    """Numbers compare as numbers; anything else, such as an ISO date, as text."""
    number = as_number(term.value)
    column, bound = (
        (attributes.c.text, term.value) if number is None else (attributes.c.number, number)
    )
    within: ColumnElement[bool] = RANGES[term.sign](column, bound)
    return within


def _spellings(term: Comparison) -> list[str]:
    """ "9.50" finds the number 9.5, but the code "007" does not find 7."""
    number = as_number(term.value) if "." in term.value else None
    return [term.value] if number is None else [term.value, as_text(number)]
