"""A catalogue's work: by key, in bulk, with a status for each item."""

import json
from base64 import b64encode

import pytest

from tests.drawing import draw


@pytest.fixture
def shop(api):
    files = [("files", (f"{n}.jpg", draw(seed=n))) for n in range(6)]
    metadata = [json.dumps({"product": n // 2, "stock": 1}) for n in range(6)]
    api.ok("POST", "/images", files=files, data={"key": list("abcdef"), "metadata": metadata})
    return api


def statuses(answer):
    return [each["status"] for each in answer["items"]]


def test_each_patch_succeeds_or_fails_alone(shop, monkeypatch):
    monkeypatch.setattr("app.images.edit.ITEMS_AT_ONCE", 3)
    items = [
        {"key": "a", "metadata": {"stock": 0}, "labels": ["shoe", "red"]},
        {"key": "a", "metadata": {"sale": True}},
        {"key": "zz", "label": "x"},
        {"id": 2, "metadata": {"stock": 1}},
        {"id": 3, "key": "a", "label": "x"},
        {"key": "d", "label": "x" * 201, "metadata": {"stock": 9}},
        {"key": "e", "metadata": {"stock": True}},
        {"id": 99},
    ]
    answer = shop.ok("PATCH", "/images", json={"items": items})
    expected = "updated updated not_found unchanged failed failed updated not_found"
    assert (statuses(answer), answer["changed"]) == (expected.split(), 3)
    assert "201 characters" in answer["items"][5]["error"]
    [a] = shop.images(where=["stock=0", "sale=true"]).values()
    assert (a["labels"], a["metadata"]) == (
        ["shoe", "red"],
        {"product": 0, "stock": 0, "sale": True},
    )
    assert len(shop.images(where="stock=1")) == 4
    assert "id or key" in shop.refusal(422, "PATCH", "/images", json={"items": [{"label": "x"}]})


def test_getting_and_deleting_by_key_twice(shop):
    asked = {"keys": ["b", "zz", "a", "b"]}
    found = shop.ok("POST", "/images/get", json=asked)["items"]
    assert [each["image"] and each["image"]["name"] for each in found] == [
        "1.jpg",
        None,
        "0.jpg",
        "1.jpg",
    ]
    first, second = (shop.ok("POST", "/images/delete", json=asked) for _ in range(2))
    assert (statuses(first), first["changed"]) == (
        ["deleted", "not_found", "deleted", "deleted"],
        2,
    )
    assert (set(statuses(second)), second["changed"]) == ({"not_found"}, 0)
    shop.refusal(404, "POST", "/images/delete", json={"ids": [3, 99], "keys": ["d"]})
    assert statuses(shop.ok("POST", "/images/get", json={"ids": [3, 1], "keys": ["d"]})) == [
        "found",
        "not_found",
        "found",
    ]


def test_similar_items_can_leave_out_the_own_product(shop):
    found = shop.ok("GET", "/images/1/similar?exclude_same=product&group_by=product")["results"]
    assert sorted(each["metadata"]["product"] for each in found) == [1, 2]


@pytest.mark.one_backend
def test_a_json_body_searches_as_the_form_does(shop):
    data, options = draw(seed=3), {"k": 3, "where": ["product!=0"]}
    form = shop.ok("POST", "/search", files={"file": data}, data={"negative": 5}, params=options)
    for text in (b64encode(data).decode(), f"data:image/jpeg;base64,{b64encode(data).decode()}\n"):
        body = {"file_base64": text, "negative": [5]}
        assert shop.ok("POST", "/search", json=body, params=options) == form
        assert shop.ok("POST", "/search", json=body | options) == form
    for body, cause in (
        ({"file_base64": "not base64!"}, "file_base64"),
        ({"file_base64": b64encode(b"text").decode()}, "picture"),
        ({"file": "x"}, "file: unknown"),
        ({"image": 1, "k": 3}, "k: given both"),
        ({}, "needs a picture"),
    ):
        assert cause in shop.refusal(422, "POST", "/search?k=2", json=body)
    broken = {"content": b"{", "headers": {"content-type": "application/json"}}
    assert "not JSON" in shop.refusal(422, "POST", "/search", **broken)


@pytest.mark.one_backend
def test_too_many_metadata_values_in_one_upload_are_refused(api):
    files = [("files", ("a.jpg", draw()))] * 20
    many = {"metadata": json.dumps({"a": list(range(3_000))})}
    assert "50000 values" in api.refusal(413, "POST", "/images", files=files, data=many)


@pytest.mark.one_backend
def test_a_mixed_listing_keeps_its_order_when_an_image_goes(shop):
    before = list(shop.images(order="mixed"))
    assert before not in (sorted(before), sorted(before)[::-1])
    shop.ok("POST", "/images/delete", json={"keys": ["c"]})
    assert list(shop.images(order="mixed")) == [name for name in before if name != "2.jpg"]


def test_an_upload_follows_a_renamed_class(api):
    api.upload(draw(seed=1), key="a", label="cat")
    api.ok("POST", "/labels/rename", json={"old": "cat", "new": "feline"})
    assert api.upload(draw(seed=1), key="a", label="cat")["status"] == "exists"
    api.upload(draw(seed=2), key="b", label="cat")
    assert [(c["name"], c["count"]) for c in api.ok("GET", "/labels")["items"]] == [("feline", 2)]
