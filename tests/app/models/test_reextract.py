"""Changing the feature set while the old one serves."""

import pytest

from app.errors import Conflict
from app.ingest import pipeline
from app.ingest.scan.run import scan
from app.models import reextract
from app.models.reextract import change_features
from app.store.jobs import enqueue
from features.registry import identify
from tests.drawing import draw, fill_folder

CLASSIC, PAPER = identify("classic"), identify("paper")


def best(api, data):
    return api.search(data)["results"][0]["id"]


def features(api):
    return api.ok("GET", "/status")["features"]


def test_there_and_back_with_search_and_uploads_throughout(start):
    api, other = start(), start()
    ids = api.fill()
    model = api.run_job("/admin/retrain", method="em")["result"]["model"]
    api.ok("POST", f"/admin/models/{model}/activate")
    added, stages = {}, [None]

    def keep_working(share, stage):
        if stage != stages[-1] and len(added) < 20:
            stages.append(stage)
            data = draw(seed=100 + len(added))
            added[data] = other.upload(data)["id"]
            assert best(other, data) == added[data]
        assert best(other, draw("boxes", 5)) == ids["boxes/5.jpg"]

    for wanted in (PAPER, CLASSIC):
        switched = change_features(api.collection, wanted, keep_working)
        assert (features(other), other.search(draw())["model"]) == (wanted, switched.model)
        assert switched.model > model
        assert {data: best(other, data) for data in added} == added
        assert len(other.search(draw(), k=100)["results"]) == 18 + len(added)
        assert other.ok("GET", "/status")["labelled"] == 12
        if wanted == PAPER:
            assert CLASSIC in api.refusal(409, "POST", f"/admin/models/{model}/activate")


def test_an_interrupted_change_resumes(api, monkeypatch):
    api.fill()
    before, extracted, extract_all = api.search(draw()), [], reextract.extract_all
    monkeypatch.setattr(pipeline, "BATCH_FILES", 4)
    monkeypatch.setattr(
        reextract, "extract_all", lambda *a: extracted.extend(a[-1]) or extract_all(*a)
    )

    def stop_half_way(share, stage):
        if len(extracted) >= 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        change_features(api.collection, PAPER, stop_half_way)
    assert (features(api), api.search(draw())) == (CLASSIC, before)
    change_features(api.collection, PAPER)
    assert (features(api), len(extracted)) == (PAPER, 18)


@pytest.mark.one_backend
def test_files_that_changed_since_the_scan_do_not_block_the_change(api, tmp_path):
    scan(api.collection, photos := fill_folder(tmp_path / "photos", 2), label_folders=True)
    away = photos.rename(tmp_path / "away")
    with pytest.raises(Conflict, match=r"stay as they are.*cannot be read"):
        change_features(api.collection, PAPER)
    assert features(api) == CLASSIC
    away.rename(photos)
    (photos / "dots/0.jpg").unlink()
    (photos / "dots/1.jpg").write_bytes(draw(seed=9))
    (photos / "boxes").rename(photos / "crates")
    change_features(api.collection, PAPER)
    assert (features(api), len(api.search(draw())["results"])) == (PAPER, 5)
    (photos / "dots/0.jpg").write_bytes(draw())
    scan(api.collection, photos)
    returned = api.search(draw())["results"][0]
    assert (returned["name"], returned["label"]) == ("dots/0.jpg", "dots")


@pytest.mark.one_backend
def test_the_job_follows_the_settings_of_today(start):
    start().upload(draw())
    for setting, status, now in (("classic", "failed", CLASSIC), ("paper", "succeeded", PAPER)):
        api = start(features=setting)
        job = enqueue(api.collection.database, "features", features=PAPER)
        api.work()
        assert (api.ok("GET", f"/jobs/{job.id}")["status"], features(api)) == (status, now)
