"""Classes become rows, to which labels, guesses and models refer by id."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.model_format_1 import convert
from migrations.v0002 import ID

models = sa.table("models", sa.column("id"), sa.column("report", sa.JSON), sa.column("data"))


def upgrade() -> None:
    op.add_column(
        "collection",
        sa.Column("classes_revision", sa.BigInteger(), nullable=False, server_default="0"),
    )
    connection = op.get_bind()
    reports = dict(connection.execute(sa.select(models.c.id, models.c.report)).all())
    names = set(connection.scalars(sa.text("SELECT DISTINCT label FROM images"))) - {None}
    names.update(*(report["classes"] for report in reports.values()))
    op.bulk_insert(_create_tables(), [{"name": name} for name in sorted(names)])
    _move_labels()
    _move_guesses()
    class_ids: dict[str, int] = dict(
        connection.execute(sa.text("SELECT name, id FROM classes")).all()
    )
    for model_id, report in reports.items():
        this = models.c.id == model_id
        data = connection.execute(sa.select(models.c.data).where(this)).scalar_one()
        with suppress(ValueError):  # a damaged model must not hold up the upgrade
            data = convert(data, class_ids)
        connection.execute(
            models.update().where(this).values(data=data, report=_by_id(report, class_ids))
        )


def _create_tables() -> sa.Table:
    classes = op.create_table(
        "classes",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("merged_into", ID),
        sa.PrimaryKeyConstraint("id", name="classes_pk"),
        sa.UniqueConstraint("name", name="classes_name_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "labels",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("class_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("image_id", "class_id", name="labels_pk"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="labels_image_id_fk"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name="labels_class_id_fk"),
        sqlite_with_rowid=False,
    )
    op.create_index("labels_class_id_ix", "labels", ["class_id"])
    return classes


def _move_labels() -> None:
    op.execute(
        "INSERT INTO labels SELECT images.id, classes.id, 0 "
        "FROM images JOIN classes ON classes.name = images.label"
    )
    op.drop_index("images_label_ix")
    op.drop_column("images", "label")
    absent = sa.text("presence <> 0")
    op.create_index(
        "images_presence_ix", "images", ["presence"], sqlite_where=absent, postgresql_where=absent
    )


def _move_guesses() -> None:
    op.drop_index("guesses_label_ix")
    op.add_column("guesses", sa.Column("class_id", ID))
    op.execute("UPDATE guesses SET class_id = (SELECT id FROM classes WHERE name = guesses.label)")
    op.drop_column("guesses", "label")
    op.execute("ALTER TABLE guesses RENAME COLUMN code TO posteriors")
    op.create_index("guesses_class_id_ix", "guesses", ["model_id", "class_id"])


def _by_id(report: dict[str, Any], class_ids: dict[str, int]) -> dict[str, Any]:
    operators = json.dumps(report["operators"])
    for name in report["classes"]:
        operators = operators.replace(
            f"like[{json.dumps(name)[1:-1]}]", f"like[#{class_ids[name]}]"
        )
    ids = [class_ids[name] for name in report["classes"]]
    return report | {"classes": ids, "operators": json.loads(operators)}
