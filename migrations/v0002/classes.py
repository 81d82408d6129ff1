"""Classes become rows, to which labels, guesses and models refer by id."""

import json
from collections import Counter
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
    known = [set(report["classes"]) for report in reports.values()]
    labelled = set(connection.scalars(sa.text("SELECT DISTINCT label FROM images"))) - {None}
    renamed = _renames(known, labelled)
    names = labelled.union(*known) - set(renamed)
    op.bulk_insert(_create_tables(), [{"name": name} for name in sorted(names)])
    class_ids: dict[str, int] = dict(
        connection.execute(sa.text("SELECT name, id FROM classes")).all()
    )
    class_ids |= {old: class_ids[new] for old, new in renamed.items()}
    _create_history()
    _move_labels()
    _move_guesses({name: class_ids[name] for name in set().union(*known)})
    for model_id, report in reports.items():
        this = models.c.id == model_id
        data = connection.execute(sa.select(models.c.data).where(this)).scalar_one()
        with suppress(ValueError):  # a damaged model must not hold up the upgrade
            data = convert(data, class_ids)
        connection.execute(
            models.update().where(this).values(data=data, report=_by_id(report, class_ids))
        )


def _renames(known: list[set[str]], labelled: set[str]) -> dict[str, str]:
    """The old and new name of each class that was renamed after a model had learned it.

    The old one has no labels left, and is the guess for most images of a class that is new.
    """
    pairs = sa.text(
        "SELECT guesses.label, images.label, count(*) FROM images JOIN guesses USING (picture_id) "
        "WHERE images.label IS NOT NULL AND guesses.label IS NOT NULL GROUP BY 1, 2"
    )
    rows = op.get_bind().execute(pairs).all() if set().union(*known) - labelled else []
    by_guess, by_label = Counter[str](), Counter[str]()
    for old, new, count in rows:
        by_guess[old] += count
        by_label[new] += count
    return {
        old: new
        for old, new, count in rows
        if old not in labelled
        and not any({old, new} <= names for names in known)
        and count >= max(2, 0.8 * by_guess[old], 0.8 * by_label[new])
    }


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
        sa.Column("positive", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("image_id", "class_id", name="labels_pk"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="labels_image_id_fk"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name="labels_class_id_fk"),
        sqlite_with_rowid=False,
    )
    op.create_index("labels_class_id_ix", "labels", ["positive", "class_id", "image_id"])
    op.create_table(
        "reviews",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("no_class", ID),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("skipped", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("image_id", name="reviews_pk"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="reviews_image_id_fk"),
        sqlite_with_rowid=False,
    )
    return classes


def _create_history() -> None:
    op.create_table(
        "removed_labels",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("class_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("image_id", "class_id", name="removed_labels_pk"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="removed_labels_image_id_fk"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name="removed_labels_class_id_fk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "former_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("class_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("name", name="former_names_pk"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], name="former_names_class_id_fk"),
    )
    op.create_table(
        "sent_labels",
        sa.Column("image_id", ID, nullable=False),
        sa.Column("names", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("image_id", name="sent_labels_pk"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], name="sent_labels_image_id_fk"),
    )
    listed = "json_array" if op.get_bind().dialect.name == "sqlite" else "json_build_array"
    op.execute(
        f"INSERT INTO sent_labels SELECT id, {listed}(label) FROM images "
        "WHERE uploaded AND label IS NOT NULL"
    )


def _move_labels() -> None:
    op.execute(
        "INSERT INTO labels SELECT images.id, classes.id, TRUE, 0 "
        "FROM images JOIN classes ON classes.name = images.label"
    )
    op.drop_index("images_label_ix")
    op.drop_column("images", "label")
    absent = sa.text("presence <> 0")
    op.create_index(
        "images_presence_ix", "images", ["presence"], sqlite_where=absent, postgresql_where=absent
    )


def _move_guesses(class_ids: dict[str, int]) -> None:
    op.create_table(
        "predictions",
        sa.Column("model_id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("class_id", ID, nullable=False),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", "picture_id", "class_id", name="predictions_pk"),
        sqlite_with_rowid=False,
    )
    copy = sa.text(
        "INSERT INTO predictions SELECT model_id, picture_id, :id, probability FROM guesses "
        "WHERE model_id IN (SELECT id FROM models) AND label = :name"
    )
    for name, class_id in class_ids.items():
        op.get_bind().execute(copy, {"id": class_id, "name": name})
    op.create_index(
        "predictions_class_id_ix", "predictions", ["model_id", "class_id", "picture_id"]
    )
    op.create_table(
        "posteriors",
        sa.Column("model_id", ID, nullable=False),
        sa.Column("picture_id", ID, nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", "picture_id", name="posteriors_pk"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO posteriors SELECT model_id, picture_id, code FROM guesses")
    op.drop_table("guesses")


def _by_id(report: dict[str, Any], class_ids: dict[str, int]) -> dict[str, Any]:
    operators = json.dumps(report["operators"])
    for name in report["classes"]:
        operators = operators.replace(
            f"like[{json.dumps(name)[1:-1]}]", f"like[#{class_ids[name]}]"
        )
    ids = [class_ids[name] for name in report["classes"]]
    return report | {"classes": ids, "operators": json.loads(operators)}
