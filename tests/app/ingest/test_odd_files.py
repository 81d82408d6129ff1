"""No file stops a scan, and no name is mangled."""

import os
import subprocess
import unicodedata
from urllib.parse import unquote

import pytest

from app.ingest.scan.run import scan
from app.store.jobs import enqueue
from tests.drawing import draw, fill_folder
from tests.mounting import mounted
from tests.running import COMMAND, process_environment

one_backend = pytest.mark.one_backend


@pytest.fixture
def photos(tmp_path):
    return fill_folder(tmp_path / "photos", 1, ["dots"])


def failures(report):
    return {os.path.basename(each.path): each.reason for each in report.failures}


def test_bad_files_are_reported_with_the_reason(start, photos):
    api = start(max_file_mb=1)
    (photos / "cut.jpg").write_bytes(draw()[:900])
    (photos / "empty.png").touch()
    (photos / "page.jpg").write_text("<html>")
    (photos / "huge.tif").write_bytes(bytes(2 << 20))
    (photos / "film.mov").write_bytes(bytes(2 << 20))
    (photos / "picture.dat").write_bytes(draw(format="PNG"))
    (photos / "dangling.jpg").symlink_to("nowhere")
    (photos / "itself.jpg").symlink_to("itself.jpg")
    (photos / "device.jpg").symlink_to("/dev/zero")
    os.mkfifo(photos / "pipe.jpg")
    causes = {"cut.jpg": "damaged", "empty.png": "empty", "page.jpg": "not a JPEG"}
    causes |= {"huge.tif": "1 MB", "dangling.jpg": "does not exist", "itself.jpg": "symbolic links"}
    causes |= {"device.jpg": "not a regular file", "pipe.jpg": "not a regular file"}
    for _ in range(2):
        report = scan(api.collection, photos)
        assert (failures(report).keys(), report.skipped) == (causes.keys(), 1)
        assert all(causes[name] in reason for name, reason in failures(report).items())
    (photos / "cut.jpg").write_bytes(draw(seed=1))
    scan(api.collection, photos)
    assert set(api.images()) == {"dots/0.jpg", "picture.dat", "cut.jpg"}


@one_backend
def test_unreadable_files_are_reported_and_keep_their_images(api, environment, photos):
    scan(api.collection, fill_folder(photos, 2))
    (photos / "secret.jpg").write_bytes(draw(seed=9))
    locked = [photos / name for name in ("secret.jpg", "dots/0.jpg", "boxes")]
    for path in locked:
        path.chmod(0)
    # Without these two capabilities, root obeys permissions like anyone.
    obeying = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    command, variables = [*obeying, COMMAND, "add", photos], process_environment(environment)
    run = subprocess.run(command, env=variables, capture_output=True, text=True)
    for path in locked:
        path.chmod(0o700)
    assert run.returncode == 0
    assert all(f"{path}: cannot be read: Permission denied" in run.stderr for path in locked)
    assert len(api.images()) == 6
    report = scan(api.collection, photos)
    assert (report.added, report.unchanged, report.failed) == (1, 6, 0)


@one_backend
def test_links_are_followed_and_loops_end(api, photos):
    outside = fill_folder(photos.with_name("outside"), 1, ["boxes"])
    links = {"dots/up": photos, "dots/above": photos.parent, "alias": "dots", "far": outside}
    for name, target in links.items():
        (photos / name).symlink_to(target)
    (outside / "boxes/back").symlink_to(photos)
    (outside / "boxes/round").symlink_to(outside)
    (photos / "best.jpg").symlink_to(outside / "boxes/0.jpg")
    assert not scan(api.collection, photos).failures
    assert set(api.images()) == {"dots/0.jpg", "far/boxes/0.jpg", "best.jpg"}
    outside.rename(outside.with_name("unplugged"))
    assert set(failures(scan(api.collection, photos))) == {"far", "best.jpg"}
    assert set(api.images()) == {"dots/0.jpg", "far/boxes/0.jpg"}


@one_backend
def test_hidden_files_housekeeping_and_our_own_folder_are_skipped(start, cli, photos):
    api = start(data_dir=photos / "dots/lookalike")
    api.upload(draw(seed=5), "upload.jpg")
    for name in (".git", "@eaDir/0.jpg", "#recycle", "$RECYCLE.BIN", "@Recycle", ".Trash-1000"):
        fill_folder(photos / "dots" / name, 1, ["boxes"])
    (photos / "dots/._0.jpg").write_bytes(b"\0\5\26\7")
    (photos / "ours").symlink_to(photos / "dots/lookalike/thumbnails")
    report = scan(api.collection, photos)
    assert (report.added, report.failed, report.skipped) == (1, 0, 0)
    assert "data folder" in cli("add", photos / "dots/lookalike", fails=True)


@one_backend
def test_our_own_folder_is_known_under_a_second_mount(api, photos):
    api.upload(draw(seed=5))
    with mounted(photos / "volume", source=api.collection.settings.data_dir):
        assert scan(api.collection, photos).added == 1


def test_odd_names_survive_scan_json_download_and_export(api, tmp_path):
    decomposed = unicodedata.normalize("NFD", "été/café.jpg")
    plain = [
        decomposed,
        "写真/猫 🐈.jpg",
        'a"b;c%20?#.jpg',
        "line\nbreak.jpg",
        " =1+1.jpg ",
        "b\\s",
    ]
    names = {os.fsencode(name): name for name in plain}
    names |= {b"caf\xe9.jpg": "caf\\xe9.jpg", b"caf\xe8.jpg": "caf\\xe8.jpg"}
    root = tmp_path / os.fsdecode(b"r\xf6\xf6t")
    for seed, raw in enumerate(names):
        (path := root / os.fsdecode(raw)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(draw(seed=seed))
    scan(api.collection, root)
    images = api.images()
    for seed, name in enumerate(names.values()):
        response = api.get(f"/images/{images[name]['id']}/file")
        assert response.content == draw(seed=seed)
        assert unquote(response.headers["content-disposition"]).endswith(name.split("/")[-1])
        api.ok("PATCH", f"/images/{images[name]['id']}", json={"label": "x"})
    assert list(api.images(folder="été")) == list(api.images(name="café")) == [decomposed]
    report = api.ok("POST", "/labels/import", files={"file": api.get("/export").content})
    assert report["unchanged"] == len(names)

    enqueue(api.collection.database, "scan", path=str(root))
    api.work()
    [job] = api.ok("GET", "/jobs")["items"]
    assert job["result"]["unchanged"] == len(names)
    assert [job["arguments"]["path"]] == api.ok("GET", "/status")["folders"]


def test_deleting_an_upload_erases_its_file_though_a_scanned_twin_stays(api, photos):
    scan(api.collection, photos)
    image = api.ok("GET", f"/images/{api.upload(draw())['id']}")
    api.ok("DELETE", f"/images/{image['id']}")
    with pytest.raises(FileNotFoundError):
        api.collection.blobs.get("originals", image["sha256"])
    thumbnail = api.collection.blobs.get("thumbnails", image["sha256"])
    api.collection.blobs.delete("thumbnails", image["sha256"])
    assert api.get("/images/1/thumbnail").content == thumbnail
