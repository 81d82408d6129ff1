"""Labels from the names of folders: one rule for scans and uploads."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from app.collection import Collection
from app.store.database import Connection, chunks
from app.store.images import present_rows
from app.store.label_history import read_names, read_removed
from app.store.labels import UNDECIDED, read_decisions, set_labels
from app.store.text import MAX_LABEL, clean_label, composed

Folder = tuple[str, ...]  # its parts, from the folder that a person chose

_SPLIT = re.compile(
    r"(?:\w+[_ -])?(train|test|val|dev|eval|holdout)(?:ing|id|idation|uation)?"
    r"(?:[_ -]?(?:set|data|images|\d+))?"
)
_DATE = re.compile(r"(19|20)\d\d([-_. ]?[01]\d([-_. ]?[0-3]\d)?)?")
_SORTING = re.compile(r"(fold|split|batch)[_ -]?\d+|dcim|\d{3}(apple|canon|nikon|msdcf|_\w{4})")
_CONTAINER = re.compile(r"(my )?(photo|picture|pic|image|img|scan|file|archive|data|dataset)s?")
NO_CLASS = re.compile(r"unlabell?ed|unsorted")


@dataclass
class Labelled:
    """By label: how many images were given it, and their ids as ranges, for undoing it."""

    labels: dict[str, int] = field(default_factory=dict)
    labelled_ids: dict[str, list[list[int]]] = field(default_factory=dict)

    def note(self, label: str, image_id: int) -> None:
        self.labels[label] = self.labels.get(label, 0) + 1
        ranges = self.labelled_ids.setdefault(label, [])
        if ranges and ranges[-1][1] == image_id - 1:
            ranges[-1][1] = image_id
        else:
            ranges.append([image_id, image_id])


def folder_labels(folders: Iterable[Folder]) -> dict[Folder, str | None]:
    """The label for the pictures directly in each folder.

    The classes are the first level at which the folders branch, passing over those that only
    sort pictures, such as `train` or `2019`. Where they never branch, there is one class.
    """
    below = {folder: _without_months(folder) for folder in folders}
    own = ""
    while names := {parts[0] for parts in below.values() if parts}:
        passed = _only_sorting(names)
        if len(names) == 1 and all(below.values()):
            [name] = passed = names
            if _names_a_class(name) or not own:
                own = name
        elif not _names_a_class(own) and not any(
            len(parts) > 1 and parts[0] in passed for parts in below.values()
        ):
            break  # there is no better name above or below these
        elif not passed:
            break
        below = {
            f: parts[1:] if parts and parts[0] in passed else parts for f, parts in below.items()
        }
    if len(names) == 1 and _names_a_class(own):
        return {
            f: _label(parts[0]) and _label(own) if parts else _label(own)
            for f, parts in below.items()
        }
    return {f: _label(parts[0] if parts else "" if names else own) for f, parts in below.items()}


def give_labels(collection: Collection, wanted: Mapping[int, str], given: Labelled) -> None:
    """Label those of the images about which no person has decided, and note them in `given`."""
    with collection.database.read() as connection:
        blank = sorted(_due(connection, wanted))
    for ids in chunks(blank):
        with collection.database.write() as (connection, state):
            due = _due(connection, {i: wanted[i] for i in present_rows(connection, "id", ids)})
            set_labels(connection, state, {image_id: [name] for image_id, name in due.items()})
        for image_id in sorted(due):
            given.note(due[image_id], image_id)


def _due(connection: Connection, wanted: Mapping[int, str]) -> dict[int, str]:
    """The labels under today's names, less those that a person has overruled or taken off."""
    decided, names = read_decisions(connection, list(wanted)), read_names(connection)
    removed = read_removed(
        connection, blank := [i for i in wanted if not any(decided.get(i, UNDECIDED)[:3])]
    )
    return {
        i: names.today(wanted[i])
        for i in blank
        if names.meanings(wanted[i]).isdisjoint(removed.get(i, ()))
    }


def _only_sorting(siblings: Set[str]) -> set[str]:
    """`train` is a class beside `bus`, and so is `2000` beside `1000`."""
    splits = {name: match[1] for name in siblings if (match := _SPLIT.fullmatch(name.lower()))}
    dates = set(filter(_DATE.fullmatch, siblings))
    found = {name for name in siblings if _SORTING.fullmatch(name.lower())}
    if len(set(splits.values())) > 1:
        found |= set(splits)
    if not any(name.isdigit() for name in siblings - dates):
        found |= dates
    return found


def _names_a_class(name: str) -> bool:
    plain = name.lower()
    return bool(name) and not any(p.fullmatch(plain) for p in (_CONTAINER, _SORTING, _DATE))


def _without_months(folder: Folder) -> Folder:
    """Of 2019/05/31, the year."""
    kept: list[str] = []
    for part in map(composed, folder):
        if not (kept and _DATE.fullmatch(kept[-1]) and re.fullmatch(r"[0-3]\d", part)):
            kept.append(part)
    return tuple(kept)


def _label(name: str) -> str | None:
    return None if NO_CLASS.fullmatch(name.lower()) else clean_label(name[:MAX_LABEL])
