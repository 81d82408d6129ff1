"""Labels from and to CSV."""

import csv
import io

import pytest

from app.ingest.scan.run import scan
from tests.drawing import draw, fill_folder

one_backend = pytest.mark.one_backend
EXPECTED = {"dots/0.jpg": "à pois", "boxes/1.jpg": "boxes, big"}


@pytest.fixture
def photos(api, tmp_path):
    scan(api.collection, folder := fill_folder(tmp_path / "photos", 2))
    return folder


def send(api, text, **parameters):
    return api.ok("POST", "/labels/import", files={"file": text.encode()}, params=parameters)


def labels(api):
    return {name: image["label"] for name, image in api.images(labelled=True).items()}


def lines(problems):
    return [problem["line"] for problem in problems]


@one_backend
def test_sheets_as_people_save_them_give_the_same_labels(api, photos):
    for text in [
        'image,label\ndots/0.jpg,à pois\nboxes/1.jpg,"boxes, big"',
        "\ufeffimage;label\r\ndots/0.jpg;à pois\r\nboxes/1.jpg;boxes, big\r\n",
        "sep=;\rimage;label\rdots/0.jpg;à pois\rboxes/1.jpg;boxes, big\r",
        'My labels,,\n,,\nimage,label,\n\ndots/0.jpg,à pois,\n,,\nboxes/1.jpg,"boxes, big",\n',
        ' Image , LABEL \n dots/0.jpg ,  à\xa0 pois \nboxes/1.jpg, "boxes, big" \nboxes/0.jpg,\n',
        "Class\tNote\tFile Name\na\u0300 pois\t\tdots\\0.jpg\nboxes, big\tx\t.\\Boxes\\1.JPG\n",
        f'image_path;label\n{photos}/dots/0.jpg;à pois\n"Z:\\all\\boxes\\1.jpg";"boxes,\nbig"\n',
    ]:
        report = send(api, text)
        assert (labels(api), report["unmatched"], report["ambiguous"]) == (EXPECTED, [], []), text
        cleared = [{"id": image["id"], "label": None} for image in api.images().values()]
        api.ok("POST", "/labels", json={"items": cleared})


def test_a_dry_run_lists_the_unmatched_and_ambiguous_rows(api, photos):
    api.upload(draw(seed=7), "shoe.jpg", key="sku-1")
    text = (
        "image,label\nsku-1,shoes\nnone.jpg,a\n0.jpg,a\ndots/1.jpg,a\ndots/1.jpg,b\n"
        "boxes/0.jpg,a,b\nboxes/1.jpg;a\nelsewhere/dots/0.jpg,a\n"
    )
    report = send(api, text, dry_run=True)
    assert (report["changed"], labels(api)) == (1, {})
    assert (lines(report["unmatched"]), lines(report["ambiguous"])) == ([3, 8, 9], [4, 5, 6, 7])
    assert send(api, text) | {"previous": []} == report | {"dry_run": False}
    assert labels(api) == {"shoe.jpg": "shoes"}
    assert send(api, text)["unchanged"] == 1
    assert lines(send(api, "image,key,label\nshoe.jpg,sku-2,hats")["unmatched"]) == [2]


@one_backend
def test_a_sheet_that_cannot_be_read_names_the_cause_and_changes_nothing(api, photos):
    start = b"image,label,note\ndots/0.jpg,a\n"
    for data, cause in {
        b"": "no header",
        b"dots/0.jpg,dots\n": "no header",
        b"File name;Species\n": "It has File name, Species.",
        b"image,label,Label\n": "two columns",
        start + b"dots/1.jpg,caf\xe9\n": "Line 3 is not UTF-8",
        start + b'dots/1.jpg,a,"oops\nboxes/0.jpg,b\n': "Line 3 opens a quote",
        start + b'dots/1.jpg,"a\nboxes/0.jpg,"b"\n': "Line 3: The label runs into the next",
        start + b"dots/1.jpg," + b"x" * 201: "Line 3: A label has 201",
    }.items():
        assert cause in api.refusal(422, "POST", "/labels/import", files={"file": data})
    assert labels(api) == {}


