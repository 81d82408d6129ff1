from dataclasses import dataclass
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field

from app.admin import auth
from app.admin.auth import Key, NewKey, Scope
from app.api.middleware.gate import cookie_name
from app.api.parameters import Current, Items, PathId, Strict
from app.api.routing import Router

router = Router(tags=["access"])
COOKIE_SECONDS = 30 * 86_400


@dataclass
class Session:
    scope: Scope


class KeyRequest(Strict):
    name: Annotated[str, Field(min_length=1)]
    scope: Scope = "read"


@router.get("/session")
async def get_session(request: Request) -> Session:
    return Session(request.state.scope)


@router.post("/session")
def sign_in(request: Request, response: Response, collection: Current) -> Session:
    """Keep the request's token in a cookie, for the page."""
    response.set_cookie(
        cookie_name(collection),
        request.state.token,
        COOKIE_SECONDS,
        path=collection.settings.root_path or "/",
        secure=_over_https(request),
        httponly=True,
        samesite="strict",
    )
    return Session(request.state.scope)


@router.delete("/session", status_code=204)
def sign_out(response: Response, collection: Current) -> None:
    response.delete_cookie(cookie_name(collection), collection.settings.root_path or "/")


@router.get("/admin/keys")
def list_keys(collection: Current) -> Items[Key]:
    return Items(auth.list_keys(collection))


@router.post("/admin/keys", status_code=201)
def create_key(collection: Current, body: KeyRequest) -> NewKey:
    """The token is shown this once."""
    return auth.create_key(collection, body.name, body.scope)


@router.delete("/admin/keys/{key_id}", status_code=204)
def revoke_key(collection: Current, key_id: PathId) -> None:
    auth.revoke_key(collection, key_id)


def _over_https(request: Request) -> bool:
    """Any proxy is believed, trusted or not: a false claim can only cost the caller its cookie."""
    claims = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    return any(each.lower().startswith("https") for each in (request.url.scheme, *claims))
