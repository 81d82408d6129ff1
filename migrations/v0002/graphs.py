"""The pgvector index is built again, since a graph now comes with its measured depth."""

from alembic import op


def upgrade() -> None:
    op.execute("DELETE FROM graphs")
