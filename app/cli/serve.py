"""Commands that keep running."""

import atexit
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated

import typer

from app.cli.console import open_collection, progress_bar, say

commands = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]


@commands.command()
def serve(
    folder: Annotated[
        Path | None, typer.Argument(help="Scan this folder in the background.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    root_path: Annotated[str, typer.Option(help="The sub-path that a proxy serves us under.")] = "",
    workers: Annotated[int, typer.Option(min=1, help="How many processes answer requests.")] = 1,
    worker: Annotated[bool, typer.Option(help="Also run a worker for the jobs.")] = True,
) -> None:
    """Serve the page and the API."""
    _share_metrics()
    import uvicorn

    from app.admin.auth import admin_token
    from app.admin.status import pending_upgrade, wanted_features
    from app.ingest.scan.roots import resolved, root_for
    from app.jobs.process import child_worker
    from app.store.jobs import enqueue

    if root_path:
        os.environ["LOOKALIKE_ROOT_PATH"] = root_path  # for the server's processes too
    collection = open_collection(create=True)
    settings = collection.settings
    _check_port(host, port)
    _ = collection.blobs  # incomplete S3 settings fail now, and not at the first upload
    if folder:
        root_for(collection, resolved(folder), trusted=True)
        enqueue(collection.database, "scan", path=os.fsdecode(resolved(folder)))
    # The worker queues an upgrade by itself.
    if (features := wanted_features(collection)) and not pending_upgrade(collection):
        enqueue(collection.database, "features", features=features)
    # A fragment reaches no server's or proxy's log. An operator's own token is never shown.
    link = "" if settings.admin_token else f"#token={admin_token(settings)}"
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    message = f"Open http://{shown}:{port}{settings.root_path}/{link}"
    threading.Thread(target=_announce, args=(shown.strip("[]"), port, message), daemon=True).start()
    collection.close()
    # uvicorn raises the signal again once it has stopped, which would skip our own clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with child_worker() if worker else nullcontext():
        uvicorn.run(
            "app.api.server:create_app",
            factory=True,
            host=host,
            port=port,
            root_path=settings.root_path,
            workers=workers,
            http="app.api.protocol:BoundedHeaders",
            access_log=False,
            log_config=None,  # its lines go through ours, which escapes them
            log_level="info",
            timeout_graceful_shutdown=20,
            timeout_keep_alive=75,  # longer than proxies keep theirs
            timeout_worker_healthcheck=60,  # a busy machine is no reason to kill a process
        )


@commands.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Serve a trained sample collection, kept apart from your own."""
    _share_metrics()
    from app.admin.demo import demo_environment, fill_demo

    _check_port(host, port)
    os.environ.update(demo_environment())
    with progress_bar() as progress:
        fill_demo(open_collection(create=True), progress)
    serve(host=host, port=port)


@commands.command("worker")
def run_jobs() -> None:
    """Run jobs for servers that were started with --no-worker."""
    from app.jobs.process import run_worker

    run_worker()


def _share_metrics() -> None:
    """Let all our processes count together. prometheus_client reads this when it is imported."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        # The figures are mapped files, and writing to one on a full disk kills the process.
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        folder = tempfile.mkdtemp(prefix="lookalike-metrics-", dir=memory)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _announce(host: str, port: int, message: str) -> None:
    """Print the link only once it works, which after an install takes a while."""
    while True:
        with suppress(OSError), socket.create_connection((host, port)):
            return say(message)
        time.sleep(0.05)


def _check_port(host: str, port: int) -> None:
    from app.errors import Conflict

    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Conflict(
            f"Cannot listen on {host}:{port} ({cause}): try --port or --host."
        ) from error
