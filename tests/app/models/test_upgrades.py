"""A newer feature version, a model that cannot be read, and one that is not ready."""

import io
import json
import threading
import zipfile
from dataclasses import replace

import pytest
from sqlalchemy import select, update

from app.ingest.scan.run import scan
from app.jobs.worker import Upkeep
from app.models import train
from app.store.jobs import enqueue
from app.store.tables import descriptors, models
from features.registry import VERSIONS
from tests.drawing import draw, fill_folder


def status(api):
    return api.ok("GET", "/status")


def run_upkeep(api):
    Upkeep(api.collection, threading.Event()).upgrade()
    api.work()
    return api.ok("GET", "/jobs?kind=features")["items"][0]


@pytest.fixture
def raise_version(monkeypatch):
    return lambda: monkeypatch.setitem(VERSIONS["classic"], 99, VERSIONS["paper"][1])


def test_a_raised_version_is_filled_in_while_the_old_one_serves(api, raise_version, tmp_path):
    scan(api.collection, photos := fill_folder(tmp_path / "photos", 6), label_folders=True)
    model = api.run_job("/admin/retrain", method="dem")["result"]["model"]
    old, before = status(api)["features"], api.search(draw("dots", 40))
    raise_version()
    away = photos.rename(tmp_path / "away")
    assert "waits for the files" in run_upkeep(api)["error"]
    assert (status(api)["features"], status(api)["wanted_features"]) == (old, "classic-99")
    assert api.search(draw("dots", 40)) == before
    assert api.get("http://testserver/readyz").is_success
    new = api.upload(draw("boxes", 41))["id"]

    away.rename(photos)
    assert run_upkeep(api)["status"] == "succeeded"
    assert (status(api)["features"], status(api)["wanted_features"]) == ("classic-99", None)
    answer = api.search(draw("boxes", 41))
    assert (answer["results"][0]["id"], answer["prediction"]["label"]) == (new, "boxes")
    assert answer["model"] > model
    with api.collection.database.read() as connection:
        assert set(connection.scalars(select(descriptors.c.features))) == {"classic-99"}


@pytest.mark.one_backend
def test_commands_upgrade_when_they_can(api, cli, raise_version, tmp_path):
    cli("add", photos := fill_folder(tmp_path / "photos", 1))
    other = fill_folder(tmp_path / "other", 2)
    (photos / "own.jpg").write_bytes(draw(seed=77))
    cli("add", photos)
    raise_version()
    away = photos.rename(tmp_path / "away")
    assert "has to wait" in cli("add", other)
    away.rename(photos)
    assert "now uses the features classic-99" in cli("add", other)


@pytest.mark.one_backend
def test_a_change_of_features_never_drops_the_model_silently(api, raise_version):
    ids = api.fill()
    model = api.run_job("/admin/retrain", method="dem")["result"]["model"]
    api.ok("POST", "/labels", json={"items": [{"id": i, "label": None} for i in ids.values()]})
    raise_version()
    assert f"model {model} would be lost" in run_upkeep(api)["error"]
    assert api.search(draw())["model"] == model
    api.ok("POST", "/admin/models/deactivate")
    assert run_upkeep(api)["status"] == "succeeded"


@pytest.mark.one_backend
def test_an_upgrade_waits_if_the_new_model_is_no_use(api, raise_version, monkeypatch):
    api.fill()
    model = api.run_job("/admin/retrain", method="dem")["result"]["model"]
    raise_version()
    honest = train.train
    monkeypatch.setattr(train, "train", lambda *a, **k: replace(honest(*a, **k), objection="Bad."))
    assert "would be lost" in run_upkeep(api)["error"]
    assert api.search(draw())["model"] == model


@pytest.mark.one_backend
@pytest.mark.parametrize("command", [("activate", "0"), ("train", "--method", "dem")])
def test_a_command_overrules_an_activation_that_is_still_queued(api, cli, command):
    api.fill()
    first = api.run_job("/admin/retrain", method="dem")["result"]["model"]
    enqueue(api.collection.database, "activate", model=first)
    cli(*command)
    api.work()
    assert status(api)["model"] != first


def of_format(number):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", json.dumps({"format": number, "model": {}}))
    return file.getvalue()


@pytest.mark.parametrize("data", [b"junk", of_format(77)], ids=["damaged", "other format"])
def test_an_unreadable_model_gives_way_to_appearance(start, cli, data):
    first = start(exact_limit=5)
    first.fill()
    plain = [each["id"] for each in first.search(draw(seed=50))["results"]]
    model = first.run_job("/admin/retrain", method="dem")["result"]["model"]
    with first.collection.database.write() as (connection, _):
        connection.execute(update(models).values(data=data))

    api = start()
    answer = api.search(draw(seed=50))
    assert (answer["model"], [each["id"] for each in answer["results"]]) == (None, plain)
    assert f"Model {model} cannot be read" in answer["warning"] == status(api)["warning"]
    assert "cannot be read" in cli("status")
    new = api.upload(draw(seed=51))["id"]
    api.collection.index.refresh()
    assert api.search(draw(seed=51))["results"][0]["id"] == new
    assert api.ok("GET", "/labels/suggestions")["items"]
    api.ok("POST", "/labels/rename", json={"old": "boxes", "new": "dots"})
    assert "cannot be read" in api.refusal(409, "POST", f"/admin/models/{model}/activate")

    assert api.run_job("/admin/retrain", method="dem")["result"]["activated"]
    assert (api.search(draw())["warning"], status(api)["warning"]) == (None, None)


def test_a_model_that_is_not_ready_is_prepared_by_a_job(start):
    api = start(exact_limit=5)
    api.fill()
    first, *_, last = (
        api.run_job("/admin/retrain", method="dem")["result"]["model"] for _ in "abc"
    )
    answer = api.post(f"/admin/models/{first}/activate")
    assert (answer.status_code, answer.json()["kind"], status(api)["model"]) == (
        202,
        "activate",
        last,
    )
    # A later choice wins, though it takes effect first.
    assert api.post(f"/admin/models/{last}/activate").status_code == 200
    api.work()
    assert status(api)["model"] == last
    assert api.run_job(f"/admin/models/{first}/activate")["status"] == "succeeded"
    assert api.search(draw())["model"] == first
