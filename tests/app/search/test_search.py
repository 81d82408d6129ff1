import io
import json

import pytest
from PIL import Image

from tests.drawing import KINDS, draw


def ids_of(answer):
    return [result["id"] for result in answer["results"]]


def test_an_empty_collection_answers(api):
    nothing = {"model": None, "prediction": None, "results": [], "warning": None}
    assert api.search(draw()).items() >= nothing.items()


def test_a_copy_finds_its_original_first(api):
    ids = api.fill()
    answer = api.search(draw("boxes", 3, size=(320, 240), quality=60), k=50)
    assert ids_of(answer)[0] == ids["boxes/3.jpg"]
    scores = [result["score"] for result in answer["results"]]
    assert len(scores) == 18
    assert scores == sorted(scores, reverse=True)


def test_similar_is_the_search_without_the_image(api):
    ids = api.fill()
    similar = api.ok("GET", f"/images/{ids['dots/1.jpg']}/similar", params={"k": 5})
    assert similar["results"] == api.search(draw("dots", 1), k=6)["results"][1:]


def test_a_crop_searches_by_part_of_a_picture(api):
    ids = api.fill()
    pair = Image.new("RGB", (320, 120))
    for left, kind in ((0, "dots"), (160, "boxes")):
        pair.paste(Image.open(io.BytesIO(draw(kind, 2))), (left, 0))
    pair.save(file := io.BytesIO(), "PNG")
    assert ids_of(api.search(file.getvalue(), crop="0.5,0,1,1"))[0] == ids["boxes/2.jpg"]
    path = f"/images/{api.upload(file.getvalue())['id']}/similar"
    assert ids_of(api.ok("GET", path, params={"crop": "0,0,0.5,1"}))[0] == ids["dots/2.jpg"]
    for crop in ("1,2", "0,0,2,2", "nan,0,1,1"):
        assert "crop" in api.refusal(422, "GET", path, params={"crop": crop})


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (["price<=2"], {0, 1, 2}),
        (["price>1", "price<4"], {2, 3}),
        (["price=3.0"], {3}),
        (["shop=é0", "shop=é1", "price>=4"], {4}),
        (["tags=t5"], {5}),
        (["tags=t5", "tags=t"], {0, 1, 2, 3, 4, 5}),
        (["day>=2026-01-05"], {4, 5}),
        (["code=03"], {3}),
        (["code=3"], set()),
        (["nothing=1"], set()),
    ],
)
def test_metadata_filters(api, where, expected):
    for n in range(6):
        fields = {"price": n, "shop": f"é{n % 3}" if n != 5 else "x", "tags": ["t", f"t{n}"]}
        fields |= {"day": f"2026-01-0{n + 1}", "code": f"0{n}"}
        api.upload(draw(seed=n), key=str(n), metadata=json.dumps(fields))
    assert {int(each["key"]) for each in api.search(draw(), where=where)["results"]} == expected


def test_a_misspelt_filter_is_refused(api):
    query = {"files": {"file": ("q.jpg", draw())}}
    assert "lable" in api.refusal(422, "POST", "/search?lable=dots", **query)
    assert "price<" in api.refusal(422, "POST", "/search?where=price<", **query)


def test_one_hit_for_each_product_and_a_threshold(api):
    for n in range(9):
        api.upload(draw(seed=n), metadata=json.dumps({"product": n % 3} if n < 7 else {}))
    everything = api.search(draw())["results"]
    best = {}
    for each in everything:
        best.setdefault(each["metadata"].get("product", -each["id"]), each)
    assert api.search(draw(), group_by="product")["results"] == list(best.values())
    assert api.search(draw(), min_score=everything[3]["score"])["results"] == everything[:4]


def test_feedback_moves_the_results_and_leaves_out_the_marks(api):
    ids = api.fill(per_kind=10)
    marks = {
        "positive": [ids[f"boxes/{n}.jpg"] for n in range(3)],
        "negative": [ids[f"{kind}/0.jpg"] for kind in KINDS[:2]],
    }
    before = api.search(draw("dots", 20))
    for files in (None, {"file": ("q.jpg", draw("boxes", 20))}):
        answer = api.ok("POST", "/search", data=marks, files=files, params={"k": 100})
        assert set(ids_of(answer)) == set(ids.values()) - {*marks["positive"], *marks["negative"]}
        assert all(each["name"].startswith("boxes") for each in answer["results"][:5])
    assert api.search(draw("dots", 20)) == before


def test_bad_marks_are_named(api):
    api.fill(per_kind=1)
    assert "77" in api.refusal(404, "POST", "/search", data={"positive": [1, 77]})
    assert "both" in api.refusal(422, "POST", "/search", data={"positive": 1, "negative": 1})
    assert "positive" in api.refusal(422, "POST", "/search", data={"negative": 1})


def test_another_process_sees_each_write_in_its_next_search(start):
    writer, reader = start(), start()
    assert ids_of(reader.search(draw(), label="dots")) == []
    image_id = writer.upload(draw())["id"]
    assert ids_of(reader.search(draw())) == [image_id]
    writer.ok("PATCH", f"/images/{image_id}", json={"label": "dots"})
    assert ids_of(reader.search(draw(), label="dots")) == [image_id]
    writer.ok("DELETE", f"/images/{image_id}")
    assert ids_of(reader.search(draw())) == []


def test_a_storefront_finds_similar_products_by_key(api, cli):
    keys = [f"shoes/{n} é" for n in range(6)]
    for n, key in enumerate(keys):
        assert api.upload(draw(seed=n), key=key, metadata=json.dumps({"sku": n // 2}))["key"] == key
    token = api.ok("POST", "/admin/keys", json={"name": "shop", "scope": "search"})["token"]
    shop = {"headers": {"Authorization": f"Bearer {token}"}, "params": {"exclude_same": "sku"}}
    by_id = ids_of(api.ok("GET", "/images/3/similar", **shop))
    assert sorted(by_id) == [1, 2, 5, 6]
    for body in ("json", "data"):
        assert ids_of(api.ok("POST", "/search", **{body: {"image_key": keys[2]}}, **shop)) == by_id
    printed = cli("search", "--image-key", keys[2], "--exclude-same", "sku", "--json")
    assert ids_of(json.loads(printed)) == by_id
    assert keys[3] in cli("search", "--image-key", keys[2])
    assert "both" in api.refusal(422, "POST", "/search", json={"image_key": keys[2], "image": 1})
    api.ok("POST", "/images/delete", json={"keys": [keys[2]]})
    assert keys[2] in api.refusal(404, "POST", "/search", json={"image_key": keys[2]}, **shop)
