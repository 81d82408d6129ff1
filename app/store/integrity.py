"""What `check` and `restore` ask of a database."""

from sqlalchemy import Connection, select, text

from app.store.database import Database, DatabaseError
from app.store.tables import images


def database_damage(database: Database) -> str | None:
    """SQLite's first complaint. PostgreSQL checks its own pages as it reads them."""
    if not database.embedded:
        return None
    try:
        with database.read() as connection:
            if (verdict := connection.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
                return " ".join(verdict.splitlines()[-1:])
            orphan = connection.execute(text("PRAGMA foreign_key_check")).first()
    except DatabaseError as error:
        return str(error.orig)
    return f"a row of {orphan[0]} refers to nothing" if orphan else None


def ever_held_images(connection: Connection) -> bool:
    """A deleted image keeps its row."""
    return bool(connection.scalar(select(images.c.id).limit(1)))
