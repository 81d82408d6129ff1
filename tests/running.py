"""The product as its users run it: a command, and a server process."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

COMMAND = str(Path(sys.executable).with_name("lookalike"))
TOKEN = "test-token"


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def process_environment(settings):
    """Ours without its LOOKALIKE_* variables, plus `settings`."""
    return {k: v for k, v in os.environ.items() if not k.startswith("LOOKALIKE_")} | settings


class Server:
    """`lookalike serve` in a process group of its own. `api` is signed in, under /api/v1."""

    def __init__(self, settings, *arguments, command=(COMMAND, "serve"), cwd=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, "--port", str(self.port), *map(str, arguments)]
        self.options = {"env": process_environment(settings), "cwd": cwd}
        headers = {"Authorization": f"Bearer {TOKEN}"}
        self.api = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=240)

    def start(self):
        self.process = subprocess.Popen(self.command, **self.options, start_new_session=True)
        wait_until(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, "the server has exited"
        return self

    def answers(self):
        with suppress(httpx.TransportError):
            return self.api.get(f"{self.url}/healthz").is_success

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def finished(self, job):
        def outcome():
            now = self.api.get(f"/jobs/{job['id']}").json()
            return now["status"] not in ("queued", "running") and now

        return wait_until(outcome)

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        self.api.close()