def test_an_export_holds_no_formula_and_comes_back_unchanged(api):
    texts = ["=1+1", "+1", "-a", "@sum", "'=x", "''=x", "'plain", 'a "b", c;d', "猫", "label"]
    for n, text in enumerate(texts):
        api.upload(draw(seed=n), "=same.jpg", label=text, key=text * (n % 2), metadata='{"a": "é"}')
    before = api.ok("GET", "/images")["items"]
    exported = api.get("/export").content
    header, *rows = csv.reader(io.StringIO(exported.decode("utf-8-sig")))
    assert header[:8] == ["id", "image", "key", "label", "guess", "probability", "metadata", "path"]
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    api.ok("POST", "/labels", json={"items": [{"id": i["id"], "label": "x"} for i in before]})
    assert send(api, exported.decode())["changed"] == len(texts)
    assert api.ok("GET", "/images")["items"] == before


def test_a_sheet_that_uses_an_old_name_labels_the_class_that_it_has_become(api, photos):
    text = 'image,tags\ndots/0.jpg,"a, b"\ndots/1.jpg,c\n'
    send(api, text.replace("tags", "label"))
    for old in ("a, b", "c"):
        api.ok("POST", "/labels/rename", json={"old": old, "new": "d"})
    report = send(api, text + "boxes/0.jpg,c;d\nboxes/1.jpg,c\nboxes/1.jpg,d")
    assert (report["unchanged"], report["changed"], report["ambiguous"]) == (2, 2, [])
    assert report["renamed"] == {"a, b": "d", "c": "d"}
    assert [(e["name"], e["count"]) for e in api.ok("GET", "/labels")["items"]] == [("d", 4)]
    # Once a class has the name again, an earlier sheet takes the merge back.
    api.ok("PATCH", "/images/1", json={"label": "c"})
    assert send(api, "image,label\ndots/1.jpg,c")["renamed"] == {}
    assert labels(api)["dots/1.jpg"] == "c"


def test_renaming_a_class_reaches_files_that_are_away(api, photos):
    scan(api.collection, photos, label_folders=True)
    (photos / "dots/0.jpg").unlink()
    scan(api.collection, photos)
    api.ok("POST", "/labels/rename", json={"old": "dots", "new": "boxes"})
    assert "dots" in api.refusal(404, "POST", "/labels/rename", json={"old": "dots", "new": "x"})
    assert "blank" in api.refusal(422, "POST", "/labels/rename", json={"old": "boxes", "new": " "})
    (photos / "dots/0.jpg").write_bytes(draw())
    scan(api.collection, photos)
    assert len(api.search(draw(), label="boxes")["results"]) == 4


@one_backend
def test_a_name_may_lack_its_suffix(api, photos):
    api.upload(draw(seed=7), "S-1.2.TIF")
    api.upload(draw(seed=8), "other.jpg", key="dots/1")
    report = send(api, "image,label\ndots/0,a\ns-1.2,b\ndots/1,c\n1,d\nboxes/0.png,e\n")
    assert labels(api) == {"dots/0.jpg": "a", "S-1.2.TIF": "b", "other.jpg": "c"}
    assert (lines(report["ambiguous"]), lines(report["unmatched"])) == ([5], [6])


@one_backend
def test_new_labels_that_look_like_slips_are_pointed_out(api, photos):
    assert send(api, "image,label\ndots/0.jpg,sea ice")["alike"] == []
    text = "image,label\ndots/1.jpg,Sea-Ice\nboxes/0.jpg,AA\nboxes/1.jpg,Aa"
    assert send(api, text)["alike"] == [["AA", "Aa"], ["Sea-Ice", "sea ice"]]
    assert len(set(labels(api).values())) == 4
    assert send(api, text)["alike"] == []


@one_backend
def test_a_misplaced_dry_run_changes_nothing(api, photos):
    sheet = {"file": b"image,label\ndots/0.jpg,a"}
    for slip in ({"data": {"dry_run": "true"}}, {"params": {"dryrun": "true"}}):
        assert "unknown" in api.refusal(422, "POST", "/labels/import", files=sheet, **slip)
    assert labels(api) == {}
