"""The data folder on a real drive that runs full."""

import os
from contextlib import suppress

import pytest

from tests.drawing import draw, fill_folder
from tests.mounting import mounted

pytestmark = pytest.mark.one_backend
PAGE = 4_096


@pytest.fixture
def drive(tmp_path):
    with mounted(tmp_path / "drive") as drive:
        yield drive


def fill(drive, free_pages=0):
    with (drive / "ballast").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 20))
    os.truncate(drive / "ballast", (drive / "ballast").stat().st_size - free_pages * PAGE)


def check_sound(api):
    with api.collection.database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_uploads_and_edits_are_refused_whole_and_reads_go_on(drive, start):
    api = start(data_dir=drive / "data")
    stored = {api.upload(draw(seed=n))["id"]: draw(seed=n) for n in range(3)}
    for pages in range(0, 60, 3):  # so that each step of an upload meets the end
        fill(drive, pages)
        response = api.post("/images", files={"files": (data := draw(seed=10 + pages))})
        if response.is_success:
            stored[response.json()["items"][0]["id"]] = data
        else:
            assert (response.status_code, "disk is full" in response.text) == (507, True)
        assert {each["id"] for each in api.search(data, k=100)["results"]} == stored.keys()
    assert 3 < len(stored) < 23
    fill(drive)
    large = {"label": "dots", "metadata": {str(n): n for n in range(1_000)}}
    assert "disk is full" in api.refusal(507, "PATCH", "/images/1", json=large)
    assert api.ok("GET", "/images/1")["label"] is None

    (drive / "ballast").unlink()
    check_sound(api)
    assert {i: api.get(f"/images/{i}/file").content for i in stored} == stored
    assert api.upload(draw(seed=10))["status"] == "created"


def test_deleting_says_what_became_of_the_image(drive, start):
    api = start(data_dir=drive / "data")
    statuses = set()
    for pages, image_id in enumerate(api.fill(per_kind=10).values()):
        fill(drive, pages)
        statuses.add(status := api.delete(f"/images/{image_id}").status_code)
        assert api.get(f"/images/{image_id}").status_code == {204: 404, 507: 200}[status]
    assert statuses == {204, 507}


def test_commands_say_so_and_go_on_once_there_is_room(drive, start, configure, cli, tmp_path):
    configure(data_dir=drive / "data")
    photos = fill_folder(tmp_path / "photos", 6)
    fill(drive)
    assert "disk is full" in cli("add", photos, fails=True)
    (drive / "ballast").unlink()
    cli("add", photos / "dots")
    fill(drive, 8)
    assert "disk is full" in cli("add", photos, "--labels", "folders", fails=True)
    (drive / "ballast").unlink()
    assert "12 added" in cli("add", photos, "--labels", "folders")
    fill(drive, 8)
    for command in (["train", "--method", "em"], ["backup", drive / "backup.tar"]):
        assert "disk is full" in cli(*command, fails=True)
    assert sorted(os.listdir(drive)) == ["ballast", "data"]
    (drive / "ballast").unlink()
    check_sound(api := start())
    assert api.search(draw("boxes", 1))["results"][0]["name"] == "boxes/1.jpg"
