"""The grammar of `where`, and its SQL.

    FIELD  |  !FIELD  |  FIELD (= | != | < | <= | > | >=) VALUE

A range compares numbers, ISO dates or text, by how its value is written. Where no stored value is
of that kind the answer would be empty or wrong, so the filter is refused.
"""

import operator
import re
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, false, func, or_, select

from app.errors import Invalid
from app.store.metadata import as_text, check_field, has_field, indexed, read_number
from app.store.tables import attributes
from app.store.text import MAX_NAME, checked, composed

RANGES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SYNONYMS = {"==": "=", "<>": "!=", "=>": ">=", "=<": "<=", "≥": ">=", "≤": "<=", "≠": "!="}
GRAMMAR = re.compile(r"(!?)([^<>=!≥≤≠]+)(?:(<=|>=|=>|=<|<>|!=|==|[<>=≥≤≠])(.*))?", re.DOTALL)
DATE = re.compile(
    r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](\d\d:\d\d(?::\d\d)?)[\d.:Z +-]*)?)?)?", re.ASCII
)
SEVERAL = re.compile(r"[,;&|]| and | or |^[<>=!]", re.IGNORECASE)
QUOTED = re.compile(r"""^(["'])(.*)\1$""")
GARBLED_NUMBER = re.compile(r"\W?\d[\d.,]*(\s*(-|\.\.)\s*[\d.,]+|,\d{3}|\s*[A-Z]{3})")
GARBLED_DATE = re.compile(r"\d\d?[./-]\d\d?[./-]\d{2,4}")
LAST = "\U0010ffff"  # sorts after any text

_text, _number = attributes.c.text, attributes.c.number
_IS_MONTH = and_(_text.like("____-__%"), func.substr(_text, 6, 2).between("01", "12"))
_IS_DAY = and_(
    _IS_MONTH,
    _text.like("____-__-__%"),
    func.substr(_text, 9, 2).between("01", "31"),
    func.substr(_text, 11, 1).in_(["", "T", " "]),
)
_IS_DATE = _IS_DAY | (_IS_MONTH & (func.length(_text) == 7))


class Comparison(NamedTuple):
    field: str
    sign: str  # blank for "has this field", and "!" for "lacks it"
    value: str

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        match = GRAMMAR.fullmatch(composed(checked(text, "A filter", MAX_NAME)).strip())
        if not match or (match[1] and match[3]) or not match[2].strip():
            raise Invalid(
                f"The filter {text!r} is not FIELD, !FIELD or FIELD=VALUE, "
                "nor with !=, <, <=, > or >=."
            )
        sign = match[1] or SYNONYMS.get(match[3], match[3]) or ""
        value = (match[4] or "").strip()
        parsed = cls(match[2].strip(), sign, QUOTED.sub(r"\2", value) if sign in RANGES else value)
        if sign in RANGES and (not parsed.value or re.search("[<>=]", parsed.value)):
            raise Invalid(f"The filter {text!r} needs one value. Repeat `where` for each bound.")
        return parsed

    @property
    def negated(self) -> bool:
        return self.sign.startswith("!")

    def test(self) -> ColumnElement[bool]:
        """For the rows of `attributes` that meet it or, if it is negated, that break it."""
        if self.sign in ("", "!"):
            return has_field(self.field)
        # Each alternative names the field, so that each is one range of an index.
        ways = self._in_range() if self.sign in RANGES else self._equal()
        return or_(*(and_(attributes.c.field == self.field, way) for way in ways))

    def check(self, connection: Connection) -> None:
        """Refuse what can only be a mistake, given what the images hold."""
        own = attributes.c.field == self.field
        fits = own & self._comparable() if self.sign in RANGES else self.test()
        if connection.scalar(select(exists().where(fits))):
            return
        check_field(connection, self.field)
        example = connection.scalar(select(_text).where(own).limit(1))
        if example is None:
            return
        if self.sign in RANGES or self._garbled(example):
            raise Invalid(
                f"{self.field!r} holds values such as {example[:40]!r}, which cannot be compared "
                f"with {self.value!r}. Write numbers as 1234.5 and dates as 2026-01-31."
            )
        parts = [self._replace(value=part.strip()) for part in SEVERAL.split(self.value)[:10]]
        if len(parts) > 1 and (
            re.search("[<>=]", self.value)
            or connection.scalar(select(exists().where(or_(*(part.test() for part in parts)))))
        ):
            raise Invalid(f"No {self.field!r} is {self.value!r}. Repeat `where` for each value.")

    def _garbled(self, example: str) -> bool:
        """Whether the value is meant to be of the example's kind, but cannot be read so."""
        if example in ("true", "false"):
            return self.value.lower() in ("0", "1", "yes", "no", "y", "n", "on", "off")
        if read_number(example) is not None:
            return bool(GARBLED_NUMBER.fullmatch(self.value))
        return bool(read_date(example) and GARBLED_DATE.fullmatch(self.value))

    def _equal(self) -> list[ColumnElement[bool]]:
        """ "9.50" finds the number 9.5, but not the text "9.5"; the code "007" does not find 7."""
        value = self.value
        spellings = {value, QUOTED.sub(r"\2", value)}
        if value.lower() in ("true", "false"):
            spellings.add(value.lower())
        tests: list[ColumnElement[bool]] = [_text.in_(sorted(map(indexed, spellings)))]
        number = None if re.fullmatch(r"0\d+|.*[eE].*", value) else read_number(value)
        if number is not None and as_text(number) not in spellings:
            tests.append((_text == as_text(number)) & ~attributes.c.quoted)
        # "1987-1" is rather a code than a month.
        if (period := read_date(value)) and (period == value or len(period) >= 10):
            tests.append(_in_period(period, ">=") & _in_period(period, "<=") & _IS_DAY)
        return tests

    def _in_range(self) -> list[ColumnElement[bool]]:
        number, period = read_number(self.value), read_date(self.value)
        tests = [] if number is None else [RANGES[self.sign](_number, number)]
        tests += [_in_period(period, self.sign)] if period else []
        return tests or [self._comparable() & RANGES[self.sign](_text, self.value)]

    def _comparable(self) -> ColumnElement[bool]:
        kinds: list[ColumnElement[bool]]
        kinds = [] if read_number(self.value) is None else [_number.is_not(None)]
        kinds += [_IS_DATE] if read_date(self.value) else []
        # "20kg", "1,000" and "31.01.2026" have no order as text.
        garbled = re.fullmatch(r"\W*\d[\d.,/ -]*\D*", self.value)
        return or_(*kinds or [false() if garbled else _number.is_(None) & ~_IS_DATE])


def read_date(text: str) -> str | None:
    """The ISO form of a year, a month, a day or a time."""
    if not (match := DATE.fullmatch(text)):
        return None
    numbers = [int(each) for each in match.groups()[:3] if each]
    try:
        datetime(*[*numbers, 1, 1][:3])  # type: ignore[arg-type]
    except ValueError:
        return None
    day = "-".join([match[1], *(f"{number:02}" for number in numbers[1:])])
    return f"{day}T{match[4]}" if match[4] else day


def _in_period(period: str, sign: str) -> ColumnElement[bool]:
    """A period is all that begins with it, so `<=2026-01` holds to the end of January."""
    column = func.replace(_text, " ", "T") if "T" in period else _text
    return and_(RANGES[sign](column, period + LAST * (sign in ("<=", ">"))), _IS_DATE)
