"""Bounds a request's body: its length, and the memory that parsing it will take."""

import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.bodies import Body, Budget, current_body
from app.api.errors import error_response
from app.api.middleware.gate import request_line
from app.images.queries import API

TAKES_FILES = re.compile(rf"POST {API}/(images|search|search/preview|classify|labels/import)")
MAX_JSON_MB = 16
MAX_BASE64_MB = 48  # JSON that may carry a picture
TOO_LARGE = "The request is larger than the limit of {} MB."


@dataclass
class BodyLimits:
    app: ASGIApp
    max_body_mb: int
    budget: Budget = field(default_factory=Budget)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        # app.api.forms keeps a form's files on disk, and accounts for its text.
        form, megabytes = False, MAX_JSON_MB
        if TAKES_FILES.fullmatch(" ".join(request_line(scope))):
            kind = headers.get("content-type", "").partition(";")[0].strip().lower()
            form = kind == "multipart/form-data"
            megabytes = self.max_body_mb if form else min(self.max_body_mb, MAX_BASE64_MB)
        if int(headers.get("content-length", 0)) > megabytes << 20:
            return await error_response(413, TOO_LARGE.format(megabytes))(scope, receive, send)
        current_body.set(body := Body(self.budget))
        size = 0

        async def receive_counting() -> Message:
            nonlocal size
            message = await receive()
            chunk = message.get("body", b"")
            size += len(chunk)
            if size > megabytes << 20:  # a chunked body announces no length
                raise HTTPException(413, TOO_LARGE.format(megabytes))
            if chunk and not form:
                body.hold(chunk)
            return message

        try:
            await self.app(scope, receive_counting, send)
        finally:
            body.release()
