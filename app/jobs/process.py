"""The worker as a process: on its own, or as the server's child."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.collection import Collection
from app.logs import configure_logging
from app.settings import Settings

STOP_SECONDS = 8
NICENESS = 5


def run_worker() -> None:
    """Work until SIGTERM or SIGINT, or until the parent dies."""
    configure_logging()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    if parent := multiprocessing.parent_process():

        def stop_with_parent() -> None:
            parent.join()
            stop.set()

        threading.Thread(target=stop_with_parent, daemon=True).start()
        if hasattr(os, "nice"):
            os.nice(NICENESS)  # searches come first
    from app.jobs.worker import work

    work(Collection(Settings()), stop)


@contextmanager
def child_worker() -> Iterator[None]:
    """Keep a worker process running, and start another whenever it dies."""
    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            child = multiprocessing.get_context("spawn").Process(target=run_worker, daemon=True)
            child.start()
            while child.is_alive() and not stop.wait(0.5):
                pass
            child.terminate()
            child.join(STOP_SECONDS)
            child.kill()
            stop.wait(1)

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()
