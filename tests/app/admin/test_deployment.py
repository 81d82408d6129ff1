"""Moving between back ends, metrics, sub-paths, and keeping the demo apart."""

import os

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.admin.backup import backup, restore
from app.admin.demo import demo_environment
from app.errors import Conflict
from app.settings import Settings
from app.store.pictures import digest_of
from tests.drawing import draw
from tests.running import Server


def metrics(api):
    families = text_string_to_metric_families(api.get("http://testserver/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


@pytest.mark.one_backend
def test_a_collection_moves_to_postgres_and_back_whole(start, shared_stores, tmp_path):
    def everything(api):
        listed = api.images()
        files = [api.get(f"/images/{each['id']}/file").content for each in listed.values()]
        found = api.search(draw("boxes", 50), where="price<9")
        return listed, files, found, api.ok("GET", "/models"), api.ok("GET", "/admin/keys")

    first = start()
    ids = first.fill(per_kind=8, labelled=6)
    metadata = {"price": 7.5, "note": 'tab\t "é" \\N\n', "tags": ["a"]}
    first.ok("PATCH", f"/images/{ids['boxes/7.jpg']}", json={"metadata": metadata})
    first.ok("POST", "/admin/keys", json={"name": "shop", "scope": "read"})
    assert first.run_job("/admin/retrain", method="dem")["result"]["activated"]
    last = first.upload(draw("dots", 60))["id"]
    first.ok("DELETE", f"/images/{last}")

    shared = {name.removeprefix("LOOKALIKE_"): value for name, value in shared_stores.items()}
    source = first
    for step, settings in enumerate([shared, dict.fromkeys(shared, "")]):
        target = start(data_dir=tmp_path / str(step), **settings)
        assert target.collection.database.embedded == bool(step)
        backup(source.collection, archive := tmp_path / f"{step}.tar")
        restore(target.collection, archive)
        assert everything(target) == everything(source)
        assert target.upload(draw("dots", 61 + step))["id"] == last + 1 + step
        source = target


def test_a_backup_that_would_lack_an_upload_is_refused(api, tmp_path):
    image = api.upload(draw())["id"]
    api.collection.blobs.delete("originals", digest_of(draw()))
    with pytest.raises(Conflict, match=f"image {image} is missing"):
        backup(api.collection, tmp_path / "backup.tar")
    assert not list(tmp_path.glob("*.tar"))


def test_metrics(api):
    before = metrics(api)
    api.fill(per_kind=3, labelled=2)
    api.search(draw())
    api.get("/images/999")
    api.request("BREW", "/a-secret-path")
    api.ok("POST", "/admin/retrain")
    now = metrics(api)
    grown = {
        key[1:] for key in now if key[0].endswith("_count") and now[key] == before.get(key, 0) + 1
    }
    stages = {(stage,) for stage in ("decode", "describe", "rank", "extract", "store")}
    assert grown >= {("POST", "search", "200"), ("other", "other", "404"), *stages}
    assert "secret" not in str(now)
    assert now["lookalike_jobs", "retrain", "queued"] == 1
    assert now["lookalike_queue_wait_seconds",] > 0
    gauges = ("images", "labelled_images", "active_model", "index_backlog", "database_up")
    assert [now[f"lookalike_{name}",] for name in gauges] == [9, 6, 0, 9, 1]


@pytest.mark.one_backend
def test_a_sub_path_works_whether_or_not_the_proxy_removes_it(environment):
    with Server(environment, "--root-path", "/find/", "--no-worker") as server:
        server.api.post("/images", files={"files": draw()})
        for base in (server.url, f"{server.url}/find"):
            [image] = server.api.get(f"{base}/api/v1/images").json()["items"]
            assert server.api.get(server.url + image["thumbnail_url"]).is_success
            assert httpx.get(f"{base}/api/v1/images").status_code == 401
            assert httpx.get(f"{base}/static/index.html").headers["cache-control"] == "no-cache"
        assert httpx.get(f"{server.url}/find", follow_redirects=True).url.path == "/find/"


@pytest.mark.one_backend("postgres")
def test_the_demo_keeps_out_of_the_owners_stores(configure, monkeypatch):
    own = os.environ["LOOKALIKE_DATA_DIR"]
    for name, value in demo_environment().items():
        monkeypatch.setenv(name, value)
    settings = Settings()
    assert (settings.database_url, settings.s3_url) == (None, None)
    assert str(settings.data_dir) != own
