"""Which images a search or a listing is limited to, and the SQL that says so."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, and_, or_, select

from app.errors import Invalid
from app.store.metadata import MAX_INDEXED, as_number, as_text
from app.store.tables import attributes, guesses, images, present, present_in_passing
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

    def condition(self, model_id: int | None, *, row_by_row: bool = False) -> ColumnElement[bool]:
        """True for the matching rows of `images`.

        By default the database starts from the filter's own indexes. `row_by_row` is for a query
        that has a few images in hand already.
        """
        indexed = self.labels or self.labelled or self.folder
        reads_all = (self.name or self.labelled is False) and not indexed
        conditions = [present_in_passing if reads_all else present, *self._own_columns()]
        if self.guesses:
            wanted = guesses.c.label.in_([clean_label(label) for label in self.guesses])
            guessed = select(guesses.c.picture_id).where(guesses.c.model_id == model_id)
            conditions.append(_linked(images.c.picture_id, guessed, wanted, row_by_row))
        for holds in self.attribute_conditions():
            conditions.append(
                _linked(images.c.id, select(attributes.c.image_id), holds, row_by_row)
            )
        return and_(*conditions)

    def _own_columns(self) -> Iterator[ColumnElement[bool]]:
        if self.labels:
            yield images.c.label.in_([clean_label(label) for label in self.labels])
        if self.labels or self.labelled:
            yield images.c.label.is_not(None)
        if self.labelled is False:
            yield images.c.label.is_(None)
        if folder := composed(self.folder or "").strip("/"):
            # "0" is the character after "/".
            yield and_(images.c.folder >= folder, images.c.folder < f"{folder}0")
            yield or_(images.c.folder == folder, images.c.folder >= f"{folder}/")
        if self.name:
            yield images.c.basename.contains(folded(self.name), autoescape=True)
        if self.key is not None:
            yield images.c.key == self.key

    def attribute_conditions(self) -> Iterator[ColumnElement[bool]]:
        """One for each metadata field: a matching image has a row of `attributes` that meets it."""
        for field in dict.fromkeys(term.field for term in self.where):
            terms = [term for term in self.where if term.field == field]
            tests = [_in_range(term) for term in terms if term.sign != "="]
            if equal := [text for term in terms if term.sign == "=" for text in _spellings(term)]:
                tests.append(attributes.c.text.in_(equal))
            yield and_(attributes.c.field == field, *tests)


EVERYTHING = Filter()


def _linked(
    column: ColumnElement[int], keys: Select[int], test: ColumnElement[bool], row_by_row: bool
) -> ColumnElement[bool]:
    """Whether `column` is among the `keys` of another table's rows that pass `test`."""
    if not row_by_row:
        return column.in_(keys.where(test).correlate(None))
    # Wrapped, or the planner would scan a range of the test's own index for every row.
    return keys.where(keys.selected_columns[0] == column, test.is_(True)).correlate(images).exists()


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
