"""The classes that are taught by name. A prompt stays as it was typed when its class is renamed."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Column, Connection, ForeignKey, Table, Text, delete, func, insert, select

from app.store.tables import classes, schema

prompts = Table(
    "prompts",
    schema,
    Column("class_id", ForeignKey("classes.id"), primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
)
_TODAY = func.coalesce(classes.c.merged_into, classes.c.id)


def read_prompts(connection: Connection) -> list[tuple[int, str]]:
    """Each prompt with its class. A class that others were merged into has several."""
    query = select(_TODAY, prompts.c.text).join_from(prompts, classes).order_by(classes.c.id)
    return [(class_id, text) for class_id, text in connection.execute(query)]


def drop_prompts(connection: Connection, class_ids: Iterable[int]) -> None:
    these = select(classes.c.id).where(_TODAY.in_(list(class_ids)))
    connection.execute(delete(prompts).where(prompts.c.class_id.in_(these)))


def save_prompts(connection: Connection, texts: Mapping[int, str]) -> None:
    drop_prompts(connection, texts)
    if texts:
        connection.execute(insert(prompts), [{"class_id": i, "text": t} for i, t in texts.items()])
