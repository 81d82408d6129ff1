"""Checks a request's token and size before any of its body is read."""

import hmac
import re
from typing import get_args

from anyio import to_thread
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Send
from starlette.types import Scope as RequestScope

from app.admin.auth import Scope, admin_token, scope_of
from app.api.errors import error_response
from app.collection import Collection
from app.failures import EXPLAINED, explain
from app.images.queries import API

OPEN = re.compile(r"/|/(static|docs-assets)/.*|/(docs|openapi\.json|healthz|readyz)")
SEARCH = re.compile(rf"POST {API}/search|GET {API}/images/\d+/(similar|thumbnail)")
# Requests that carry files; any other body is small.
BULKY = re.compile(rf"{API}/(images|search|labels/import)")
MAX_JSON_MB = 16
TOO_LARGE = "The request is larger than the limit of {} MB."
SCOPES: tuple[Scope, ...] = get_args(Scope)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def cookie_name(collection: Collection) -> str:
    """Cookies ignore ports, so two servers on one host need names of their own."""
    return f"lookalike-{collection.database.state().uid[:8]}"


def required_scope(method: str, path: str) -> Scope | None:
    """Whatever is not listed as open needs a token, routes added later included."""
    if OPEN.fullmatch(path):
        return None
    if path.startswith(f"{API}/admin/"):
        return "admin"
    reads = method in ("GET", "HEAD") or path in (f"{API}/search", f"{API}/session")
    return "read" if reads else "write"


class Gate:
    def __init__(self, app: ASGIApp, collection: Collection) -> None:
        self.app = app
        self.collection = collection
        self.settings = collection.settings
        self.owner_token = admin_token(self.settings).encode()
        self.cookie = cookie_name(collection)

    async def __call__(self, scope: RequestScope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        public = self.settings.public_search and bool(SEARCH.fullmatch(f"{scope['method']} {path}"))
        headers = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
        if path != "/docs":  # Swagger UI starts from an inline script
            headers.append((b"content-security-policy", POLICY.encode()))
        if not public:
            headers.append((b"cross-origin-resource-policy", b"same-origin"))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        needed = None if public else required_scope(scope["method"], path)
        try:
            refusal = needed and await self._check_token(request, needed)
        except EXPLAINED as error:
            refusal = error_response(*explain(error) or (503, "The key cannot be checked."))
        limit = self.settings.max_body_mb if BULKY.fullmatch(path) else MAX_JSON_MB
        if not refusal and int(request.headers.get("content-length", 0)) > limit << 20:
            refusal = error_response(413, TOO_LARGE.format(limit))
        return await (refusal or self.app)(scope, _limited(receive, limit), send_with_headers)

    async def _check_token(self, request: HTTPConnection, needed: Scope) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = request.cookies.get(self.cookie, "")
            if token and not _from_our_page(request):
                return error_response(403, "The cookie works only from Lookalike's own page.")
        held: Scope | None = None
        if hmac.compare_digest((token := token.strip()).encode(), self.owner_token):
            held = "admin"
        elif token:
            held = await to_thread.run_sync(scope_of, self.collection, token)
        if held is None:
            cause = (
                "The token is wrong or revoked." if token else "Send Authorization: Bearer TOKEN."
            )
            return error_response(401, cause, {"WWW-Authenticate": "Bearer"})
        if SCOPES.index(held) < SCOPES.index(needed):
            return error_response(403, f"This needs the {needed} scope, and the key has {held}.")
        request.state.token, request.state.scope = token, held
        return None


def _limited(receive: Receive, megabytes: int) -> Receive:
    """For a chunked body, which announces no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > megabytes << 20:
            raise HTTPException(413, TOO_LARGE.format(megabytes))
        return message

    return counting


def _from_our_page(request: HTTPConnection) -> bool:
    """SameSite lets other ports and sub-domains through; they cannot set a header of ours."""
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return False
    return request.scope["method"] in ("GET", "HEAD") or "x-lookalike-page" in request.headers
