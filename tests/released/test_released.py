"""What each release stored opens, whole, and gives the same answers."""

import json
import shutil
from tempfile import TemporaryDirectory

import pytest

from tests.released import write
from tests.released.conftest import HERE, unpack
from tests.released.write import DRIVE, IDENTICAL, MISSING, RENAMED, get, post, sha256, small


def assert_holds(old, new, where="answer"):
    """Fields may be added, and numbers may differ as processors' rounding does."""
    if isinstance(old, dict):
        assert isinstance(new, dict) and old.keys() <= new.keys(), where
        for name in old.keys() - {"wanted_features"}:  # a later release may have an upgrade
            assert_holds(old[name], new[name], f"{where}[{name!r}]")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert new == (pytest.approx(old, abs=0.005) if isinstance(old, float) else old), where


def assert_finds(old, new, where):
    """The same images with the same scores. Only a verified match may move up."""
    assert_holds({name: old[name] for name in ("model", "prediction")}, new, where)
    before = {result["id"]: result["score"] for result in old["results"]}
    assert sorted(result["id"] for result in new["results"]) == sorted(before), where
    scores = {result["id"]: result["score"] for result in new["results"] if not result.get("match")}
    assert scores == pytest.approx({each: before[each] for each in scores}, abs=0.005), where
    assert list(scores.values()) == sorted(scores.values(), reverse=True), where


def assert_searches_hold(old, new):
    assert_holds(old["guesses"], new["guesses"], "guesses")
    for options, answer in old["searches"].items():
        assert_finds(answer, new["searches"][options], f"search {options!r}")


def searches(api, folder):
    return write.searches(api, (folder / "query.jpg").read_bytes())


def activate(api, number):
    post(api, f"/admin/models/{number}/activate")
    api.work()
    assert get(api, "/status")["model"] == number


def identities(images):
    return {image["name"]: (image["id"], image["label"]) for image in images}


def test_all_is_as_recorded_with_the_drive_unplugged(open_release, recorded, source, tmp_path):
    api = open_release()
    for _ in ("before any upgrade job has run", "and after"):
        assert_holds(recorded["contents"], write.contents(api))
        assert_searches_hold(recorded["model 3"], searches(api, tmp_path))
        api.work()
    assert not [job for job in get(api, "/jobs")["items"] if job["status"] == "failed"]
    if not source.startswith("backup"):  # which holds no jobs
        assert_holds(recorded["job"], get(api, f"/jobs/{recorded['job']['id']}"))

    # Nothing is called safe to delete while the copy to keep cannot be seen.
    groups = [{i["name"] for i in group["images"]} for group in recorded["duplicates"]["items"]]
    assert set(IDENTICAL) in groups
    listed = get(api, "/duplicates")
    assert listed["items"] == []
    assert len(IDENTICAL) <= listed["unchecked"] <= sum(map(len, groups))

    def status(key, method, path):
        headers = {"Authorization": f"Bearer {recorded['tokens'][key]}"}
        return api.request(method, path, headers=headers).status_code

    assert status("shop", "GET", "/images") == 200
    assert status("shop", "DELETE", "/images/1") == 403
    assert status("revoked", "GET", "/images") == 401


def test_models_roll_back_and_train_again(open_release, recorded, tmp_path):
    api = open_release()
    activate(api, 2)
    assert_searches_hold(recorded["model 2"], searches(api, tmp_path))

    # The first model knew a class by its old name. Either name will do, but not a fourth label.
    activate(api, 1)
    old, new = (
        json.loads(json.dumps(each).replace(*(json.dumps(name) for name in RENAMED)))
        for each in (recorded["model 1"], searches(api, tmp_path))
    )
    del old["searches"][f"guess={RENAMED[1]}&labelled=false"]
    assert_searches_hold(old, new)
    assert_holds(recorded["contents"]["/labels"], get(api, "/labels"))

    activate(api, 3)
    assert_searches_hold(recorded["model 3"], searches(api, tmp_path))
    result = api.run_job("/admin/retrain")["result"]
    before = recorded["contents"]["/models/3"]["scores"]["model"]["accuracy"]
    assert result["model"] == 4
    assert result["scores"]["active"]["accuracy"] == pytest.approx(before, abs=0.005)
    activate(api, 4)
    assert api.search((tmp_path / "query.jpg").read_bytes())["prediction"]["label"] == RENAMED[1]


def test_the_drive_is_added_at_a_new_place(open_release, recorded, cli, tmp_path):
    """The missing file is back on it, and so is the file of the deleted image."""
    api = open_release()
    assert write.BROKEN in cli("add", tmp_path / "drive")
    api.work()
    images = write.listing(api)
    assert identities(images) == identities([*recorded["contents"]["images"], recorded["missing"]])
    assert get(api, "/status")["folders"] == [str(tmp_path / "drive")]
    for image in images:
        path = f"/images/{image['id']}"
        assert sha256(api.get(f"{path}/file").content) == get(api, path)["sha256"]

    known = api.images(key="sku-dots-0").popitem()[1]
    assert api.upload(small("dots", 50), key=known["key"])["id"] == known["id"]
    assert api.upload(small("dots", 51))["id"] > recorded["last_id"]
    assert api.search(small("dots", 51))["results"][0]["id"] > recorded["last_id"]


def test_the_drive_is_plugged_in_again(open_release, recorded, cli, tmp_path):
    with TemporaryDirectory(prefix="lookalike-", dir=DRIVE.parent) as drive:
        api = open_release(drive)
        (tmp_path / "drive" / MISSING).unlink()
        shutil.copytree(tmp_path / "drive", drive, dirs_exist_ok=True)
        api.work()
        for image in recorded["contents"]["images"]:
            assert sha256(api.get(f"/images/{image['id']}/file").content) == image["sha256"]
        assert get(api, "/admin/scan")["items"] == [drive]
        job = post(api, "/admin/scan", json={"path": drive})
        api.work()
        report = get(api, f"/jobs/{job['id']}")["result"]
        assert [report[name] for name in ("added", "changed", "moved", "removed")] == [0] * 4
        assert identities(write.listing(api)) == identities(recorded["contents"]["images"])
        assert_searches_hold(recorded["model 3"], searches(api, tmp_path))
        api.run_job("/admin/duplicates")
        groups = [{i["name"] for i in each["images"]} for each in get(api, "/duplicates")["items"]]
        assert set(IDENTICAL) in groups and set(write.DISMISSED) not in groups


def test_a_data_folder_of_uploads_and_no_snapshot_opens(start, tmp_path):
    unpack(HERE / "0.1.0.tar.xz", tmp_path)
    api, files = start(), {"file": (tmp_path / "query.jpg").read_bytes()}
    for asked, old in json.loads((tmp_path / "answers.json").read_text()).items():
        new = get(api, asked) if "/" in asked else post(api, f"/search?{asked}", files=files)
        (assert_finds if "results" in old else assert_holds)(old, new, asked)
    for image in write.listing(api):
        path = f"/images/{image['id']}"
        assert sha256(api.get(f"{path}/file").content) == get(api, path)["sha256"]
    assert api.run_job("/admin/retrain")["status"] == "succeeded"
