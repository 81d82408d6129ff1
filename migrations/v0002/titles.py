"""Roots get titles, skipped files a kind, and what the owner leaves out its own tables."""

import os
import unicodedata
from itertools import chain, count

import sqlalchemy as sa
from alembic import op

MISSING, DELETED, FORGOTTEN = 1, 2, 3


def upgrade() -> None:
    op.add_column("rejects", sa.Column("kind", sa.Text()))
    op.add_column("roots", sa.Column("title", sa.Text(), nullable=False, server_default=""))
    op.add_column(
        "roots", sa.Column("label_folders", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "exclusions",
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("excluded", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("path", name="exclusions_pk"),
    )
    op.create_table(
        "ignore_patterns",
        sa.Column("position", sa.Integer(), nullable=False, autoincrement=False),
        sa.Column("pattern", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position", name="ignore_patterns_pk"),
    )
    connection = op.get_bind()
    roots = [bytes(path) for path in connection.scalars(sa.text("SELECT path FROM roots"))]
    _give_titles(connection, sorted(roots))
    _mark_forgotten(connection, tuple(os.path.join(root, b"") for root in roots))


def _give_titles(connection: sa.Connection, roots: list[bytes]) -> None:
    folders = connection.scalars(sa.text("SELECT DISTINCT folder FROM images WHERE presence = 0"))
    taken = {"", *(folder.partition("/")[0] for folder in folders)}
    for path in roots:
        text = unicodedata.normalize("NFC", path.decode(errors="backslashreplace"))
        parent, name = os.path.split(text)
        others = (f"{name} ({each})" for each in chain([os.path.basename(parent) or 1], count(2)))
        taken.add(title := next(each for each in chain([name], others) if each not in taken))
        connection.execute(
            sa.text("UPDATE roots SET title = :title WHERE path = :path"),
            {"title": title, "path": path},
        )


def _mark_forgotten(connection: sa.Connection, prefixes: tuple[bytes, ...]) -> None:
    """The absent images outside all roots were forgotten, and their files are not followed."""
    query = sa.text(
        "SELECT id, path, presence FROM images WHERE presence <> 0 AND path IS NOT NULL"
    )
    outside = [row for row in connection.execute(query) if not bytes(row.path).startswith(prefixes)]
    for presence, change in ((MISSING, f"presence = {FORGOTTEN}"), (DELETED, "stamp = NULL")):
        if ids := [{"id": row.id} for row in outside if row.presence == presence]:
            connection.execute(sa.text(f"UPDATE images SET {change} WHERE id = :id"), ids)
