"""A test against a list of ids, sent as one parameter: hundreds take longer than the query does."""

from typing import Any

from sqlalchemy import ARRAY, JSON, BigInteger, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class AmongIds(FunctionElement[bool]):
    """`AmongIds(column)` holds if the value is in the list given as the parameter `ids`."""

    inherit_cache = True


@compiles(AmongIds)
def _in_json(element: AmongIds, compiler: SQLCompiler, **options: Any) -> str:
    ids = compiler.process(bindparam("ids", type_=JSON), **options)
    return f"{compiler.process(element.clauses, **options)} IN (SELECT value FROM json_each({ids}))"


@compiles(AmongIds, "postgresql")
def _in_array(element: AmongIds, compiler: SQLCompiler, **options: Any) -> str:
    ids = compiler.process(bindparam("ids", type_=ARRAY(BigInteger)), **options)
    return f"{compiler.process(element.clauses, **options)} = ANY({ids})"
