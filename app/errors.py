"""Refusals. Each message is one line that names the cause, fit for a person to read."""

from http import HTTPStatus


class Refusal(Exception):
    status: HTTPStatus


class Invalid(Refusal):
    status = HTTPStatus(422)


class Forbidden(Refusal):
    status = HTTPStatus.FORBIDDEN


class NotFound(Refusal):
    status = HTTPStatus.NOT_FOUND


class Conflict(Refusal):
    status = HTTPStatus.CONFLICT


class TooLarge(Refusal):
    status = HTTPStatus(413)


class Busy(Refusal):
    status = HTTPStatus.TOO_MANY_REQUESTS


class Unavailable(Refusal):
    status = HTTPStatus.SERVICE_UNAVAILABLE
