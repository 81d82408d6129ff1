"""The words by which a class is taught, where it is taught by name."""

import sqlalchemy as sa
from alembic import op

from migrations.v0002 import ID


def upgrade() -> None:
    op.create_table(
        "prompts",
        sa.Column("class_id", ID, nullable=False, autoincrement=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("class_id", name="prompts_pk"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name="prompts_class_id_fk"),
    )
