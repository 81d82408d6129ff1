"""What every route does: refuse repeated parameters, and go to a thread at most once."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from app.api.parsing import refuse_repeats

REPEATABLE = {"label", "guess", "not_label", "folder", "key", "where", "skip"}


class _Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        # FastAPI would go to a thread again, to check the answer's type.
        @wraps(endpoint)
        async def in_thread(**given: Any) -> Any:
            return await to_thread.run_sync(partial(endpoint, **given))

        super().__init__(path, endpoint if iscoroutinefunction(endpoint) else in_thread, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            refuse_repeats(request.query_params, REPEATABLE)
            return await handle(request)

        return checked


Router = partial(APIRouter, route_class=_Route)
