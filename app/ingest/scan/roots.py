"""The scanned folders. None lies inside another, and an image's name is its path below one."""

import os
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Column, ColumnElement, and_, delete, exists, insert, or_, select, update

from app.collection import Collection
from app.errors import Invalid, NotFound
from app.ingest.scan.walk import SEPARATOR, inside
from app.store.images import update_images
from app.store.tables import Presence, images, present, rejects, roots
from app.store.text import name_columns, readable


class Root(NamedTuple):
    path: bytes
    trusted: bool

    def name(self, path: bytes) -> str:
        return readable(path[len(self.path) :].lstrip(SEPARATOR).replace(SEPARATOR, b"/"))


def resolved(path: Path | str | bytes) -> bytes:
    return os.path.realpath(os.fsencode(os.path.expanduser(path)))


def under(column: Column[bytes], folder: bytes) -> ColumnElement[bool]:
    """`inside`, as one range of an index."""
    start = folder.rstrip(SEPARATOR)
    after = start + bytes([SEPARATOR[0] + 1])
    return and_(column >= start, column < after, or_(column == start, column >= start + SEPARATOR))


def list_roots(collection: Collection) -> list[Root]:
    with collection.database.read() as connection:
        return [Root(*row) for row in connection.execute(select(roots).order_by(roots.c.path))]


def allowed_folders(collection: Collection) -> list[bytes]:
    """Where the API may scan: what the operator listed, or has scanned themselves."""
    listed = [resolved(path) for path in collection.settings.scan_roots]
    return listed + [root.path for root in list_roots(collection) if root.trusted]


def check_allowed(collection: Collection, target: bytes) -> None:
    if not any(inside(target, folder) for folder in allowed_folders(collection)):
        raise Invalid(
            "That folder may not be scanned: the operator can list it in LOOKALIKE_SCAN_ROOTS."
        )


def root_for(collection: Collection, target: bytes, *, trusted: bool) -> Root:
    """The root that holds `target`; a folder outside all roots becomes one."""
    if inside(target, resolved(collection.settings.data_dir)):
        raise Invalid(f"{readable(target)} is in Lookalike's data folder, which is never scanned.")
    for root in list_roots(collection):
        if inside(target, root.path) and not (trusted and root == (target, False)):
            return Root(root.path, root.trusted or trusted)
    if not trusted:
        check_allowed(collection, target)
    if not os.path.exists(target):
        raise NotFound(f"{readable(target)} does not exist.")
    if not os.path.isdir(target):
        return Root(os.path.dirname(target), trusted)
    root = Root(target, trusted)
    with collection.database.write() as (connection, state):
        connection.execute(delete(roots).where(under(roots.c.path, target)))
        connection.execute(insert(roots).values(root._asdict()))
        earlier = connection.execute(
            select(*images.c["id", "path"]).where(under(images.c.path, target))
        )
        update_images(
            connection, state, {row.id: name_columns(root.name(row.path)) for row in earlier}
        )
    return root


def drop_abandoned_roots(collection: Collection) -> None:
    """Forget the roots that are gone and whose images have all turned up elsewhere."""
    for root in list_roots(collection):
        if not os.path.exists(root.path) or resolved(root.path) != root.path:
            with collection.database.write(revise=False) as (connection, _):
                abandoned = ~exists().where(present, under(images.c.path, root.path))
                connection.execute(delete(roots).where(roots.c.path == root.path, abandoned))


def forget(collection: Collection, path: Path) -> int:
    """Take a folder's images out of the results, and give their number. Their labels are kept."""
    target = resolved(path)
    # A root that has since become a link, and a link in a root, are stored as they are spelt.
    spelt = os.fsencode(os.path.abspath(path.expanduser()))
    with collection.database.write() as (connection, state):
        if connection.scalar(select(exists().where(present, under(images.c.path, spelt)))):
            target = spelt
        stamp = {"revision": state.revision, "content_revision": state.revision}
        hiding = update(images).where(present, under(images.c.path, target))
        count = connection.execute(hiding.values(presence=Presence.MISSING, **stamp)).rowcount
        connection.execute(delete(rejects).where(under(rejects.c.path, target)))
        dropped = connection.execute(delete(roots).where(under(roots.c.path, target))).rowcount
        if not count and not dropped:
            raise NotFound(f"Nothing was scanned in {readable(target)}.")
    return count
