"""The command line, beside an API on the same collection."""

import json
import socket

import pytest

from tests.drawing import draw, fill_folder
from tests.running import free_port

pytestmark = pytest.mark.one_backend


@pytest.fixture
def photos(tmp_path):
    return fill_folder(tmp_path / "photos", 4)


def test_status_says_when_a_drive_is_away(cli, photos):
    cli("add", photos)
    assert "mounted" not in cli("status")
    photos.rename(photos.with_name("elsewhere"))
    assert f"{photos} (away or empty" in cli("status")


def test_add_search_and_status(api, cli, photos):
    (photos / "bad\x1b[2J.jpg").touch()
    printed = cli("add", photos, "--labels", "folders")
    assert "12 added, 1 failed" in printed
    assert "bad\\x1b[2J.jpg: the file is empty" in printed
    assert "12 unchanged" in cli("add", photos)
    query = photos / "boxes/2.jpg"
    assert json.loads(cli("search", query, "-k", 3, "--json")) == api.search(draw("boxes", 2), k=3)
    assert cli("search", query).splitlines()[1].endswith("boxes/2.jpg")
    assert cli("search", query, "--label", "dots", "--crop", "0,0,1,0.9").count("dots/") == 4
    assert cli("search", query, "--name", "1.j").count(".jpg") == 3
    assert len(cli("search", "--positive", 1, "--negative", 5).splitlines()) == 11
    assert cli("search", query, "--where", "price<3") == "No images match.\n"
    assert json.loads(cli("status", "--json")) == api.ok("GET", "/status")
    assert "12 in 3 classes" in cli("status")


def test_add_goes_on_past_a_bad_path_and_other_files(cli, photos):
    (notes := photos / "notes.txt").write_text("hello")
    assert "4 added" in cli("add", photos.with_name("none"), photos / "dots", fails=True)
    assert "1 added" in cli("add", notes, photos / "boxes/0.jpg")
    assert "None of the files" in cli("add", notes, fails=True)


def test_label_train_activate_and_export(api, cli, photos, tmp_path):
    cli("add", photos)
    rows = [f"{path},{path.parent.name}" for path in photos.rglob("*.jpg")]
    (sheet := tmp_path / "labels.csv").write_text("\n".join(["image,label", "x.jpg,a", *rows]))
    assert "12 would be labelled" in cli("label", sheet, "--dry-run")
    assert "Line 2, x.jpg: no image" in cli("label", sheet)
    assert json.loads(cli("label", sheet, "--json"))["unchanged"] == 12
    assert "Model 1 is" in cli("train", "--method", "em")
    assert json.loads(cli("train", "--method", "em", "--seed", 3, "--json"))["model"] == 2
    cli("activate", 1)
    assert "1 (active)" in cli("models")
    assert json.loads(cli("models", "--json")) == api.ok("GET", "/models")
    assert cli("search", photos / "dots/0.jpg").startswith("Looks like dots")
    cli("export", sheet)
    assert sheet.read_bytes() == api.get("/export").content == cli("export").encode()
    assert ",dots/0.jpg,,dots,dots," in sheet.read_text()
    cli("activate", 0)
    assert api.search(draw())["model"] is None


def test_add_changes_the_features_even_after_the_root_has_moved(cli, configure, photos):
    cli("add", photos)
    configure(features="paper")
    assert "to become paper" in cli("status")
    assert "now uses the features paper" in cli("add", photos.rename(photos.with_name("moved")))
    assert cli("search", photos.with_name("moved") / "dots/1.jpg", "-k", 1).endswith("dots/1.jpg\n")


def test_duplicates_and_keys(api, cli, photos):
    cli("add", photos)
    assert cli("duplicates") == "No duplicates.\n"
    api.upload(draw(), "copy.jpg")
    assert cli("duplicates").count("exact") == 2
    assert json.loads(cli("duplicates", "--json")) == api.ok("GET", "/duplicates")

    key = {"Authorization": f"Bearer {cli('keys', 'create', 'shop', '--scope', 'write').strip()}"}
    assert api.ok("GET", "/session", headers=key) == {"scope": "write"}
    assert "shop" in cli("keys")
    cli("keys", "revoke", 1)
    api.refusal(401, "GET", "/session", headers=key)
    assert "shop" not in cli("keys", "list")


def test_each_failure_is_one_line_that_names_the_cause(cli, configure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("hello")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        failures = {
            "add none": "none does not exist",
            "add . --labels names": "'names' is not",
            "forget none": "Nothing was scanned",
            "search": "needs a picture",
            "search none.jpg": "none.jpg",
            "search text": "not a JPEG",
            "search text -k 0": "-k",
            "search text --where =1": "FIELD=VALUE",
            "search --positive 7": "no image with the id 7",
            "label none.csv": "none.csv",
            "label text": "no header",
            "train": "label",
            "train --method magic": "cfs-em",
            "activate 7": "no model with the id 7",
            "evaluate none": "not a folder",
            "export none/out.csv": "none/out.csv",
            "backup text": "exists already",
            "restore text": "no Lookalike backup",
            "keys revoke 7": "no key",
            f"serve none --port {free_port()}": "does not exist",
            f"serve --port {taken.getsockname()[1]}": "Cannot listen",
            "serach": "search",
        }
        for command, cause in failures.items():
            [line] = cli(*command.split(), fails=True).splitlines()
            assert (line[:7], cause in line) == ("Error: ", True), (command, line)
    configure(features="magic")
    assert cli("status", fails=True).startswith("Error: LOOKALIKE_FEATURES")
    assert "duplicates" in cli()


def test_listings_tell_namesakes_apart_by_their_paths(cli, tmp_path):
    copies = [fill_folder(tmp_path / disk, 1, ["dots"]) / "dots/0.jpg" for disk in ("old", "new")]
    cli("add", tmp_path / "old", tmp_path / "new")
    for printed in (cli("search", copies[0]), cli("duplicates"), cli("export")):
        assert all(str(path) in printed for path in copies)


def test_evaluate_takes_no_unlabelled_folder_for_a_class(cli, photos):
    (photos / "dots").rename(photos / "Unlabelled")
    assert "8 images in 2 classes" in cli(
        "evaluate", photos, "--seeds", 1, "--method", "no-learning"
    )


def test_a_misspelt_class_gets_a_hint(cli, photos):
    cli("add", photos, "--labels", "folders")
    assert "Did you mean 'dots'?" in cli("list", "--label", "dotts")
    assert "Did you mean 'dots'?" in cli("search", "--positive", 1, "--label", "dotts")
    assert "no class" not in cli("list", "--label", " dots")
