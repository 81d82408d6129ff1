"""Browsing by folder. A root's title stands for it, as if it were the first part of its names."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from sqlalchemy import (
    ColumnElement,
    Connection,
    LargeBinary,
    and_,
    cast,
    exists,
    func,
    literal,
    or_,
    select,
    update,
)

from app.store.database import Database, State
from app.store.listings import count_images
from app.store.scans import AFTER_SEPARATOR, SEPARATOR, Root, read_roots, roots, under
from app.store.tables import images, present
from app.store.text import composed, readable


def in_folder(folder: str, *, titled: bool = True) -> ColumnElement[bool]:
    """The present images whose name, with or without their root's title, begins with `folder`."""
    if not titled:
        return _named(folder)
    title, _, rest = folder.partition("/")
    first, last = (
        select(cast(roots.c.path.concat(literal(end, LargeBinary)), LargeBinary))
        .where(roots.c.title == title)
        .scalar_subquery()
        for end in (SEPARATOR, AFTER_SEPARATOR)
    )
    in_root = and_(images.c.path > first, images.c.path < last, _named(rest) if rest else present)
    return or_(_named(folder), in_root)


def folder_counts(database: Database, parent: str) -> dict[str, int]:
    """The images directly in each folder, spelt as `parent` is: by titles, or by names alone."""
    by_name = count_images(database, "folder")
    with database.read() as connection:
        scanned = read_roots(connection)
    title = composed(parent).strip("/").partition("/")[0]
    if not (any(root.title == title for root in scanned) if title else len(scanned) > 1):
        return by_name
    counts = Counter(by_name)
    for root, own in root_counts(database).items():
        counts.subtract(own)
        counts.update({f"{root.title}/{folder}".rstrip("/"): n for folder, n in own.items()})
    return dict(sorted((+counts).items()))


def root_counts(database: Database) -> dict[Root, dict[str, int]]:
    with database.read() as connection:
        last_change = connection.scalar(select(func.max(images.c.revision)))
        scanned = tuple(read_roots(connection))
    return _root_counts(database, scanned, database.state().uid, last_change)


def free_title(connection: Connection, path: bytes) -> str:
    """The folder's own name if that means nothing else, and otherwise with its parent's."""
    taken = {root.title for root in read_roots(connection)}
    return next(t for t in _titles(path) if t not in taken and not is_a_folder(connection, t))


def is_a_folder(connection: Connection, title: str) -> bool:
    return bool(connection.scalar(select(exists().where(_named(title)))))


def retitle(connection: Connection, state: State, root: Root) -> None:
    title = free_title(connection, root.path)
    connection.execute(update(roots).where(roots.c.path == root.path).values(title=title))
    # Kept selections follow the images' revisions.
    touching = update(images).where(under(images.c.path, root.path))
    connection.execute(touching.values(revision=state.revision))


def _named(folder: str) -> ColumnElement[bool]:
    column = images.c.folder  # "0" is the character after "/"
    below = or_(column == folder, column >= f"{folder}/")
    return and_(present, column >= folder, column < f"{folder}0", below)


def _titles(path: bytes) -> Iterator[str]:
    parent, name = posixpath.split(composed(readable(path.replace(SEPARATOR, b"/"))))
    yield name or "root"
    yield f"{name} ({posixpath.basename(parent) or 1})"
    yield from (f"{name} ({number})" for number in count(2))


@lru_cache(maxsize=2)
def _root_counts(
    database: Database, scanned: tuple[Root, ...], uid: str, revision: int | None
) -> dict[Root, dict[str, int]]:
    query = select(images.c.folder, func.count()).group_by(images.c.folder)
    with database.read() as connection:
        return {
            root: dict(
                connection.execute(
                    query.where(present.is_(True), under(images.c.path, root.path))
                ).all()
            )
            for root in scanned
        }
