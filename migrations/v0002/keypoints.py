"""Pictures get keypoints. Those that are stored already are listed, for a job to fill in."""

import sqlalchemy as sa
from alembic import op

from migrations.v0002 import ID


def upgrade() -> None:
    _by_picture(
        "keypoints",
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_index("keypoints_revision_ix", "keypoints", ["revision"])
    _by_picture("awaiting_keypoints")
    op.execute("INSERT INTO awaiting_keypoints SELECT id FROM pictures")


def _by_picture(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("picture_id", ID, nullable=False, autoincrement=False),
        *columns,
        sa.PrimaryKeyConstraint("picture_id", name=f"{name}_pk"),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name=f"{name}_picture_id_fk", ondelete="CASCADE"
        ),
    )
