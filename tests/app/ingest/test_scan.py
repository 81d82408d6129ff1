"""What happens to images as the files in a folder come, move, change and go."""

import os
import random
import shutil
import threading

import pytest

from app.errors import Conflict
from app.ingest import extract, pipeline
from app.ingest.scan import reconcile
from app.ingest.scan.run import scan
from app.jobs.worker import Upkeep, work
from tests.drawing import draw, fill_folder
from tests.mounting import mounted
from tests.running import wait_until


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded for indexing."""
    files, decode = [], extract.decode
    monkeypatch.setattr(extract, "decode", lambda d, **o: files.append(d) or decode(d, **o))
    return files


@pytest.fixture
def before(api, add, photos, decoded):
    """Scans the photos, labels each with its name, and gives the ids by name."""
    assert add(photos) == {"added": 6}
    ids = {name: image["id"] for name, image in api.images().items()}
    api.ok("POST", "/labels", json={"items": [{"id": i, "label": n} for n, i in ids.items()]})
    decoded.clear()
    return ids


def origins(api, before):
    """For each name, the name that its image had at first, by both id and label."""
    now = api.images()
    assert all(before[i["label"]] == i["id"] for i in now.values() if i["label"])
    assert all(i["id"] not in before.values() for i in now.values() if not i["label"])
    return {name: image["label"] for name, image in now.items()}


def same(before):
    return {name: name for name in before}


def stop_after(batches):
    def progress(share, stage):
        if stage == "Indexing files" and not next(left, None):
            raise KeyboardInterrupt

    left = iter(range(1, batches))
    return progress


def test_files_are_indexed_in_place_and_a_rescan_reads_nothing(api, add, photos, monkeypatch):
    def state():
        return {p: (p.stat().st_mtime_ns, p.stat().st_ctime_ns) for p in photos.rglob("*")}

    (photos / "broken.jpg").write_bytes(draw()[:900])
    (photos / "notes.txt").write_text("hello")
    untouched = state()
    assert add(photos) == {"added": 6, "failed": 1, "skipped": 1}
    image = api.search(draw("boxes", 1))["results"][0]
    assert image["name"] == "boxes/1.jpg"
    assert api.get(f"/images/{image['id']}/file").content == draw("boxes", 1)
    revision = api.collection.database.state().revision
    monkeypatch.delattr(reconcile, "reconcile")
    assert add(photos) == {"unchanged": 6, "failed": 1, "skipped": 1}
    assert api.collection.database.state().revision == revision
    api.ok("DELETE", f"/images/{image['id']}")
    assert state() == untouched


def test_moved_and_renamed_files_keep_id_and_label(api, add, photos, before, decoded):
    (photos / "dots").rename(photos / "spots")
    (photos / "boxes/0.jpg").rename(photos / "first.jpeg")
    os.utime(photos / "boxes/1.jpg", (1, 1))
    assert add(photos) == {"moved": 3, "unchanged": 3}
    moves = {"dots/0.jpg": "spots/0.jpg", "dots/1.jpg": "spots/1.jpg", "boxes/0.jpg": "first.jpeg"}
    assert origins(api, before) == {moves.get(name, name): name for name in before}
    assert not decoded


@pytest.mark.parametrize("leave_link", [False, True])
def test_a_moved_root_keeps_everything(api, add, photos, before, decoded, leave_link):
    moved = photos.rename(photos.with_name("archive"))
    if leave_link:
        photos.symlink_to(moved)
    assert add(moved) == {"moved": 6}
    assert origins(api, before) == same(before)
    assert api.ok("GET", "/status")["folders"] == [str(moved)]
    assert not decoded


@pytest.mark.parametrize("source_first", [False, True])
def test_a_file_is_followed_from_one_root_to_another(api, add, photos, before, source_first):
    other = photos.with_name("other")
    other.mkdir()
    for n in range(2):
        (photos / f"dots/{n}.jpg").rename(other / f"new-{n}.jpg")
    for root in (photos, other) if source_first else (other, photos):
        add(root)
    now = origins(api, before)
    assert (len(now), now["new-0.jpg"], now["new-1.jpg"]) == (6, "dots/0.jpg", "dots/1.jpg")


def test_a_changed_file_is_extracted_again(api, add, photos, before, decoded):
    old = api.ok("GET", f"/images/{before['dots/0.jpg']}")
    (photos / "dots/0.jpg").write_bytes(edited := draw(size=(320, 240)))
    assert "scan again" in api.refusal(409, "GET", f"/images/{old['id']}/file")
    assert add(photos) == {"changed": 1, "unchanged": 5}
    assert (origins(api, before), decoded) == (same(before), [edited])
    best = api.search(edited)["results"][0]
    assert best["id"] == old["id"]
    assert best["thumbnail_url"] != old["thumbnail_url"]
    with pytest.raises(FileNotFoundError):
        api.collection.blobs.get("thumbnails", old["sha256"])


def test_swapped_files_of_one_size_and_date_keep_their_labels(api, add, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    for name, seed in (("a", 0), ("b", 1)):
        (scans / name).write_bytes(draw(seed=seed, format="BMP"))
        os.utime(scans / name, (1, 1))
    add(scans)
    ids = {name: image["id"] for name, image in api.images().items()}
    for old, new in ("ac", "ba", "cb"):
        (scans / old).rename(scans / new)
    assert add(scans) == {"moved": 2}
    assert {name: i["id"] for name, i in api.images().items()} == {"a": ids["b"], "b": ids["a"]}


def test_a_deleted_file_leaves_and_returns_with_its_label(api, add, photos, before, decoded):
    (photos / "dots/0.jpg").unlink()
    assert add(photos) == {"removed": 1, "unchanged": 5}
    assert "dots/0.jpg" not in [each["name"] for each in api.search(draw())["results"]]
    assert api.ok("GET", "/status")["labelled"] == 5
    assert add(photos) == {"unchanged": 5}
    (photos / "dots/0.jpg").write_bytes(draw())
    assert add(photos) == {"added": 1, "unchanged": 5}
    assert api.search(draw())["results"][0]["label"] == "dots/0.jpg"
    assert not decoded


def test_a_reused_name_does_not_inherit_a_label(api, add, photos, before):
    (photos / "dots/0.jpg").unlink()
    add(photos)
    (photos / "dots/0.jpg").write_bytes(draw(seed=9))
    assert add(photos) == {"added": 1, "unchanged": 5}
    (photos / "found.jpg").write_bytes(draw())
    add(photos)
    assert origins(api, before) == same(before) | {"dots/0.jpg": None, "found.jpg": "dots/0.jpg"}


def test_a_file_caught_half_written_keeps_its_label(api, add, photos, before):
    (photos / "dots/0.jpg").write_bytes(draw(seed=9)[:900])
    with pytest.raises(KeyboardInterrupt):
        add(photos, progress=stop_after(1))
    assert add(photos) == {"removed": 1, "failed": 1, "unchanged": 5}
    (photos / "dots/0.jpg").write_bytes(draw(quality=95))
    assert add(photos) == {"changed": 1, "unchanged": 5}
    assert origins(api, before) == same(before)


def test_a_deleted_image_stays_out_until_its_file_is_added_by_name(api, add, photos, before):
    api.ok("DELETE", f"/images/{before['dots/0.jpg']}")
    add(photos)
    (photos / "dots").rename(photos / "spots")
    add(photos)
    assert len(api.images()) == 5
    assert add(photos / "spots/0.jpg") == {"added": 1}
    assert api.images()["spots/0.jpg"]["label"] is None


@pytest.mark.one_backend
def test_the_copy_that_was_kept_is_the_one_that_is_renamed(api, add, photos, before):
    shutil.copy(photos / "dots/0.jpg", photos / "kept.jpg")
    add(photos)
    kept = api.images()["kept.jpg"]["id"]
    api.ok("DELETE", f"/images/{before['dots/0.jpg']}")
    (photos / "dots/0.jpg").unlink()
    (photos / "kept.jpg").rename(photos / "renamed.jpg")
    add(photos)
    assert api.images()["renamed.jpg"]["id"] == kept


@pytest.mark.parametrize("empty", [False, True])
def test_a_missing_or_empty_root_removes_nothing(api, add, photos, before, cli, empty):
    away = photos.rename(photos.with_name("away"))
    if empty:
        photos.mkdir()
        (photos / "NOT MOUNTED").touch()
    with pytest.raises(Conflict, match="Nothing was removed"):
        add(photos)
    best = api.search(draw())["results"][0]
    assert best["name"] == "dots/0.jpg"
    for kind in ("thumbnail", "preview"):
        assert api.get(f"/images/{best['id']}/{kind}").content.startswith(b"\xff\xd8")
    assert "cannot be read" in api.refusal(409, "GET", f"/images/{best['id']}/file")
    assert "left the results: 6." in cli("forget", photos)
    assert (api.images(), api.ok("GET", "/status")["folders"]) == ({}, [])
    add(away)
    assert origins(api, before) == same(before)


@pytest.mark.one_backend
def test_a_renamed_copy_does_not_take_the_image_of_an_absent_drive(api, add, photos, before):
    photos.rename(photos.with_name("away"))
    (desk := photos.with_name("desk")).mkdir()
    (desk / "copy.jpg").write_bytes(draw())
    assert add(desk) == {"added": 1}
    assert origins(api, before) == same(before) | {"copy.jpg": None}


@pytest.mark.one_backend
@pytest.mark.parametrize("linked", [False, True])
def test_an_unmounted_drive_inside_a_root_removes_nothing(api, add, photos, linked):
    drive = photos.with_name("usb") if linked else photos / "usb"
    if linked:
        (photos / "usb").symlink_to(drive)
    with mounted(drive):
        fill_folder(drive, 3, ["boxes"])
        add(photos)
        (drive / "boxes/2.jpg").unlink()
        assert add(photos) == {"removed": 1, "unchanged": 8}
    for path in (photos / "dots").iterdir():
        path.unlink()
    report = scan(api.collection, photos)
    assert report.removed == 2
    assert [(f.path, "not mounted" in f.reason) for f in report.failures] == [
        (str(photos / "usb"), True)
    ]
    assert len(api.images(folder="usb")) == 2
    with mounted(photos / "usb-1") as drive:
        fill_folder(drive, 2, ["boxes"])
        assert add(photos) == {"moved": 2, "unchanged": 4}


@pytest.mark.one_backend
def test_files_written_to_an_unmounted_root_remove_nothing(api, add, tmp_path):
    with mounted(tmp_path / "nas") as nas:
        add(fill_folder(nas, 1))
    with pytest.raises(Conflict, match="Nothing was removed"):
        add(nas)
    (nas / "stray.jpg").write_bytes(draw(seed=9))
    assert add(nas) == {"added": 1, "failed": 1}
    assert len(api.images()) == 4


def test_nested_roots_become_one(api, add, photos):
    add(photos / "dots")
    first = api.images()["0.jpg"]["id"]
    assert add(photos) == {"added": 4, "unchanged": 2}
    assert add(photos / "boxes") == {"unchanged": 2}
    assert api.images()["dots/0.jpg"]["id"] == first
    assert api.ok("GET", "/status")["folders"] == [str(photos)]
    add(fill_folder(photos.with_name("photos-2"), 1))
    assert add(photos) == {"unchanged": 6}


def test_an_interrupted_scan_resumes(api, add, photos, decoded, monkeypatch):
    monkeypatch.setattr(pipeline, "BATCH_FILES", 2)
    with pytest.raises(KeyboardInterrupt):
        add(photos, progress=stop_after(2))
    assert len(api.images()) == 4
    decoded.clear()
    assert add(photos) == {"added": 2, "unchanged": 4}
    assert len(decoded) == 2


@pytest.mark.one_backend
@pytest.mark.parametrize("seed", range(8))
def test_labels_follow_content_through_any_reshuffle(api, add, photos, before, monkeypatch, seed):
    monkeypatch.setattr(pipeline, "BATCH_FILES", 2)
    rng = random.Random(seed)
    content = {name: (photos / name).read_bytes() for name in before}
    names = [*before, "a.jpg", "dots/2.jpg", "z.jpg"]
    for _ in range(3):
        for path in photos.rglob("*.jpg"):
            path.unlink()
        layout = dict(zip(rng.sample(names, 6), content, strict=True))
        for name, origin in layout.items():
            (photos / name).write_bytes(content[origin])
        with pytest.raises(KeyboardInterrupt):
            add(photos, progress=stop_after(rng.randint(1, 3)))
        add(photos)
        assert origins(api, before) == layout


def test_two_scans_at_once_add_each_file_once(api, add, photos, before, monkeypatch):
    def other_scan(share, stage):
        if stage == "Indexing files":
            add(photos)

    monkeypatch.setattr(pipeline, "BATCH_FILES", 1)
    (photos / "dots").rename(photos / "spots")
    (photos / "new.jpg").write_bytes(draw(seed=9))
    add(photos, progress=other_scan)
    expected = {name.replace("dots", "spots"): name for name in before}
    assert origins(api, before) == expected | {"new.jpg": None}
    assert api.ok("GET", "/images")["total"] == 7


@pytest.mark.one_backend
def test_thousands_of_copies_are_decoded_once_and_each_keeps_its_id(api, add, tmp_path, decoded):
    data = draw(size=(16, 12))
    for n in range(2_000):
        (tmp_path / f"old/all/{n // 50}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"old/all/{n // 50}/{n % 50}.jpg").write_bytes(data)
    assert add(tmp_path / "old") == {"added": 2_000}
    assert len(decoded) <= 3  # the batches that were read ahead of the first commit
    ids = {name.replace("all", "some"): image["id"] for name, image in api.images().items()}
    (tmp_path / "old/all").rename(tmp_path / "old/some")
    shutil.copy(tmp_path / "old/some/0/0.jpg", tmp_path / "old/0.jpg")
    assert add(tmp_path / "old") == {"moved": 2_000, "added": 1}
    assert {name: i["id"] for name, i in api.images(folder="some").items()} == ids


@pytest.mark.one_backend
def test_folder_names_label_only_the_unlabelled(api, add, photos):
    (photos / "loose.jpg").write_bytes(draw(seed=8))
    fill_folder(photos / "dots" / "more", 1, ["boxes"])
    add(photos)
    api.ok("PATCH", f"/images/{api.images()['dots/0.jpg']['id']}", json={"label": "mine"})
    add(photos, label_folders=True)
    labels = {name: image["label"] for name, image in api.images().items()}
    assert labels == {name: name.partition("/")[0] for name in labels} | {
        "loose.jpg": None,
        "dots/0.jpg": "mine",
    }
    add(fill_folder(photos.with_name("one"), 1) / "dots", label_folders=True)
    assert api.images()["0.jpg"]["label"] == "dots"


@pytest.mark.one_backend
def test_the_api_scans_only_where_the_operator_allows(start, photos, tmp_path):
    private = fill_folder(tmp_path / "photos-private", 1)
    (photos / "out").symlink_to(private)
    api = start(scan_roots=photos)
    assert api.ok("GET", "/admin/scan")["items"] == [str(photos)]
    for path in (private, photos / "out", f"{photos}/../photos-private", tmp_path):
        assert "SCAN_ROOTS" in api.refusal(422, "POST", "/admin/scan", json={"path": str(path)})
    job = api.ok("POST", "/admin/scan", json={"path": str(photos), "label_folders": True})
    api.work()
    result = api.ok("GET", f"/jobs/{job['id']}")["result"]
    assert (result["added"], len(api.images(label="dots"))) == (6, 2)
    assert "leads out" in result["failures"][0]["reason"]

    job = api.ok("POST", "/admin/scan", json={"path": str(photos / "later")})
    (photos / "later").symlink_to(private)
    api.work()
    assert "SCAN_ROOTS" in api.ok("GET", f"/jobs/{job['id']}")["error"]


@pytest.mark.one_backend
def test_a_timer_scans_every_root_again(start, photos):
    api = start(rescan_minutes=60)
    scan(api.collection, photos)
    (photos / "new.jpg").write_bytes(draw(seed=9))
    upkeep = Upkeep(api.collection, stop := threading.Event())
    for minutes, scans in ((0, 1), (59, 1), (2, 2)):
        upkeep.scanned_at -= 60 * minutes
        upkeep.rescan()
        api.work()
        assert len(api.ok("GET", "/jobs")["items"]) == scans
    assert "new.jpg" in api.images()

    (photos / "new.jpg").unlink()
    (worker := threading.Thread(target=work, args=(api.collection, stop))).start()
    try:
        wait_until(lambda: "new.jpg" not in api.images())
    finally:
        stop.set()
        worker.join()
