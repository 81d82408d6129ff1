"""Serving under a sub-path, whether or not the proxy in front removes it from requests."""

from dataclasses import dataclass

from starlette.types import ASGIApp, Receive, Scope, Send

# Under a sub-path that starts with one of these, the two cases cannot be told apart.
OWN_SEGMENTS = ("api", "static", "docs", "docs-assets", "healthz", "readyz", "metrics")


@dataclass
class SubPath:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # uvicorn puts the sub-path before every path, so one that was left in is there twice.
        root = scope.get("root_path")
        if root and f"{scope['path']}/".startswith(f"{root}{root}/") and is_distinct(root):
            scope["path"] = scope["path"].removeprefix(root)
        await self.app(scope, receive, send)


def is_distinct(root: str) -> bool:
    return root.removeprefix("/").partition("/")[0] not in OWN_SEGMENTS
