"""A file's mount and a reject's decoder get columns, and blobs are erased under a lease."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("images", sa.Column("mount", sa.LargeBinary()))
    connection = op.get_bind()
    # A stamp ended in the length of the mount's path.
    stamps = connection.scalars(sa.text("SELECT stamp FROM images WHERE stamp IS NOT NULL"))
    for length in {stamp.rpartition(":")[2] for stamp in stamps}:
        connection.execute(
            sa.text(
                "UPDATE images SET mount = substr(path, 1, CAST(:length AS INTEGER)), "
                "stamp = substr(stamp, 1, length(stamp) - :cut) WHERE stamp LIKE :pattern"
            ),
            {"length": int(length), "cut": len(length) + 1, "pattern": f"%:%:%:{length}"},
        )
    op.drop_table("rejects")  # a cache, which the next scan fills
    op.create_table(
        "rejects",
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("decoder", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.PrimaryKeyConstraint("path", name="rejects_pk"),
    )
    op.create_table(
        "blob_leases",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("leased_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="blob_leases_pk"),
    )
