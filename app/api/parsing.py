"""Hands a request's fields straight to pydantic. FastAPI inspects each field's type every time."""

from collections.abc import Callable, Container
from functools import cache
from typing import Any, TypeVar, get_origin

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict

from app.errors import Invalid

Model = TypeVar("Model", bound=BaseModel)


def refuse_repeats(given: ImmutableMultiDict[str, Any], allowed: Container[str]) -> None:
    """FastAPI would use the last value, and drop the others without a word."""
    if len(given) > 100:
        raise Invalid("The request has more than 100 different fields.")
    if len(given) < len(given.multi_items()):
        for name in given:
            values = [each for each in given.getlist(name) if each != ""]
            if name not in allowed and any(each != values[0] for each in values):
                raise Invalid(f"{name}: given {len(values)} times, but it takes one value.")


def parse(model: type[Model], given: ImmutableMultiDict[str, Any], *, drop_blank: bool) -> Model:
    """With `drop_blank`, a field that is left blank, as forms send it, counts as left out."""
    refuse_repeats(given, lists := _list_fields(model))
    values: dict[str, Any] = {}
    for name, value in given.multi_items():
        if drop_blank and value == "":
            continue
        if name in lists:
            values.setdefault(name, []).append(value)
        else:
            values[name] = value
    return validated(model.model_validate, values)


def validated(validate: Callable[[Any], Model], given: object) -> Model:
    try:
        return validate(given)
    except ValidationError as error:
        problems = [each | {"loc": ("request", *each["loc"])} for each in error.errors()]
        raise RequestValidationError(problems) from None


def body_schema(model: type[BaseModel]) -> dict[str, Any]:
    """For the OpenAPI reference. Leaving a field out is the only way to say null."""
    properties = model.model_json_schema()["properties"]
    for schema in properties.values():
        if "anyOf" in schema:
            schema |= schema.pop("anyOf")[0]
            del schema["default"]
    return {"type": "object", "properties": properties}


def query_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The same for query parameters, as a route's `openapi_extra`."""
    return {
        "parameters": [
            {"name": name, "in": "query", "description": s.pop("description", ""), "schema": s}
            for name, s in body_schema(model)["properties"].items()
        ]
    }


@cache
def _list_fields(model: type[BaseModel]) -> set[str]:
    return {
        name for name, each in model.model_fields.items() if get_origin(each.annotation) is list
    }
