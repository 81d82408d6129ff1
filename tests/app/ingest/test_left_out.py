"""What the owner leaves out stays out, is listed, and can be taken in again."""

import io
import shutil
from functools import partial
from hashlib import sha256

import pytest
from PIL import Image

from app.errors import Conflict
from app.ingest import pipeline
from app.ingest.scan import read, run
from app.ingest.scan.left_out import forget
from app.store import jobs
from app.store.pictures import sweep_blobs
from features.image.errors import OUT_OF_MEMORY
from tests.drawing import draw, fill_folder

one_backend = pytest.mark.one_backend
REST = {"boxes/0.jpg", "boxes/1.jpg", "stripes/0.jpg", "stripes/1.jpg"}


@pytest.fixture
def labelled(api, add, photos):
    add(photos, label_folders=True)
    return {name: (image["id"], image["label"]) for name, image in api.images().items()}


def identities(api):
    return {name: (image["id"], image["label"]) for name, image in api.images().items()}


def has_thumbnail(api, data):
    return sha256(data).hexdigest() in set(api.collection.blobs.digests("thumbnails"))


def test_a_forgotten_folder_stays_out_until_it_is_restored(api, add, cli, photos, labelled):
    assert "results: 2." in cli("forget", photos / "dots")
    (photos / "dots/new.jpg").write_bytes(draw(seed=9))
    assert add(photos) == {"unchanged": 4, "ignored": 1}
    assert not has_thumbnail(api, draw())
    assert f"forgotten  {photos}/dots" in cli("left-out")
    assert "Nothing is left out" in cli("left-out", "--restore", photos / "boxes", fails=True)
    assert "3 added" in cli("left-out", "--restore", photos)
    assert labelled.items() <= identities(api).items()
    assert has_thumbnail(api, draw())


@one_backend
@pytest.mark.parametrize("how", ["rename", "move", "forget first", "add first"])
def test_what_is_left_out_stays_out_at_a_new_place(api, add, photos, labelled, how):
    forget(api.collection, photos / "dots")
    api.ok("DELETE", f"/images/{labelled['boxes/0.jpg'][0]}")
    new = photos if how == "rename" else photos.with_name("disk")
    if how == "rename":
        (photos / "dots").rename(photos / "spots")
    else:
        (shutil.move if how == "move" else shutil.copytree)(photos, new)
    if how == "forget first":
        forget(api.collection, photos)
    add(new)
    if how == "add first":
        forget(api.collection, photos)
    else:
        assert identities(api).items() <= labelled.items()
    assert set(api.images()) == REST - {"boxes/0.jpg"}
    out = api.ok("GET", "/admin/left-out")["items"]
    assert [each["why"] for each in out] == ["forgotten", "deleted"]
    assert api.ok("POST", "/admin/left-out/restore", json={"all": True})["restored"] == 2
    api.work()
    assert (len(api.images()), len(api.images(label="dots"))) == (6, 2)


@one_backend
def test_a_part_that_is_copied_away_and_forgotten_keeps_its_labels(api, add, photos, labelled):
    shutil.copytree(photos / "dots", photos.with_name("disk") / "dots")
    forget(api.collection, photos / "dots")
    add(photos.with_name("disk"))
    add(photos)
    assert identities(api) == labelled


@one_backend
def test_a_part_of_a_forgotten_folder_can_be_added_by_name(api, add, photos, labelled):
    forget(api.collection, photos / "dots")
    assert add(photos / "dots/0.jpg") == {"added": 1}
    assert add(photos) == {"unchanged": 5, "ignored": 1}
    forget(api.collection, photos / "dots")
    assert add(photos) == {"unchanged": 4, "ignored": 1}


@one_backend
def test_forgetting_during_a_scan_holds(api, add, photos, monkeypatch):
    def forgetting(path):
        return lambda share, stage: stage == "Indexing files" and forget(api.collection, path)

    monkeypatch.setattr(pipeline, "BATCH_FILES", 1)
    add(photos, progress=forgetting(photos / "dots"))
    assert set(api.images()) == REST
    with pytest.raises(Conflict, match="forgotten during"):
        add(fill_folder(photos, 4), progress=forgetting(photos))
    assert not api.images()


def test_a_deleted_image_outlasts_a_comment_and_an_absence(api, add, photos, labelled):
    api.ok("DELETE", f"/images/{labelled['dots/0.jpg'][0]}")
    (photos / "dots/0.jpg").write_bytes(commented := draw(comment="hello"))
    assert add(photos) == add(photos) == {"unchanged": 5, "left_out": 1}
    assert not has_thumbnail(api, draw()) and not has_thumbnail(api, commented)
    (photos / "dots/0.jpg").unlink()
    assert add(photos) == {"unchanged": 5}
    (photos / "boxes/0.jpeg").write_bytes(commented)
    assert add(photos) == {"unchanged": 5, "left_out": 1}
    (photos / "boxes/0.jpeg").write_bytes(draw(seed=9))
    assert add(photos) == {"unchanged": 5, "added": 1}


