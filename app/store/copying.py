"""Loading many rows into PostgreSQL, for which COPY is several times faster than INSERT."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.exc import DBAPIError


@contextmanager
def copying(connection: Connection, table: Table, *, binary: bool = False) -> Iterator[Any]:
    """psycopg's Copy into all columns of `table`, in the connection's transaction."""
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    statement = f"COPY {table.name} ({columns}) FROM STDIN {'BINARY' if binary else ''}"
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            yield copy
    except driver.Error as error:
        if driver.closed:
            connection.invalidate()
        raise DBAPIError.instance(statement, None, error, driver.Error) from error
