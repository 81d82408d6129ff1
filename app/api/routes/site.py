"""What is served at the root: the page, the health checks and the metrics."""

from pathlib import Path

from fastapi.responses import FileResponse, PlainTextResponse, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import Scope

from app.admin.readiness import check_ready
from app.api.middleware.metrics import report
from app.api.parameters import Current
from app.api.routing import Router

STATIC = Path(__file__).parents[3] / "static"

router = Router(tags=["health"])


class PageFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Or a browser mixes old and new modules after an upgrade.
        response.headers["Cache-Control"] = "no-cache"
        return response


@router.get("/", include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(STATIC / "index.html", headers={"Cache-Control": "no-cache"})


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(collection: Current) -> dict[str, str]:
    """A search can be answered: the database, the feature set and the index are at hand."""
    check_ready(collection)
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(collection: Current) -> PlainTextResponse:
    """Requests, time per stage, the queue and the model, for Prometheus."""
    return PlainTextResponse(report(collection), media_type=CONTENT_TYPE_PLAIN_0_0_4)