@pytest.mark.parametrize("way", ["restore", "copy", "upload"])
def test_what_a_deleted_file_says_is_erased_until_it_shows_again(api, add, cli, photos, way):
    (exif := Image.Exif())[0x010E] = "At home in Leith"
    Image.open(io.BytesIO(draw(seed=9))).save(path := photos / "home.jpg", exif=exif)
    add(photos)
    api.ok("DELETE", f"/images/{api.images()['home.jpg']['id']}")
    cli("backup", saved := photos.with_name("backup.tar"))
    assert b"leith" not in saved.read_bytes().lower()
    if way == "upload":
        api.upload(path.read_bytes())
    elif way == "copy":
        add(shutil.copy(path, photos / "copy.jpg"))
    else:
        add(path)
    assert len(api.images(q="leith")) == 1
    assert has_thumbnail(api, path.read_bytes())


@one_backend
def test_an_edit_that_waits_for_a_long_scan_keeps_its_thumbnail(api, add, photos, monkeypatch):
    def sweeping(share, stage):
        sweep_blobs(api.collection.database, api.collection.blobs)

    add(photos)
    (photos / "dots/0.jpg").write_bytes(commented := draw(comment="hello"))
    monkeypatch.setattr(pipeline, "note_loose", partial(pipeline.note_loose, grace=0))
    assert add(photos, progress=sweeping) == {"changed": 1, "unchanged": 5}
    assert has_thumbnail(api, commented)


@one_backend
def test_the_kept_duplicate_may_move_to_the_deleted_ones_place(api, add, photos, labelled):
    shutil.copy(photos / "dots/0.jpg", photos / "0.jpg")
    add(photos)
    api.ok("DELETE", f"/images/{api.images()['0.jpg']['id']}")
    (photos / "dots/0.jpg").replace(photos / "0.jpg")
    add(photos)
    assert identities(api)["0.jpg"] == labelled["dots/0.jpg"]


@one_backend
def test_preview_stores_are_skipped(api, add, tmp_path):
    stores = ["P.photoslibrary/resources/derivatives", "C Previews.lrdata/0"]
    for folder in [*stores, "P.photoslibrary/originals", "resources"]:
        fill_folder(tmp_path / "all" / folder, 1, ["dots"])
    assert add(tmp_path / "all") == {"added": 2, "ignored": 2}


def test_patterns_take_files_out_and_keep_their_labels(api, add, cli, photos, labelled):
    assert cli("ignore", "dots/", "1.*", "!/boxes/1.jpg").split() == [
        "dots/",
        "1.*",
        "!/boxes/1.jpg",
    ]
    assert add(photos) == {"removed": 3, "unchanged": 3, "ignored": 2}
    assert set(api.images()) == REST - {"stripes/1.jpg"}
    assert "no pattern" in api.refusal(422, "PUT", "/admin/ignore", json={"patterns": ["a\\"]})
    cli("ignore", "--remove", "dots/")
    assert api.ok("GET", "/admin/ignore") == {"patterns": ["1.*", "!/boxes/1.jpg"]}
    api.ok("PUT", "/admin/ignore", json={"patterns": []})
    add(photos)
    assert identities(api) == labelled


def test_skipped_files_are_listed_and_read_by_a_new_decoder(api, add, cli, photos, monkeypatch):
    (photos / "film.mp4").write_bytes(b"film")
    (photos / "bad.jpg").write_bytes(b"bad")
    with monkeypatch.context() as older:
        kind_of = read.skipped_kind
        older.setattr(read, "skipped_kind", lambda p, h: "RAW" if b"dots" in p else kind_of(p, h))
        older.setattr(run, "decoders", lambda: "older")
        for _ in range(2):
            assert "Skipped: 2 RAW, 1 video" in cli("add", photos)
    listed = api.ok("GET", "/admin/skipped", params={"kind": "RAW", "limit": 1})
    assert (listed["total"], listed["kinds"]) == (2, {"RAW": 2, "video": 1, "failed": 1})
    assert [each["path"] for each in listed["items"]] == [str(photos / "dots/0.jpg")]
    assert "bad.jpg" in cli("skipped", "--kind", "failed")
    assert add(photos) == {"added": 2, "unchanged": 4, "skipped": 1, "failed": 1}


@one_backend
def test_a_passing_failure_is_tried_again(api, add, photos, monkeypatch):
    with monkeypatch.context() as short:
        short.setattr(
            read, "read_file", lambda _, p: read.File(p, problem=OUT_OF_MEMORY, transient=True)
        )
        assert add(photos) == {"failed": 6}
    assert add(photos) == {"added": 6}
    assert not api.ok("GET", "/admin/skipped")["items"]


@one_backend
def test_a_cancelled_scan_says_what_it_did(start, photos, monkeypatch):
    api, renew = start(scan_roots=photos), jobs.renew

    def cancelling(database, job, seconds, **progress):
        if progress.get("stage") == "Indexing files":
            jobs.cancel(database, job.id)
        return renew(database, job, seconds, **progress)

    monkeypatch.setattr(pipeline, "BATCH_FILES", 2)
    monkeypatch.setattr(jobs, "renew", cancelling)
    job = api.ok("POST", "/admin/scan", json={"path": str(photos)})
    api.work()
    job = api.ok("GET", f"/jobs/{job['id']}")
    assert (job["status"], len(api.images())) == ("cancelled", 2)
    assert (job["result"]["added"], job["result"]["remaining"]) == (2, 4)
