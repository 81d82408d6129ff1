"""What labels and classes were before, so that no folder, keyword or upload brings them back."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    ForeignKey,
    Table,
    Text,
    delete,
    func,
    insert,
    select,
)

from app.store.among import AmongIds
from app.store.database import chunks
from app.store.tables import classes, schema

# Labels that a person took off. Unlike a denial, that teaches the model nothing.
removed_labels = Table(
    "removed_labels",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("class_id", ForeignKey("classes.id"), primary_key=True),
    sqlite_with_rowid=False,
)
# The labels with which an image was last uploaded, as they were sent.
sent_labels = Table(
    "sent_labels",
    schema,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("names", JSON, nullable=False),
)
former_names = Table(
    "former_names",
    schema,
    Column("name", Text, primary_key=True),
    Column("class_id", ForeignKey("classes.id"), nullable=False),
)


class Names(NamedTuple):
    current: set[str]
    former: dict[str, str]  # what the class that gave up each name is called now

    def today(self, name: str) -> str:
        return name if name in self.current else self.former.get(name, name)

    def all_today(self, names: Iterable[str]) -> list[str]:
        """Merged classes count once."""
        return list(dict.fromkeys(map(self.today, names)))

    def hint(self, name: str) -> str:
        """A sentence to append, if the name is a class's old one or nearly a class's."""
        if (today := self.today(name)) != name:
            return f" It is now called {today!r}."
        others = {each.casefold(): each for each in sorted(self.current - {name})}
        close = get_close_matches(name.casefold(), others, 1, 0.7)
        return f" Did you mean {others[close[0]]!r}?" if close else ""

    def unknown(self, names: Iterable[str]) -> list[str]:
        """A message for each of these cleaned names that no class has."""
        return [f"There is no class {n!r}.{self.hint(n)}" for n in names if n not in self.current]

    def meanings(self, name: str) -> set[str]:
        """Two, if another class has taken the name since."""
        return {name, self.former.get(name, name)}


def read_names(connection: Connection) -> Names:
    current = connection.scalars(select(classes.c.name).where(classes.c.name.is_not(None)))
    return Names(set(current), dict(connection.execute(_FORMER).all()))


def note_renaming(connection: Connection, class_id: int, new: str | None) -> None:
    """Before a class gives up its name. Going back to an earlier one, as Undo does, leaves none."""
    old = connection.scalar(select(classes.c.name).where(classes.c.id == class_id))
    back = connection.scalar(_FORMER.where(former_names.c.name == new, _NOW.c.id == class_id))
    connection.execute(delete(former_names).where(former_names.c.name.in_([old, back])))
    if not back:
        connection.execute(insert(former_names).values(name=old, class_id=class_id))


def read_removed(connection: Connection, ids: Sequence[int]) -> dict[int, set[str]]:
    """By today's names, of the images that have some."""
    found: dict[int, set[str]] = {}
    for chunk in chunks(ids):
        for image_id, name in connection.execute(_REMOVED, {"ids": chunk}):
            found.setdefault(image_id, set()).add(name)
    return found


def note_removed(connection: Connection, removed: Mapping[int, Iterable[str]]) -> None:
    known = read_removed(connection, list(removed))
    if new := [(i, n) for i, names in removed.items() for n in {*names} - known.get(i, set())]:
        ids = {row.name: row.id for row in connection.execute(select(classes))}
        rows = [{"image_id": i, "class_id": ids[name]} for i, name in new]
        connection.execute(insert(removed_labels), rows)


def note_sent(connection: Connection, sent: Mapping[int, list[str]]) -> None:
    _forget(connection, sent_labels, list(sent))
    if rows := [{"image_id": i, "names": names} for i, names in sent.items()]:
        connection.execute(insert(sent_labels), rows)


def read_sent(connection: Connection, ids: Sequence[int]) -> dict[int, list[str]]:
    query = select(sent_labels).where(AmongIds(sent_labels.c.image_id))
    return {i: names for c in chunks(ids) for i, names in connection.execute(query, {"ids": c})}


def forget_history(connection: Connection, ids: Sequence[int]) -> None:
    for table in (removed_labels, sent_labels):
        _forget(connection, table, ids)


def _forget(connection: Connection, table: Table, ids: Sequence[int]) -> None:
    for chunk in chunks(ids):
        connection.execute(delete(table).where(AmongIds(table.c.image_id)), {"ids": chunk})


_NOW = classes.alias()
_JOINED = _NOW.c.id == func.coalesce(classes.c.merged_into, classes.c.id)
_FORMER = (
    select(former_names.c.name, _NOW.c.name).join_from(former_names, classes).join(_NOW, _JOINED)
)
_REMOVED = (
    select(removed_labels.c.image_id, _NOW.c.name)
    .join_from(removed_labels, classes)
    .join(_NOW, _JOINED)
    .where(AmongIds(removed_labels.c.image_id))
)
