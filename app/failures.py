"""Turns the exceptions that a person can act on into one line, for HTTP, the CLI and jobs alike."""

import errno
from http import HTTPStatus

from pydantic import ValidationError

from app.errors import Refusal
from app.store.database import DatabaseError, OperationalError
from features.image.errors import PassingError, PictureError
from features.registry import FeaturesUnavailable
from learning.methods import TooFewLabels

DISK_FULL = "The disk is full, so this change was not saved. Free some space and try again."
EXPLAINED = (Refusal, PictureError, TooFewLabels, FeaturesUnavailable, OSError, OperationalError)


def explain(error: BaseException) -> tuple[HTTPStatus, str] | None:
    """The status and message for `error`, or None if it is a bug."""
    match error:
        case Refusal():
            return error.status, str(error)
        case PassingError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case PictureError():
            return HTTPStatus(422), str(error)
        case TooFewLabels():
            return HTTPStatus.CONFLICT, str(error)
        case FeaturesUnavailable():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case ValidationError(title="Settings"):
            first = error.errors()[0]
            return HTTPStatus(422), f"LOOKALIKE_{str(first['loc'][0]).upper()}: {first['msg']}."
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return HTTPStatus.INSUFFICIENT_STORAGE, DISK_FULL
        case OSError(filename=str() as file, strerror=str() as cause):
            return HTTPStatus.SERVICE_UNAVAILABLE, f"{file}: {cause}."
        case OSError():
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
        case DatabaseError() if type(error) in (DatabaseError, OperationalError):
            cause = str(error.orig).splitlines()[0]
            if "disk is full" in cause or "No space left" in cause:
                return HTTPStatus.INSUFFICIENT_STORAGE, DISK_FULL
            return HTTPStatus.SERVICE_UNAVAILABLE, f"The database cannot be used: {cause}"
    return None
