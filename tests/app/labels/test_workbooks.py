"""Label files beyond the plain: workbooks, other headers, several labels and metadata."""

import io

import pandas as pd
import pytest
from openpyxl import Workbook

from app.ingest.scan.run import scan
from tests.drawing import draw

pytestmark = pytest.mark.one_backend


@pytest.fixture
def shop(api):
    for seed, (name, key) in enumerate(
        [("a.jpg", "4006381333931"), ("b.jpg", "sku-b"), ("c.tif", "")]
    ):
        api.upload(draw(seed=seed), name, key=key)
    return api


def send(api, data, **parameters):
    return api.ok("POST", "/labels/import", files={"file": data}, params=parameters)


def refused(api, data, **parameters):
    return api.refusal(422, "POST", "/labels/import", files={"file": data}, params=parameters)


def labels(api):
    return {name: image["labels"] for name, image in api.images(labelled=True).items()}


def workbook(engine, **sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine=engine) as writer:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(writer, sheet_name=name, header=False, index=False)
    return file.getvalue()


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_a_workbook_reads_as_its_csv_does(shop, engine):
    rows = [
        ["Spring"],
        [],
        ["Image", "Label", "Price"],
        [4006381333931, "été", 19.5],
        ["c", 2024, 7],
        ["x", "y"],
    ]
    report = send(shop, workbook(engine, Notes=[["none"]], Labels=rows), metadata=True)
    assert labels(shop) == {"a.jpg": ["été"], "c.tif": ["2024"]}
    assert [each["line"] for each in report["unmatched"]] == [6]
    assert shop.images()["a.jpg"]["metadata"] == {"Price": 19.5}
    two = workbook(engine, Old=rows, New=[["file", "class"], ["b.jpg", "new"]])
    assert "'Old', 'New'" in refused(shop, two)
    assert send(shop, two, sheet="New")["changed"] == 1
    assert "cannot be read as .xlsx" in refused(shop, two[:500])


def test_a_stray_far_cell_cannot_take_the_server_down(shop):
    book = Workbook()
    book.active["A1"], book.active["B1"], book.active["XFD1048576"] = "image", "label", "x"
    book.save(file := io.BytesIO())
    assert "cannot be read as .xlsx" in refused(shop, file.getvalue())


def test_other_headers_and_several_labels(shop):
    for text, options in [
        ('Images;Labels\na.jpg;"cat; sofa"\nb.jpg;dog', {}),
        ('file,tags\na.jpg,"cat,sofa"\nb.jpg,dog', {}),
        ("image,label,Label 2\na.jpg,cat,sofa\nb.jpg,,dog", {}),
        ("id,labels\n1,cat|sofa\n2,dog", {}),
        ("id,labels\na,cat|sofa\nsku-b,dog", {}),
        (
            "Bild,Art\na.jpg,cat sofa\nb.jpg,dog",
            {"image_column": "bild", "label_column": "Art", "separator": " "},
        ),
    ]:
        assert send(shop, text.encode(), **options)["left_out"] == 0, text
        assert labels(shop) == {"a.jpg": ["cat", "sofa"], "b.jpg": ["dog"]}, text
        exported = shop.get("/export").content
        shop.ok("POST", "/labels", json={"items": [{"id": i, "labels": []} for i in (1, 2)]})
    assert send(shop, exported)["changed"] == 2
    assert labels(shop) == {"a.jpg": ["cat", "sofa"], "b.jpg": ["dog"]}
    assert ".xlsx or .ods" in refused(shop, b"image,label\na.jpg,caf\xe9")


def test_an_id_that_is_also_a_name_is_not_guessed_at(api):
    for seed in (2, 1):
        api.upload(draw(seed=seed), f"{seed}.jpg")
    sheet = b"id,label\n1,one\n2,two"
    assert "`match`" in refused(api, sheet)
    send(api, sheet, match="name")
    assert labels(api) == {"1.jpg": ["one"], "2.jpg": ["two"]}


