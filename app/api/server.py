"""The FastAPI application."""

import gc
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import Any

from anyio import to_thread
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from app.admin.readiness import check_ready
from app.api import routes
from app.api.errors import ERROR_RESPONSES, handle_errors
from app.api.forms import install_parser
from app.api.lanes import FileMemory, Lane
from app.api.middleware.gate import Gate, required_scope
from app.api.middleware.limits import BodyLimits
from app.api.middleware.metrics import Meter
from app.api.middleware.subpath import SubPath
from app.api.routes import site
from app.collection import Collection
from app.failures import EXPLAINED
from app.images.queries import API
from app.logs import configure_logging
from app.settings import Settings

log = logging.getLogger(__name__)
BUSIEST = ("search", "files", "images")  # routes are tried in order
UPLOADS_AT_ONCE = 4
READS_AT_ONCE = 16
MAX_WAITING_READS = 10_000  # a page asks for hundreds of thumbnails at once


def create_app(settings: Settings | None = None) -> FastAPI:
    configure_logging()
    # Requests bring their own threads; BLAS's would spin against them and slow feedback fivefold.
    threadpool_limits(1)
    settings = settings or Settings()
    app = FastAPIOffline(
        title="Lookalike",
        version=version("lookalike"),
        summary="Search by image, in the categories that you teach it.",
        static_url="/docs-assets",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},
        responses=ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    app.state.collection = collection = Collection(settings)
    install_parser()
    # Separate, so that a search never waits behind a large upload, nor a listing behind S3.
    memory = FileMemory()
    app.state.thumbnails = Lane(READS_AT_ONCE, MAX_WAITING_READS, memory)
    app.state.downloads = Lane(READS_AT_ONCE, MAX_WAITING_READS, memory)
    app.state.queries = Lane(settings.threads + 1, settings.max_waiting, memory)
    app.state.uploads = Lane(UPLOADS_AT_ONCE, settings.max_waiting, memory)
    app.state.imports = Lane(1, settings.max_waiting, memory)

    resources = {module.name for module in iter_modules(routes.__path__)} - {*BUSIEST, "site"}
    for name in (*BUSIEST, *sorted(resources)):
        app.include_router(import_module(f"app.api.routes.{name}").router, prefix=API)
    app.include_router(site.router)
    app.mount("/static", site.PageFiles(directory=site.STATIC))
    handle_errors(app)
    app.add_middleware(BodyLimits, settings.max_body_mb)
    app.add_middleware(Gate, collection)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["authorization"],
        )
    app.add_middleware(Meter)
    if settings.root_path:
        app.add_middleware(SubPath)
    _document_tokens(app)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    try:
        await to_thread.run_sync(check_ready, app.state.collection)
    except EXPLAINED as error:
        log.error("Not ready: %s", str(error).splitlines()[0])
    gc.freeze()  # or each full collection would walk all that was imported
    yield
    gc.unfreeze()
    app.state.collection.close()


def _document_tokens(app: FastAPI) -> None:
    """The gate is middleware, which FastAPI's reference knows nothing of."""
    generate = app.openapi

    def with_tokens() -> dict[str, Any]:
        reference = generate()
        reference["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in reference["paths"].items():
            for method, operation in operations.items():
                if scope := required_scope(method.upper(), path):
                    operation["security"] = [{"token": [scope]}]
        return reference

    app.openapi = with_tokens  # type: ignore[method-assign]
