"""compose.yaml as Docker Compose reads it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from app.settings import Settings

SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "LOOKALIKE_ADMIN_TOKEN": "token"}


@pytest.fixture
def config(servers, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "compose.yaml", tmp_path)

    def config(**variables):
        (tmp_path / ".env").write_text("".join(f"{k}='{v}'\n" for k, v in variables.items()))
        command = [f"{servers['SERVERS_BIN']}/docker-compose", "config", "--format=json"]
        done = subprocess.run(command, cwd=tmp_path, env={"HOME": tmp_path}, capture_output=True)
        return done.stderr.decode() if done.returncode else json.loads(done.stdout)["services"]

    return config


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(config, missing):
    assert f"{missing} is missing a value" in config(**SECRETS | {missing: ""})


def test_by_default_there_are_three_services_and_no_photos(config):
    services = config(**SECRETS)
    assert set(services) == {"api", "worker", "postgres"}
    assert "/photos" not in services["api"]["command"]
    names = {name for name in services["api"]["environment"] if name.startswith("LOOKALIKE_")}
    assert names <= {f"LOOKALIKE_{name.upper()}" for name in Settings.model_fields}


def test_only_the_api_is_published_and_photos_are_read_only(config):
    more = {"COMPOSE_PROFILES": "s3,dask", "PHOTOS": "/my photos", "LOOKALIKE_THREADS": "3"}
    services = config(**SECRETS, **more)
    assert {"s3", "dask-scheduler", "dask-worker"} < set(services)
    ports = [(name, p["host_ip"]) for name, each in services.items() for p in each.get("ports", [])]
    assert ports == [("api", "127.0.0.1")]
    assert services["api"]["command"][-1] == "/photos"
    for name in ("api", "worker"):
        photos = services[name]["volumes"][-1]
        assert (photos["source"], photos["read_only"]) == ("/my photos", True)
        assert services[name]["environment"]["LOOKALIKE_THREADS"] == "3"
    assert not services["dask-worker"].get("environment")


def test_no_health_check_is_disabled(config):
    """Compose before 5.0.2 fails `up --wait` on one that is."""
    services = config(**SECRETS, COMPOSE_PROFILES="s3,dask")
    del services["api"]  # it has the image's
    assert all(each["healthcheck"]["test"][0] == "CMD" for each in services.values())


def test_only_the_api_and_the_worker_reach_the_stores(config):
    services = config(**SECRETS, COMPOSE_PROFILES="s3,dask")
    for store in ("s3", "postgres"):
        networks = set(services[store]["networks"])
        beside = {name for name, each in services.items() if networks & set(each["networks"])}
        assert beside == {store, "api", "worker"}