def test_a_dry_run_shows_what_would_be_overwritten(shop):
    send(shop, b"image,label\na.jpg,cat\nb.jpg,dog")
    report = send(shop, b"image,labels\na.jpg,lion\nb.jpg,dog|pet\nc.tif,new", dry_run=True)
    assert report["overwritten"] == [{"line": 2, "image": "a.jpg", "old": ["cat"], "new": ["lion"]}]
    assert (report["changed"], labels(shop)["a.jpg"]) == (3, ["cat"])


def test_other_columns_become_metadata_on_request(shop):
    sheet = b"key;price;code;in stock;version\nsku-b;1.234,50;007;TRUE;1.10\nc.tif;9,5;12;;"
    assert "no header" in refused(shop, sheet)
    assert [send(shop, sheet, metadata=True)["changed"] for _ in range(2)] == [2, 0]
    assert {name: each["metadata"] for name, each in shop.images(where="price").items()} == {
        "b.jpg": {"price": 1234.5, "code": "007", "in stock": True, "version": "1.10"},
        "c.tif": {"price": 9.5, "code": "12"},
    }
    assert "Line 2: 1.234 may be 1234" in refused(shop, b"key;price\nsku-b;1.234", metadata=True)


def test_a_shops_sheet_keeps_each_columns_meaning(shop):
    send(shop, b"sku,name,price,since\nsku-b,Boot,20.00,31.1.2026", metadata=True)
    send(shop, b"key,PRICE\nsku-b,19.90", metadata=True)
    assert shop.images()["b.jpg"]["metadata"] == {
        "name": "Boot",
        "price": 19.9,
        "since": "2026-01-31",
    }
    assert "unclear" in refused(shop, b"key,day\nsku-b,01/02/2026", metadata=True)
    send(shop, b"sku,name,category\nsku-b,Boot,shoes")
    send(
        shop, f"image,class,class_0,class_1,class_2,sha256\na.jpg,oak,0.9,0.1,0,{'f' * 64}".encode()
    )
    for foreign in (b"id,label\n0001,x\n0002,y", b"id,label\n101,x\n102,y\n1,z"):
        assert send(shop, foreign)["changed"] == 0
    assert labels(shop) == {"a.jpg": ["oak"], "b.jpg": ["shoes"]}


def test_a_row_never_lands_on_another_product_with_the_same_picture(api):
    api.upload(draw(), key="A", label="a")
    exported = api.get("/export").content
    api.upload(draw(), key="B")
    api.ok("DELETE", "/images/1")
    assert (send(api, exported)["left_out"], labels(api)) == (1, {})


def test_too_many_rows_are_refused_before_any_is_read(api):
    sheet = {"file": b"image,label\n" + b'"\n' * 1_100_000}
    assert "split it" in api.refusal(413, "POST", "/labels/import", files=sheet)


def test_an_export_identifies_pictures_in_any_collection(start, tmp_path):
    for seed, card in enumerate(("cardA", "cardB")):
        (tmp_path / card).mkdir()
        (tmp_path / card / "IMG_0001.jpg").write_bytes(draw(seed=seed))

    def collection(name, *cards):
        api = start(data_dir=tmp_path / name)
        for card in cards:
            scan(api.collection, tmp_path / card)
        return api

    first = collection("first", "cardA", "cardB")
    first.ok("POST", "/labels", json={"items": [{"id": 1, "label": "A"}, {"id": 2, "label": "B"}]})
    exported = first.get("/export").content
    # The first release's exports had no digest.
    old = b"\n".join(b",".join(line.split(b",")[:8]) for line in exported.splitlines())
    for name, sheet in (("second", exported), ("third", old)):
        api = collection(name, "cardB", "cardA")
        assert send(api, sheet)["changed"] == 2
        assert [api.ok("GET", f"/images/{i}")["label"] for i in (1, 2)] == ["B", "A"]
    (tmp_path / "cardB").rename(tmp_path / "moved")
    report = send(api := collection("fourth", "moved"), exported)
    assert (labels(api), len(report["unmatched"])) == ({"IMG_0001.jpg": ["B"]}, 1)
