"""Checks a request's token before any of its body is read, and sets the headers that guard it."""

import hmac
import re
from typing import get_args

from anyio import to_thread
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Send
from starlette.types import Scope as RequestScope

from app.admin.auth import Scope, admin_token, find_key, is_signed
from app.api.errors import error_response, failure_response
from app.collection import Collection
from app.failures import EXPLAINED
from app.images.addresses import current_signer
from app.images.queries import API

OPEN = re.compile(r"/|/(static|docs-assets)/.*|/(docs|openapi\.json|healthz|readyz)")
SEARCH = re.compile(rf"POST {API}/search(/preview)?|GET {API}/images/[^/]+/(similar|thumbnail)")
READ = re.compile(rf"GET .*|POST {API}/(classify|images/get)", re.DOTALL)
THUMBNAIL = re.compile(rf"GET {API}/images/([0-9]{{1,18}})/thumbnail")
SCOPES: tuple[Scope, ...] = get_args(Scope)

POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    b"connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


def cookie_name(collection: Collection) -> str:
    """Cookies ignore ports, so two servers on one host need names of their own."""
    return f"lookalike-{collection.database.state().uid[:8]}"


def request_line(scope: RequestScope) -> tuple[str, str]:
    """The method, with HEAD as GET, and the path below a proxy's sub-path."""
    method = "GET" if scope["method"] == "HEAD" else scope["method"]
    return method, scope["path"].removeprefix(scope.get("root_path", "")) or "/"


def required_scope(method: str, path: str) -> Scope | None:
    """Whatever is not listed as open needs a token, routes added later included."""
    if OPEN.fullmatch(path):
        return None
    if path.startswith(f"{API}/admin/"):
        return "admin"
    if SEARCH.fullmatch(line := f"{method} {path}") or path == f"{API}/session":
        return "search"
    return "read" if READ.fullmatch(line) else "write"


class Gate:
    """Leaves in `request.state` the caller's `token` and `scope`, and whether a signature or
    public search has `shared` the answer with other sites."""

    def __init__(self, app: ASGIApp, collection: Collection) -> None:
        self.app = app
        self.collection = collection
        self.settings = collection.settings
        self.owner_token = admin_token(self.settings).encode()
        self.cookie = cookie_name(collection)

    async def __call__(self, scope: RequestScope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, (method, path) = HTTPConnection(scope), request_line(scope)
        request.state.scope, request.state.shared = None, False
        current_signer.set(None)  # a connection's next request inherits this one's context
        try:
            refusal = await self._admit(request, method, path)
        except EXPLAINED as error:
            refusal = failure_response(request, error)

        headers = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]
        if path != "/docs":  # Swagger UI starts from an inline script
            headers.append((b"content-security-policy", POLICY))
        readers = b"cross-origin" if request.state.shared else b"same-origin"
        headers.append((b"cross-origin-resource-policy", readers))
        # What a token opened must not outlive signing out, in a browser's or a proxy's cache.
        if not request.state.shared and not OPEN.fullmatch(path):
            headers.append((b"cache-control", b"no-store"))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        return await (refusal or self.app)(scope, receive, send_with_headers)

    async def _admit(self, request: HTTPConnection, method: str, path: str) -> Response | None:
        """Gives the refusal, if there is one."""
        state, needed, line = request.state, required_scope(method, path), f"{method} {path}"
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer"
        cookie = "" if bearer else request.cookies.get(self.cookie, "")
        foreign = bool(cookie) and not _from_our_page(request)
        state.token = token = "" if foreign else (token if bearer else cookie).strip()
        if hmac.compare_digest(token.encode(), self.owner_token):
            state.scope = "admin"
        elif token and needed:
            state.scope, signer = await to_thread.run_sync(find_key, self.collection, token)
            current_signer.set(signer if bearer else None)

        thumbnail = THUMBNAIL.fullmatch(line)
        signature = thumbnail and request.query_params.get("signature")
        if self.settings.public_search and SEARCH.fullmatch(line):
            state.shared = True
        elif thumbnail and signature:
            image_id = int(thumbnail[1])
            state.shared = await to_thread.run_sync(is_signed, self.collection, image_id, signature)
        if state.shared:
            state.scope = state.scope or "search"

        if not needed or (state.scope and SCOPES.index(state.scope) >= SCOPES.index(needed)):
            return None
        if state.scope:
            cause = f"This needs the {needed} scope, and the key has {state.scope}."
            return error_response(403, cause)
        if signature:
            cause = "The address has expired or was changed, or its key is revoked."
        elif foreign:
            return error_response(403, "The cookie works only from Lookalike's own page.")
        elif token:
            cause = "The token is wrong or revoked."
        else:
            cause = "Send Authorization: Bearer TOKEN."
        refusal = error_response(401, cause, {"WWW-Authenticate": "Bearer"})
        if cookie and not foreign:
            refusal.delete_cookie(self.cookie, self.settings.root_path or "/")
        return refusal


def _from_our_page(request: HTTPConnection) -> bool:
    """SameSite lets other ports and sub-domains through; they cannot set a header of ours."""
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return False
    return request.scope["method"] in ("GET", "HEAD") or "x-lookalike-page" in request.headers
