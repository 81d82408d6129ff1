"""Routes that go to a thread once. FastAPI would go again, to check the answer's type."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any

from anyio import to_thread
from fastapi import APIRouter
from fastapi.routing import APIRoute


class _Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        async def in_thread(**given: Any) -> Any:
            return await to_thread.run_sync(partial(endpoint, **given))

        super().__init__(path, endpoint if iscoroutinefunction(endpoint) else in_thread, **options)


Router = partial(APIRouter, route_class=_Route)
