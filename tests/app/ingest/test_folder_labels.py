"""Labels from folders' names, and browsing scanned folders apart."""

import json

import pytest

from app.ingest.folder_labels import folder_labels
from tests.drawing import draw, fill_folder


@pytest.mark.parametrize(
    "layout",
    [
        "pets/cats=cats pets/dogs=dogs pets/dogs/old=dogs pets=",
        "set/train/cats=cats set/train/dogs=dogs set/test/cats=cats set/test=",
        "train/cats=cats valid/cats=cats",
        "set/seg_train/cats=cats set/seg_test/dogs=dogs set/seg_test/unlabelled=",
        "set/cats/train=cats set/cats/test=cats set/dogs/train=dogs",
        "cats=cats cats/2019=cats",
        "cats=cats cats/kittens=cats cats/kittens/small=cats",
        "cats/2019/05=cats cats/2020-01=cats",
        "cats/train=cats cats/test=cats",
        "cats/DCIM/100CANON=cats cats/DCIM/101CANON=cats",
        "photos/2019/cats=cats photos/2020/dogs=dogs photos/2020=",
        "photos/1920=1920 photos/1930=1930",
        "photos= photos/cats=cats",
        "photos=photos",
        "2019=2019",
        "set/images/cats=cats set/images/dogs=dogs",
        "set/bus=bus set/train=train set/steam_train=steam_train",
        "set/0=0 set/1=1 set/2000=2000",
        "cats=cats dogs/2019=dogs =",
        "=",
    ],
)
def test_the_rule(layout):
    pairs = (each.split("=") for each in layout.split())
    wanted = {tuple(filter(None, folder.split("/"))): label or None for folder, label in pairs}
    assert folder_labels(wanted) == wanted


@pytest.mark.one_backend
def test_a_scan_says_which_labels_it_gave(api, cli, tmp_path):
    fill_folder(tmp_path / "set/train", 2, ["dots", "boxes"])
    fill_folder(tmp_path / "set/test", 1, ["dots"])
    assert "Labelled: boxes (2), dots (3)" in cli("add", tmp_path / "set", "--labels", "folders")
    api.ok("PATCH", f"/images/{api.images()['test/dots/0.jpg']['id']}", json={"label": "mine"})
    (tmp_path / "set/test/dots/9.jpg").write_bytes(draw(seed=9))
    [root] = api.ok("GET", "/admin/roots")["items"]
    job = api.ok("POST", "/admin/scan", json={k: root[k] for k in ("path", "label_folders")})
    api.work()
    again = api.ok("GET", f"/jobs/{job['id']}")
    assert again["result"]["labels"] == {"dots": 1}
    assert again["result"]["labelled_ids"] == {"dots": [[6, 6]]}
    assert list(api.images(label="mine")) == ["test/dots/0.jpg"]


def test_an_upload_in_parts_follows_the_rule_and_replaces_no_label(api):
    names = ["set/cats/a.jpg", "set/cats/old/b.jpg", "set/dogs/c.jpg", "set/d.jpg"]
    form = {"label_folders": "true", "folders": json.dumps([n.rpartition("/")[0] for n in names])}

    def send():
        files = ({"files": (name, draw(seed=seed))} for seed, name in enumerate(names))
        return [api.ok("POST", "/images", files=each, data=form)["labels"] for each in files]

    assert send() == [{"cats": 1}, {"cats": 1}, {"dogs": 1}, {}]
    api.ok("PATCH", f"/images/{api.images()[names[0]]['id']}", json={"label": "lynx"})
    assert send() == [{}] * 4
    assert [api.images()[name]["label"] for name in names] == ["lynx", "cats", "dogs", None]
    for bad in ("{}", "[1]", "cats"):
        api.refusal(422, "POST", "/images", files={"files": draw()}, data=form | {"folders": bad})


def test_scanned_folders_are_browsed_apart_and_names_stay(api, add, tmp_path):
    def folders(parent=""):
        items = api.ok("GET", "/folders", params={"parent": parent})["items"]
        return {each["name"]: each["count"] for each in items}

    def total(folder):
        return api.ok("GET", "/images", params={"folder": folder})["total"]

    add(fill_folder(tmp_path / "y2019", 1, ["dots", "boxes"]))
    assert folders() == {"boxes": 1, "dots": 1}
    add(fill_folder(tmp_path / "y2019-b", 3, ["dots"]))
    add(fill_folder(tmp_path / "card/y2019", 1, ["stripes"]))
    api.upload(draw(seed=9), "sent/a.jpg")
    assert folders() == {"sent": 1, "y2019": 2, "y2019-b": 3, "y2019 (card)": 1}
    assert folders("y2019") == {"y2019/boxes": 1, "y2019/dots": 1}
    assert set(api.images(folder="y2019")) == {"boxes/0.jpg", "dots/0.jpg"}
    assert [total(f) for f in ("dots", "y2019/dots", "y2019-b/dots", "y2019 (card)")] == [
        4,
        1,
        3,
        1,
    ]

    add(fill_folder(tmp_path / "y2019-b/y2019", 1, ["dots"]))  # a name takes the title's meaning
    assert list(api.images(folder="y2019")) == ["y2019/dots/0.jpg"]
    assert total(f"y2019 ({tmp_path.name})") == 2
