"""Deletes and changes of feature set that come between `prepare` and `commit`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from app.images.edit import delete_images
from app.ingest import extract, pipeline
from app.ingest import upload as uploading
from app.ingest.scan.run import scan
from app.models.reextract import change_features
from app.store import blob_leases
from app.store.pictures import digest_of
from features.registry import identify
from tests.drawing import draw, fill_folder
from tests.running import wait_until


class Watch:
    """A blob store that fails if it, or the decoder, is called while a write is open."""

    def __init__(self, collection, monkeypatch):
        self.writing, self.decoded, self.puts = False, 0, 0
        self.before_delete = lambda: None
        self.alone = True  # with several writers, another's write may be open at any time
        self._blobs, self._write = collection.blobs, collection.database.write
        self._decode, self.get = extract.decode, collection.blobs.get
        self.open = collection.blobs.open
        monkeypatch.setattr(collection, "blobs", self)
        monkeypatch.setattr(collection.database, "write", self.write)
        monkeypatch.setattr(extract, "decode", self.decode)

    @contextmanager
    def write(self, **options):
        with self._write(**options) as opened:
            self.writing = True
            try:
                yield opened
            finally:
                self.writing = False

    def decode(self, data, **options):
        assert not (self.alone and self.writing)
        self.decoded += 1
        return self._decode(data, **options)

    def put(self, *blob):
        assert not (self.alone and self.writing)
        self._blobs.put(*blob)
        self.puts += 1

    def delete(self, *blob):
        assert not (self.alone and self.writing)
        self.before_delete()
        self._blobs.delete(*blob)


@pytest.fixture
def watch(api, monkeypatch):
    return Watch(api.collection, monkeypatch)


@pytest.fixture
def after_prepare(monkeypatch):
    """Runs each of the given actions after the next `prepare`, one each time."""
    actions, prepare = [], pipeline.prepare

    def interrupted(*arguments, **options):
        prepared = prepare(*arguments, **options)
        if actions:
            actions.pop(0)()
        return prepared

    for module in (pipeline, uploading):
        monkeypatch.setattr(module, "prepare", interrupted)
    return actions.extend


def assert_whole(api, receipt, data):
    assert receipt["status"] == "created"
    assert api.get(f"/images/{receipt['id']}/file").content == data
    assert api.collection.blobs.get("thumbnails", digest_of(data))
    assert api.search(data)["results"][0]["id"] == receipt["id"]


def test_a_delete_after_prepare_loses_no_file(api, watch, after_prepare):
    old = api.upload(draw(), key="old")["id"]
    after_prepare([lambda: delete_images(api.collection, [old])])
    assert_whole(api, api.upload(draw(), key="new"), draw())


def test_deletes_of_other_images_cost_one_retry_and_no_decode(api, watch, after_prepare):
    ids = [api.upload(draw(seed=n))["id"] for n in range(1, 5)]
    after_prepare(lambda i=i: delete_images(api.collection, [i]) for i in ids)
    watch.decoded = watch.puts = 0
    receipt = api.upload(draw())
    assert (watch.decoded, watch.puts) == (1, 4)
    assert_whole(api, receipt, draw())


def test_an_upload_waits_for_a_slow_erasure_of_its_bytes(api, watch, monkeypatch):
    monkeypatch.setattr(blob_leases, "LEASE_SECONDS", 1.2)
    old = api.upload(draw())["id"]
    erasing, resume = threading.Event(), threading.Event()
    watch.alone, watch.puts = False, 0
    watch.before_delete = lambda: erasing.set() or resume.wait(30)
    with ThreadPoolExecutor(2) as pool:
        deletion = pool.submit(delete_images, api.collection, [old])
        try:
            assert erasing.wait(30)
            sending = pool.submit(api.upload, draw())
            wait_until(lambda: watch.puts == 2)  # stored, and about to be erased
            assert api.upload(draw(seed=1))["status"] == "created"
            with pytest.raises(TimeoutError):
                sending.result(2)  # longer than a lease that is not renewed
        finally:
            resume.set()
        deletion.result(30)
        assert_whole(api, sending.result(30), draw())


def test_the_lease_of_a_dead_process_lapses(api, watch, after_prepare, monkeypatch):
    monkeypatch.setattr(blob_leases, "LEASE_SECONDS", 0.2)
    digest = digest_of(draw())
    assert blob_leases._acquire(api.collection.database, [digest])
    after_prepare([lambda: watch.delete("originals", digest)])
    assert_whole(api, api.upload(draw()), draw())


@pytest.mark.one_backend
def test_a_change_of_features_after_prepare_extracts_again(api, watch, after_prepare):
    after_prepare([lambda: change_features(api.collection, identify("paper"))])
    receipt = api.upload(draw())
    assert watch.decoded == 2
    assert_whole(api, receipt, draw())


def test_replaced_pictures_are_erased_outside_the_lock(api, watch, tmp_path):
    scan(api.collection, photos := fill_folder(tmp_path / "photos", per_kind=1))
    (photos / "dots/0.jpg").write_bytes(draw(quality=95))
    scan(api.collection, photos)
    for seed in (8, 9):
        api.upload(draw(seed=seed), key="sku")
    for kind, seed in (("thumbnails", 0), ("thumbnails", 8), ("originals", 8)):
        with pytest.raises(FileNotFoundError):
            watch.get(kind, digest_of(draw(seed=seed)))
