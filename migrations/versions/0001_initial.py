"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ORDERED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="api_keys_pk"),
        sa.UniqueConstraint("digest", name="api_keys_digest_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "collection",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("purged_revision", sa.BigInteger(), nullable=False),
        sa.Column("duplicates_revision", sa.BigInteger(), nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("model_id", ID, nullable=True),
        sa.PrimaryKeyConstraint("uid", name="collection_pk"),
    )
    op.create_table(
        "duplicates",
        sa.Column("group_id", ID, nullable=False),
        sa.Column("image_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("group_id", "image_id", name="duplicates_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "guesses",
        sa.Column("model_id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("code", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", "picture_id", name="guesses_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("guesses_label_ix", "guesses", ["model_id", "label"], unique=False)
    op.create_table(
        "graphs",
        sa.Column("id", ID, nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("model_id", ID, nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("built_size", sa.BigInteger(), nullable=False),
        sa.Column("axes", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="graphs_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("leased_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="jobs_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_status_ix", "jobs", ["status"], unique=False)
    op.create_table(
        "models",
        sa.Column("id", ID, nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("used_revision", sa.BigInteger(), nullable=False),
        sa.Column("encoded_through", sa.BigInteger(), nullable=False),
        sa.Column("objection", sa.Text(), nullable=True),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("layout", sa.JSON(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="models_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pictures",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pictures_pk"),
        sa.UniqueConstraint("digest", name="pictures_digest_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "rejects",
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("path", name="rejects_pk"),
    )
    op.create_table(
        "roots",
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("path", name="roots_pk"),
    )
    op.create_table(
        "descriptors",
        sa.Column("id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("features", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["picture_id"], ["pictures.id"], name="descriptors_picture_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="descriptors_pk"),
        sa.UniqueConstraint("picture_id", "features", name="descriptors_picture_id_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "images",
        sa.Column("id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=True),
        sa.Column("presence", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", ORDERED, nullable=False),
        sa.Column("basename", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("label", sa.Text(), nullable=True),
        sa.Column("metadata", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("uploaded", sa.Boolean(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=True),
        sa.Column("stamp", sa.Text(), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("content_revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["picture_id"], ["pictures.id"], name="images_picture_id_fk"),
        sa.PrimaryKeyConstraint("id", name="images_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("images_basename_ix", "images", ["basename"], unique=False)
    op.create_index("images_content_revision_ix", "images", ["content_revision"], unique=False)
    op.create_index(
        "images_folder_ix",
        "images",
        ["folder"],
        unique=False,
        sqlite_where=sa.text("presence = 0"),
        postgresql_where=sa.text("presence = 0"),
    )
    op.create_index(
        "images_key_ix",
        "images",
        ["key"],
        unique=True,
        sqlite_where=sa.text("key IS NOT NULL"),
        postgresql_where=sa.text("key IS NOT NULL"),
    )
    op.create_index(
        "images_label_ix",
        "images",
        ["presence", "label"],
        unique=False,
        sqlite_where=sa.text("presence = 0 AND label IS NOT NULL"),
        postgresql_where=sa.text("presence = 0 AND label IS NOT NULL"),
    )
    op.create_index(
        "images_path_ix",
        "images",
        ["path"],
        unique=True,
        sqlite_where=sa.text("path IS NOT NULL"),
        postgresql_where=sa.text("path IS NOT NULL"),
    )
    op.create_index("images_picture_id_ix", "images", ["picture_id"], unique=False)
    op.create_index("images_revision_ix", "images", ["revision"], unique=False)
    op.create_table(
        "attributes",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("text", ORDERED, nullable=False),
        sa.Column("number", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="attributes_image_id_fk"),
        sa.PrimaryKeyConstraint("image_id", "field", "text", name="attributes_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "attributes_number_ix", "attributes", ["field", "number", "image_id"], unique=False
    )
    op.create_index("attributes_text_ix", "attributes", ["field", "text", "image_id"], unique=False)
