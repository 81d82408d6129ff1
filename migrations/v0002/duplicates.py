"""Groups name the copy to keep; verdicts on pairs and "these are no duplicates" are stored."""

from itertools import groupby

import sqlalchemy as sa
from alembic import op

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    # The old groups were never checked pixel by pixel, so only identical files stay.
    old = op.get_bind().execute(
        sa.text(
            "SELECT picture_id, id FROM duplicates JOIN images ON id = image_id "
            "WHERE picture_id IS NOT NULL ORDER BY picture_id, id"
        )
    )
    groups = [[row.id for row in rows] + [key] for key, rows in groupby(old.all(), lambda r: r[0])]
    op.drop_table("duplicates")
    duplicates = op.create_table(
        "duplicates",
        sa.Column("edited", sa.Boolean(), nullable=False),
        sa.Column("group_id", Id, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("image_id", Id, nullable=False),
        sa.Column("picture_id", Id, nullable=False),
        sa.Column("differences", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("edited", "group_id", "position", name="duplicates_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("duplicates_image_id_ix", "duplicates", ["image_id"])
    op.bulk_insert(
        duplicates,
        [
            {"edited": False, "group_id": picture, "position": position, "differences": ""}
            | {"image_id": image, "picture_id": picture}
            for *images, picture in groups
            for position, image in enumerate(images)
            if len(images) > 1
        ],
    )
    op.execute("UPDATE collection SET duplicates_revision = 0")

    op.create_table(
        "verdicts",
        sa.Column("first_id", Id, nullable=False),
        sa.Column("second_id", Id, nullable=False),
        sa.Column("safe", sa.Boolean(), nullable=False),
        sa.Column("better", sa.Integer(), nullable=False),
        sa.Column("differences", sa.Text()),
        sa.PrimaryKeyConstraint("first_id", "second_id", name="verdicts_pk"),
        *(
            sa.ForeignKeyConstraint(
                [column], ["pictures.id"], name=f"verdicts_{column}_fk", ondelete="CASCADE"
            )
            for column in ("first_id", "second_id")
        ),
        sqlite_with_rowid=False,
    )
    op.create_index("verdicts_second_id_ix", "verdicts", ["second_id"])
    op.create_table(
        "searched",
        sa.Column("revision", Id, nullable=False),
        sa.Column("picture_id", Id, nullable=False),
        sa.PrimaryKeyConstraint("revision", "picture_id", name="searched_pk"),
    )
    op.create_table(
        "resolved",
        sa.Column("image_id", Id, nullable=False, autoincrement=False),
        sa.PrimaryKeyConstraint("image_id", name="resolved_pk"),
    )
    op.create_table(
        "dismissals",
        sa.Column("id", Id, nullable=False),
        sa.Column("created_revision", Id, nullable=False),
        sa.PrimaryKeyConstraint("id", name="dismissals_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "dismissed",
        sa.Column("dismissal_id", Id, nullable=False),
        sa.Column("image_id", Id, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("side", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("dismissal_id", "image_id", name="dismissed_pk"),
        sa.ForeignKeyConstraint(
            ["dismissal_id"],
            ["dismissals.id"],
            name="dismissed_dismissal_id_fk",
            ondelete="CASCADE",
        ),
        sqlite_with_rowid=False,
    )
    op.create_index("dismissed_image_id_ix", "dismissed", ["image_id"])
