"""Classifying without adding, listing for a pipe, and exporting for pandas."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.drawing import KINDS, draw, fill_folder

pytestmark = pytest.mark.one_backend


@pytest.fixture
def photos(api, cli, tmp_path):
    cli("add", folder := fill_folder(tmp_path / "photos", 8), "--labels", "folders")
    return folder


def test_classify_answers_as_adding_would_and_adds_nothing(api, cli, photos, tmp_path):
    (new := tmp_path / "new").mkdir()
    files = {f"{kind}.jpg": draw(kind, 1, quality=60) for kind in sorted(KINDS)} | {
        "z.jpg": b"junk"
    }
    for name, data in {**files, "notes.txt": b"text"}.items():
        (new / name).write_bytes(data)
    assert "active model" in cli("classify", new, fails=True)
    cli("train")
    answer = api.ok("POST", "/classify", files=[("files", each) for each in files.items()])["items"]
    assert [each["label"] for each in answer] == [*sorted(KINDS), None]
    assert answer[3]["error"]
    assert all(set(e["probabilities"]) == set(KINDS) and 0 <= e["novelty"] <= 1 for e in answer[:3])
    printed = cli("classify", new, "--csv").splitlines()
    rows = list(csv.DictReader(printed[:4]))
    assert [(row["image"], row["guess"]) for row in rows] == [
        (f"{new}/{k}.jpg", k) for k in sorted(KINDS)
    ]
    assert printed[4].startswith(f"{new}/z.jpg: ")
    assert "no picture" in cli("classify", new / "notes.txt", fails=True)
    assert "does not exist" in cli("classify", new / "none", fails=True)
    assert len(api.images()) == 24
    added = api.ok("GET", f"/images/{api.upload(files['dots.jpg'])['id']}")["guess"]
    assert added["probability"] == pytest.approx(answer[1]["probabilities"]["dots"], abs=1e-3)


def test_list_prints_paths_that_can_be_piped(api, cli, photos):
    (photos / "dots/two\nlines.jpg").write_bytes(draw(seed=50))
    cli("add", photos)
    upload = api.upload(draw(seed=51), "../../etc/passwd", label="boxes")["id"]
    boxes = [f"{photos}/boxes/{n}.jpg" for n in range(8)]
    assert cli("list", "--label", "boxes").splitlines() == [
        *boxes,
        f"upload:{upload}:../../etc/passwd",
    ]
    assert cli("list", "--unlabelled", "-0") == f"{photos}/dots/two\nlines.jpg\0"
    assert len(cli("list", "--unlabelled").splitlines()) == 1
    assert cli("list", "--folder", "dots", "--folder", "boxes", "--count") == "17\n"
    cli("train", "--method", "dem")
    best = json.loads(cli("list", "--probability-of", "stripes", "--limit", 3, "--json"))["items"]
    assert [(each["label"], each["probability"] > 0.5) for each in best] == [("stripes", True)] * 3


def test_mark_takes_paths_and_names_but_no_namesake(api, cli, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    upload = api.upload(draw(seed=51), "x.jpg", key="sku-1")["id"]
    typed = ["photos/dots/0.jpg", photos / "dots/0.jpg", "boxes/1", f"upload:{upload}:x", "sku-1"]
    assert "3 of 3" in cli("mark", *typed, "--label", "crates")
    (tmp_path / "dots").mkdir()
    (tmp_path / "dots/2.jpg").write_bytes(draw(seed=52))
    assert "dots/2.jpg is not in the collection" in cli(
        "mark", 1, "dots/2.jpg", "--none", fails=True
    )
    assert "3 images are called 2.jpg" in cli("mark", "2.jpg", "--none", fails=True)
    assert set(api.images(label="crates")) == {"dots/0.jpg", "boxes/1.jpg", "x.jpg"}
    assert api.images(labelled=False) == {}


def test_mark_takes_a_key_of_digits_unless_it_is_another_images_id(api, cli, photos):
    ids = [api.upload(draw(seed=int(key)), f"{key}.jpg", key=key)["id"] for key in ("4006381", "2")]
    assert f"id:2 or id:{ids[1]}" in cli("mark", 2, "--label", "crates", fails=True)
    cli("mark", 4006381, "id:2", "--label", "crates")
    assert {each["id"] for each in api.images(label="crates").values()} == {ids[0], 2}


def test_misspelt_and_old_class_names_get_a_hint(api, cli, photos):
    for command in (("mark", 1, "--not"), ("suggest", "--seek"), ("rename",)):
        typed = ("dotts", "x") if command == ("rename",) else ("dotts",)
        assert "Did you mean 'dots'?" in cli(*command, *typed, fails=True)
    cli("rename", "dots", "spots")
    assert "now called 'spots'" in cli("mark", 1, "--label", "dots")
    assert (len(api.images(label="spots")), api.images(label="dots")) == (9, {})
    assert "'Boxes' is a new class. Did you mean 'boxes'?" in cli("mark", 2, "--label", "Boxes")


def test_marking_suggesting_and_renaming(api, cli, photos):
    cli("mark", 1, 2, "--clear")
    assert {each["id"] for each in json.loads(cli("suggest", "--json"))["items"]} == {1, 2}
    cli("mark", 1, "--not", "dots", "--label", "crates")
    cli("mark", 2, "--none")
    assert "no image with the id 99" in cli("mark", 99, "--none", fails=True)
    assert cli("list", "--not-label", "dots", "--label", "crates", "--ids") == "1\n"
    assert "There are none" in cli("suggest")
    assert "affected: 6" in cli("rename", "boxes", "crates")
    assert json.loads(cli("classes", "--json"))["items"][0] == {
        "labelled": 7,
        "guessed": 0,
        "name": "crates",
    }


def test_parquet_holds_what_the_model_computes(api, cli, photos, tmp_path):
    cli("export", file := tmp_path / "all.parquet")
    assert (len(untrained := pd.read_parquet(file)), "synthesized" in untrained) == (24, False)
    cli("train")
    table = pd.read_parquet(io.BytesIO(api.get("/export?format=parquet").content))
    assert np.array_equal(np.stack(table.descriptor), np.stack(untrained.descriptor))
    assert len(np.stack(table.synthesized)) == 24
    guessed = table.dropna(subset="guess")
    likeliest = guessed[[f"p_{kind}" for kind in KINDS]]
    assert len(guessed) > 20
    assert list(likeliest.idxmax(axis=1)) == [f"p_{name}" for name in guessed.guess]
    assert np.allclose(likeliest.max(axis=1), guessed.probability, atol=1e-3)
