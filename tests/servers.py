"""Throwaway PostgreSQL, S3 and Dask servers, on the loopback address alone.

`python -m tests.servers BIN COMMAND...` runs a command, such as pytest, beside the first two.
BIN is the folder with `postgres` and `weed`.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from sqlalchemy import NullPool, create_engine, make_url, text

from tests.running import free_port, wait_until

HOST = "127.0.0.1"
# Nothing here has to survive a power cut.
UNSAFE = {"fsync": "off", "full_page_writes": "off", "wal_level": "minimal", "max_wal_senders": 0}


@contextmanager
def process(*command, **options):
    """Runs until the block ends, in a process group of its own."""
    child = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


class Postgres:
    """Its data is thrown away, unless it is given a folder."""

    def __init__(self, programs, folder=None, **configuration):
        self.programs, self.kept = Path(programs), folder is not None
        self.folder = Path(folder or tempfile.mkdtemp(prefix="lookalike-postgres-"))
        self.port = free_port()
        local = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        self.configuration = local | ({} if self.kept else UNSAFE) | configuration
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        if not (self.folder / "data").exists():
            self._create()
        self.password = (self.folder / "password").read_text()
        self.url = f"postgresql://lookalike:{self.password}@{HOST}:{self.port}/postgres"
        lines = [f"{name} = '{value}'\n" for name, value in self.configuration.items()]
        (self.folder / "data/postgresql.auto.conf").write_text("".join(lines))
        self.start()
        return self

    def _create(self):
        self.folder.mkdir(0o700, exist_ok=True)
        (self.folder / "password").write_text(secrets.token_hex(16))
        if self.user:
            shutil.chown(self.folder, self.user)
        access = ("--username=lookalike", "--pwfile=password", "--auth=scram-sha-256")
        self._run("initdb", *access, "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")

    def start(self):
        self._run("pg_ctl", "start", "--log=log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.stop("fast" if self.kept else "immediate")
        if not self.kept:
            shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata=data", *arguments]
        options = {"cwd": self.folder, "user": self.user, "stdout": subprocess.DEVNULL}
        subprocess.run(command, check=True, **options)


@contextmanager
def new_database(server_url, template_url=None):
    """The URL of a database that lasts as long as the block."""
    name = f"test_{secrets.token_hex(8)}"
    template = make_url(template_url).database if template_url else "template0"
    engine = create_engine(server_url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name} TEMPLATE {template}"))
        try:
            yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))


@contextmanager
def seaweedfs(programs):
    """The LOOKALIKE_S3_* settings of a new bucket."""
    weed, key, secret = Path(programs, "weed"), secrets.token_hex(8), secrets.token_hex(16)
    ports = set()
    while len(ports) < 8:
        ports.add(free_port())
    parts = ("master", "volume", "filer", "s3")
    port = {f"{part}.port{kind}": ports.pop() for part in parts for kind in ("", ".grpc")}
    endpoint = f"http://{HOST}:{port['s3.port']}"
    credentials = [{"accessKey": key, "secretKey": secret}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lookalike-s3-")))
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            **port,
            "dir": folder,
            "ip": HOST,
            "ip.bind": HOST,
            "s3.config": folder / "s3.json",
            "master.telemetry": "false",
            "master.peers": "none",
            "s3.port.iceberg": 0,
            **{f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")},
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        log = stack.enter_context((folder / "log").open("w"))
        command = (weed, "-logtostderr", "server", "-s3", *flags)
        child = stack.enter_context(process(*command, cwd=folder, stdout=log, stderr=log))

        def bucket_made():
            assert child.poll() is None, (folder / "log").read_text()
            with suppress(httpx.TransportError):
                httpx.get(endpoint)
                return httpx.post(f"http://{HOST}:{port['filer.port']}/buckets/test/").is_success

        wait_until(bucket_made)
        yield {"URL": "s3://test", "ENDPOINT": endpoint, "ACCESS_KEY": key, "SECRET_KEY": secret}


def dask(role, *arguments):
    """A scheduler or a worker."""
    command = (sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments)
    quiet = {"DASK_LOGGING__DISTRIBUTED": "error"}
    local = (f"--host={HOST}", "--no-dashboard", f"--dashboard-address={HOST}:0")
    return process(*command, *local, env=os.environ | quiet)


def main(programs, *command):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with Postgres(programs, max_connections=300) as postgres, seaweedfs(programs) as s3:
        found = {"TEST_SERVERS_BIN": programs, "TEST_DATABASE_URL": postgres.url}
        found |= {f"TEST_S3_{name}": value for name, value in s3.items()}
        return subprocess.call(command, env=os.environ | found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
