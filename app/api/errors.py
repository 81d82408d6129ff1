"""Every error as {"error": {"code", "message"}}."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from app.failures import EXPLAINED, explain
from app.store.text import UNSTORABLE

log = logging.getLogger(__name__)
# Python has renamed these two between versions.
CODES = {413: "too_large", 422: "invalid"}
REWORDED = {"extra_forbidden": "unknown here; /docs shows what goes in the query and in the body"}


@dataclass
class Error:
    code: str
    message: str


@dataclass
class ErrorBody:
    error: Error


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "Refused; the message names the cause"}
}


def error_response(
    status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    code = CODES.get(status, HTTPStatus(status).name.lower())
    body = ErrorBody(Error(code, UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", message)))
    retry = {"Retry-After": "1"} if status in (429, 503) else {}
    return JSONResponse(asdict(body), status, {**retry, **(headers or {})})


def failure_response(request: HTTPConnection, error: Exception) -> JSONResponse:
    """The server's own troubles name its paths and hosts, which are not for a shop's visitors."""
    status, message = explain(error) or (500, "An internal error occurred; see the log.")
    if status > 500 and getattr(request.state, "scope", None) in (None, "search"):
        log.error("%s", message)
        message = "The server cannot answer now; its log names the cause."
    return error_response(status, message)


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, *EXPLAINED, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        # FastAPI words whatever goes wrong while it reads a body as one vague 400.
        if isinstance(cause := error.__cause__, RecursionError):
            return error_response(422, "The JSON is nested too deeply.")
        if isinstance(cause, OSError):
            return await _respond(request, cause)
        if error.detail.startswith("Too many") or "exceeded maximum size" in error.detail:
            return error_response(413, error.detail)
        return error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return error_response(422, f"The body is not JSON: {first['ctx']['error']}.")
        if first["loc"] == ("body",) and isinstance(first["input"], bytes):
            return error_response(422, "A JSON body needs Content-Type: application/json.")
        where = ".".join(map(str, first["loc"][1:])) or first["loc"][0]
        return error_response(422, f"{where}: {REWORDED.get(first['type'], first['msg'])}.")
    return failure_response(request, error)
