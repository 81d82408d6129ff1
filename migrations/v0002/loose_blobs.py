"""Blobs that may belong to no image are listed, for the sweep."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "loose_blobs",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "kind", name="loose_blobs_pk"),
    )
    # Deleted and forgotten pictures kept their thumbnails.
    op.execute(
        "INSERT INTO loose_blobs SELECT digest, 'thumbnails', 0 FROM pictures "
        "WHERE id IN (SELECT picture_id FROM images WHERE presence <> 0)"
    )
