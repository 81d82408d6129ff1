"""A test against a long list of ids, in the form that each database takes fastest."""

from typing import Any

from sqlalchemy import ColumnElement, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class AmongIds(FunctionElement[bool]):
    """`AmongIds(column)` holds if the value is in the list given as the parameter `ids`."""

    inherit_cache = True


@compiles(AmongIds)
def _as_list(element: AmongIds, compiler: SQLCompiler, **options: Any) -> str:
    column: ColumnElement[int] = element.clauses.clauses[0]
    return compiler.process(column.in_(bindparam("ids", expanding=True)), **options)


@compiles(AmongIds, "postgresql")
def _as_array(element: AmongIds, compiler: SQLCompiler, **options: Any) -> str:
    """Hundreds of parameters take the driver and the server longer than the query does."""
    column, ids = (
        compiler.process(each, **options) for each in (element.clauses, bindparam("ids"))
    )
    return f"{column} = ANY({ids}::bigint[])"
