"""Which images a search or a listing is limited to, and the SQL that says so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, and_, exists, or_, select, true

from app.errors import Forbidden, Invalid
from app.store.comparisons import LAST, RANGES, read_date
from app.store.comparisons import Comparison as Comparison
from app.store.folders import in_folder
from app.store.listings import not_denied
from app.store.tables import (
    absent,
    attributes,
    classes,
    images,
    labels,
    predictions,
    reviews,
)
from app.store.text import MAX_NAME, checked, clean_label, composed, folded
from app.store.words import CAMERA, OWN, SAID, documents, query_words

MAX_TERMS = 200
NO_WORD = "0x"  # digits and letters are never indexed together


class Term(NamedTuple):
    """The images that have a row which passes `test`, or, if `negated`, no such row."""

    image_id: Column[int]
    test: ColumnElement[bool]
    joins: tuple[ColumnElement[bool], ...] = ()
    negated: bool = False


@dataclass(frozen=True)
class Filter:
    """All parts must hold. Within each tuple of names, and one field's equalities, any may."""

    labels: tuple[str, ...] = ()
    guesses: tuple[str, ...] = ()
    not_labels: tuple[str, ...] = ()
    labelled: bool | None = None
    guessed: bool | None = None
    decided: bool | None = None
    skipped: bool | None = None
    folders: tuple[str, ...] = ()
    name: str | None = None
    keys: tuple[str, ...] = ()
    where: tuple[Comparison, ...] = ()
    words: tuple[str, ...] = ()
    sources: str = OWN + SAID + CAMERA  # where the words may stand
    taken_from: str | None = None
    taken_to: str | None = None

    @classmethod
    def parse(cls, **given: Any) -> "Filter":
        """From the API's parameters, of which those that may be repeated are lists."""
        plural = {"label": "labels", "guess": "guesses", "not_label": "not_labels"}
        lists: dict[str, Any] = {
            to: tuple(filter(None, given.pop(name, None) or ())) for name, to in plural.items()
        }
        folders = [composed(each).strip("/") for each in given.pop("folder", None) or ()]
        lists["folders"] = tuple(folders) if all(folders) else ()
        lists["keys"] = tuple(given.pop("key", None) or ())
        lists["where"] = tuple(map(Comparison.parse, given.pop("where", None) or ()))
        if (typed := given.pop("q", None)) and not typed.isspace():
            # Text without a word matches nothing.
            lists["words"] = tuple(query_words(checked(typed, "q", MAX_NAME))) or (NO_WORD,)
        for name in ("taken_from", "taken_to"):
            lists[name] = (day := given.pop(name, None)) and read_date(day.strip())
            if day and not lists[name]:
                raise Invalid(
                    f"{name}: {day[:40]!r} is no date such as 2026, 2026-01 or 2026-01-31."
                )
            lists[name] = lists[name] or None
        if lists["taken_from"] and lists["taken_from"] > f"{lists['taken_to'] or ''}{LAST}":
            raise Invalid("taken_from is later than taken_to.")
        return cls(**lists, **given)

    def public(self) -> "Filter":
        """For callers who may not learn what the files say, not even by trying filters."""
        if self.taken_from or self.taken_to:
            raise Forbidden("Filtering by the date taken needs the read scope.")
        return replace(self, sources=OWN)

    def __post_init__(self) -> None:
        names = self.labels + self.guesses + self.not_labels + self.folders + self.keys
        if len(names) + len(self.where) + len(self.words) > MAX_TERMS:
            raise Invalid(f"A filter takes at most {MAX_TERMS} terms.")
        for text in (*names, self.name or ""):
            checked(text, "A filter", MAX_NAME)

    def __bool__(self) -> bool:
        return self not in (EVERYTHING, PUBLIC)

    def terms(self, model_id: int | None) -> list[Term]:
        """The filter's parts but its words, the likely narrowest first and the negated last."""
        return sorted(self._terms(model_id), key=lambda term: term.negated)

    def _terms(self, model_id: int | None) -> Iterator[Term]:
        image_id, positive = images.c.id, labels.c.positive
        picture = predictions.c.picture_id == images.c.picture_id
        guessed = picture, predictions.c.model_id == model_id, not_denied
        if self.keys:
            yield Term(image_id, images.c.key.in_(self.keys))
        if self.labels:
            yield Term(labels.c.image_id, positive & _among(labels.c.class_id, self.labels))
        if self.not_labels:
            yield Term(labels.c.image_id, ~positive & _among(labels.c.class_id, self.not_labels))
        if self.guesses:
            yield Term(image_id, _among(predictions.c.class_id, self.guesses), guessed)
        if self.labelled is not None:
            yield Term(labels.c.image_id, positive == true(), negated=not self.labelled)
        if self.skipped is not None:
            yield Term(reviews.c.image_id, reviews.c.skipped == true(), negated=not self.skipped)
        if self.decided is not None:
            none = select(reviews.c.image_id).where(reviews.c.no_class.is_not(None))
            decided = select(labels.c.image_id).where(positive).union(none)
            yield Term(image_id, image_id.in_(decided), negated=not self.decided)
        yield from self._metadata_terms()
        if self.folders:
            titled = self.sources != OWN  # a root's title is part of a path on the server
            yield Term(image_id, or_(*(in_folder(each, titled=titled) for each in self.folders)))
        if self.taken_from or self.taken_to:
            first, last = self.taken_from or "", f"{self.taken_to or ''}{LAST}"
            taken = documents.c.taken  # PostgreSQL takes no COLLATE inside BETWEEN
            yield Term(documents.c.image_id, (taken >= first) & (taken <= last))
        if self.name:
            yield Term(image_id, _named(self.name))
        if self.guessed is not None:
            has_guess = exists().where(*guessed).correlate(images)  # twice as fast as a join
            yield Term(image_id, has_guess if self.guessed else ~has_guess)
        yield Term(image_id, absent, negated=True)

    def _metadata_terms(self) -> Iterator[Term]:
        """One value of a list has to meet all of a field's bounds."""
        for field in dict.fromkeys(each.field for each in self.where):
            own = [each for each in self.where if each.field == field]
            tests = [each.test() for each in own if each.sign in RANGES or not each.sign]
            if equal := [each.test() for each in own if each.sign == "="]:
                tests.append(or_(*equal))
            if tests:
                yield Term(attributes.c.image_id, and_(*tests))
            if unwanted := [each.test() for each in own if each.negated]:
                yield Term(attributes.c.image_id, or_(*unwanted), negated=True)


EVERYTHING = Filter()
PUBLIC = Filter(sources=OWN)


def _among(class_id: ColumnElement[int], names: Sequence[str]) -> ColumnElement[bool]:
    named = classes.c.name.in_([clean_label(name) for name in names])
    return class_id.in_(select(classes.c.id).where(named))


def _named(text: str) -> ColumnElement[bool]:
    """Part of a file's name, or the end of its folder and the start of its name."""
    folder, slash, start = composed(text).rpartition("/")
    # A byte that is not UTF-8 is shown as \xe9, at which `basename` was cut.
    escaped = images.c.name.contains("\\", autoescape=True)
    whole = images.c.name.icontains(text, autoescape=True)
    if not slash:
        return images.c.basename.contains(folded(text), autoescape=True) | (escaped & whole)
    in_folder = images.c.folder.iendswith(folder, autoescape=True)
    return whole | (in_folder & images.c.basename.startswith(folded(start), autoescape=True))
