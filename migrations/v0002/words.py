"""Tables for what the files say, and the full-text index, filled with names and metadata."""

import sqlalchemy as sa
from alembic import op

# An index has to agree with the code that searches it, so this is not a frozen copy.
from app.store.words import FULL_TEXT_INDEX, document
from migrations.v0002 import ID

ORDERED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
images = sa.table(
    "images", *map(sa.column, ("id", "name", "key", "presence")), sa.column("metadata", sa.JSON)
)


def upgrade() -> None:
    _create("embedded", "picture", sa.Column("fields", sa.JSON()), ondelete="CASCADE")
    stamp = sa.Column("stamp", sa.Text(), nullable=False)
    _create("sidecars", "image", stamp, sa.Column("fields", sa.JSON(), nullable=False))
    documents = _create(
        "documents",
        "image",
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("taken", ORDERED),
    )
    dated = sa.text("taken IS NOT NULL")
    op.create_index(
        "documents_taken_ix", "documents", ["taken"], sqlite_where=dated, postgresql_where=dated
    )
    connection, last = op.get_bind(), 0
    for statement in FULL_TEXT_INDEX[connection.dialect.name]:
        op.execute(statement)
    page = sa.select(*images.c["id", "name", "key", "metadata"]).where(images.c.presence != 2)
    page = page.order_by(images.c.id).limit(10_000)
    while rows := connection.execute(page.where(images.c.id > last)).all():
        last = rows[-1].id
        words = [
            {"image_id": i, "words": document(name, key, data, {})[0]}
            for i, name, key, data in rows
        ]
        connection.execute(documents.insert(), words)


def _create(name: str, parent: str, *columns: sa.Column, ondelete: str | None = None) -> sa.Table:  # type: ignore[type-arg]
    key = f"{parent}_id"
    return op.create_table(
        name,
        sa.Column(key, ID, nullable=False, autoincrement=False),
        *columns,
        sa.PrimaryKeyConstraint(key, name=f"{name}_pk"),
        sa.ForeignKeyConstraint(
            [key], [f"{parent}s.id"], name=f"{name}_{key}_fk", ondelete=ondelete
        ),
    )
