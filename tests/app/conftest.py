import os
import signal
import threading

import pytest
from fastapi.testclient import TestClient

from app.api.server import create_app
from app.cli.main import main
from app.jobs.worker import run_next
from tests.drawing import KINDS, draw
from tests.running import TOKEN


class Api(TestClient):
    """The API in this process, signed in. Jobs run when the test says so."""

    def __init__(self):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        super().__init__(create_app(), base_url="http://testserver/api/v1", headers=headers)
        self.collection = self.app.state.collection

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, status, method, path, **options):
        """The message of an error that must have this status."""
        response = self.request(method, path, **options)
        assert response.status_code == status, response.text
        return response.json()["error"]["message"]

    def upload(self, data, name="picture.jpg", **fields):
        return self.ok("POST", "/images", files={"files": (name, data)}, data=fields)["items"][0]

    def fill(self, per_kind=6, labelled=4):
        """Uploads KIND/N.jpg, and gives the ids by name."""
        names = [(kind, seed) for kind in KINDS for seed in range(per_kind)]
        files = [("files", (f"{kind}/{seed}.jpg", draw(kind, seed))) for kind, seed in names]
        labels = [kind if seed < labelled else "" for kind, seed in names]
        items = self.ok("POST", "/images", files=files, data={"label": labels})["items"]
        return {item["name"]: item["id"] for item in items}

    def search(self, data, **parameters):
        return self.ok("POST", "/search", files={"file": ("q.jpg", data)}, params=parameters)

    def images(self, **parameters):
        """The listing, by name."""
        items = self.ok("GET", "/images", params={"limit": 10_000, **parameters})["items"]
        return {item["name"]: item for item in items}

    def work(self):
        while run_next(self.collection, threading.Event()):
            pass

    def run_job(self, path, **body):
        job = self.ok("POST", path, json=body or None)
        self.work()
        return self.ok("GET", f"/jobs/{job['id']}")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("one_backend")
        names = (marker.args or ["embedded"]) if marker else ["embedded", "postgres"]
        metafunc.parametrize("backend", names)


@pytest.fixture
def environment(backend, tmp_path, request):
    """The settings of a new, empty collection: embedded, or in PostgreSQL with S3."""
    own = {"LOOKALIKE_DATA_DIR": str(tmp_path / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN}
    return own if backend == "embedded" else own | request.getfixturevalue("shared_stores")


@pytest.fixture
def configure(environment, monkeypatch):
    """Puts `environment` in force; calling it changes settings, by their lower-case names."""
    for name in [name for name in os.environ if name.startswith("LOOKALIKE_")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    def configure(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"LOOKALIKE_{name.upper()}", str(value))

    return configure


@pytest.fixture
def start(configure):
    """Starts an API with extra settings. A second one stands for another process."""
    started = []

    def start(**settings):
        configure(**settings)
        started.append(Api())
        return started[-1]

    yield start
    for api in started:
        api.collection.close()


@pytest.fixture
def api(start):
    return start()


@pytest.fixture
def cli(configure, monkeypatch, capsys, tmp_path_factory):
    """Runs the command in this process, checks its exit status, and gives all that it printed."""
    # Or `serve` sets it for all later tests.
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path_factory.mktemp("metrics")))

    def run(*arguments, fails=False):
        monkeypatch.setattr("sys.argv", ["lookalike", *map(str, arguments)])
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as exit:
            main()
        signal.signal(signal.SIGTERM, handler)  # or forked children inherit the command's
        printed = capsys.readouterr()
        message = exit.value.code if isinstance(exit.value.code, str) else ""
        assert bool(exit.value.code) == fails, (printed, message)
        return printed.out + printed.err + message

    return run
