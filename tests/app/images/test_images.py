import json

import pytest

from tests.drawing import draw


def test_an_upload_can_be_listed_read_and_downloaded(api):
    data = draw()
    receipt = api.upload(data, "summer/dots é.jpg", label=" big  dots ", metadata='{"a": 1}')
    assert receipt["status"] == "created"
    image = api.ok("GET", f"/images/{receipt['id']}")
    assert (image["name"], image["label"]) == ("summer/dots é.jpg", "big dots")
    assert (image["metadata"], image["width"], image["height"]) == ({"a": 1}, 160, 120)
    assert api.ok("GET", "/images")["total"] == 1
    assert api.get(f"/images/{image['id']}/file").content == data
    for url in (f"http://testserver{image['thumbnail_url']}", f"/images/{image['id']}/preview"):
        assert api.get(url).content.startswith(b"\xff\xd8")


def test_sending_a_file_again_adds_nothing(api):
    first = api.upload(draw())
    assert api.upload(draw(), "other.jpg") == first | {"name": "other.jpg", "status": "exists"}
    assert api.upload(draw(), label="dots") == first | {"status": "updated"}
    twice = api.ok("POST", "/images", files=[("files", ("a.jpg", draw(seed=1)))] * 2)["items"]
    assert [item["status"] for item in twice] == ["created", "exists"]
    assert api.ok("GET", "/images")["total"] == 2


def test_a_key_names_one_image_and_one_picture_serves_two_keys(api):
    first = api.upload(draw(), key="sku-1", label="dots", metadata='{"price": 1}')
    assert api.upload(draw(), key="sku-1")["status"] == "exists"
    second = api.upload(draw(), key="sku-2")
    assert api.upload(draw("boxes"), key="sku-1") == first | {"status": "updated"}
    assert api.ok("GET", "/images", params={"key": "sku-1"})["items"][0]["label"] == "dots"
    assert api.search(draw("boxes"))["results"][0]["key"] == "sku-1"
    api.ok("DELETE", f"/images/{first['id']}")
    assert api.get(f"/images/{second['id']}/file").content == draw()
    assert api.upload(draw(), key="sku-1")["id"] > second["id"]


def test_a_batch_takes_fields_once_or_for_each_file(api):
    files = [("files", (f"{n}.jpg", draw(seed=n))) for n in range(3)]
    api.ok("POST", "/images", files=files, data={"label": "dots", "key": ["a", "", "c"]})
    found = [(image["key"], image["label"]) for image in api.images(order="oldest").values()]
    assert found == [("a", "dots"), (None, "dots"), ("c", "dots")]
    assert "one each" in api.refusal(422, "POST", "/images", files=files, data={"key": ["a", "b"]})
    assert "3 files" in api.refusal(422, "POST", "/images", files=files, data={"key": "a"})


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"hello", "not a JPEG"), (draw()[:900], "damaged")]
)
def test_a_file_that_is_no_picture_is_refused_and_fails_alone(api, data, cause):
    assert cause in api.refusal(422, "POST", "/images", files={"files": ("x.jpg", data)})
    assert cause in api.refusal(422, "POST", "/search", files={"file": ("x.jpg", data)})
    files = [("files", ("bad.jpg", data)), ("files", ("good.jpg", draw()))]
    bad, good = api.ok("POST", "/images", files=files)["items"]
    assert (bad["status"], good["status"]) == ("failed", "created")
    assert cause in bad["error"]


def test_a_patch_merges_metadata_and_leaves_the_rest(api):
    given = json.dumps({"price": 5, "size": {"w": 1, "h": 2}, "old": True})
    path = f"/images/{api.upload(draw(), label='dots', metadata=given)['id']}"
    image = api.ok("PATCH", path, json={"metadata": {"size": {"h": 3}, "old": None}})
    assert (image["label"], image["metadata"]) == ("dots", {"price": 5, "size": {"w": 1, "h": 3}})
    assert api.images(where="size.h=3")
    assert not api.images(where="old=true")
    assert api.ok("PATCH", path, json={})["label"] == "dots"
    image = api.ok("PATCH", path, json={"label": None, "metadata": None})
    assert (image["label"], image["metadata"]) == (None, {})


def test_deleting_an_upload_erases_it(api):
    image = api.ok("GET", f"/images/{api.upload(draw())['id']}")
    api.ok("DELETE", f"/images/{image['id']}")
    for ending in ("", "/file", "/thumbnail", "/similar"):
        api.refusal(404, "GET", f"/images/{image['id']}{ending}")
    for kind in ("originals", "thumbnails"):
        with pytest.raises(FileNotFoundError):
            api.collection.blobs.get(kind, image["sha256"])


def test_bulk_changes_are_all_or_none(api):
    ids = api.fill(per_kind=2, labelled=1)
    items = [{"id": ids["dots/1.jpg"], "label": "spots"}, {"id": 999, "label": "x"}]
    assert "999" in api.refusal(404, "POST", "/labels", json={"items": items})
    assert "999" in api.refusal(404, "POST", "/images/delete", json={"ids": [1, 999]})
    assert len(api.images()) == 6
    assert api.ok("POST", "/labels", json={"items": items[:1]}) == {"changed": 1}
    assert api.ok("POST", "/labels/rename", json={"old": "dots", "new": "spots"}) == {"changed": 1}
    counts = {each["name"]: each["count"] for each in api.ok("GET", "/labels")["items"]}
    assert counts == {"boxes": 1, "spots": 2, "stripes": 1}


def test_listing_pages_and_folders(api):
    api.fill(per_kind=3, labelled=1)
    api.upload(draw(seed=9), "dots/far/9.jpg")
    api.upload(draw(seed=8), "dots-2/8.jpg")
    pages = [api.ok("GET", "/images", params={"limit": 4, "offset": n}) for n in (0, 4, 8)]
    assert [item["id"] for page in pages for item in page["items"]] == list(range(11, 0, -1))
    assert len(api.images(folder="dots")) == 4
    assert len(api.images(labelled=False)) == 8
    assert list(api.images(name="9.JPG")) == ["dots/far/9.jpg"]
    assert {"name": "dots", "count": 4} in api.ok("GET", "/folders")["items"]
    assert api.ok("GET", "/folders?parent=dots")["items"] == [{"name": "dots/far", "count": 1}]


@pytest.mark.one_backend
def test_slips_in_a_request_are_named(api):
    upload = {"files": {"files": ("a.jpg", draw())}}
    assert "lable" in api.refusal(422, "POST", "/images", **upload, data={"lable": "a"})
    assert "query" in api.refusal(422, "POST", "/images", **upload, params={"key": "a"})
    assert api.images() == {}
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    body = {"content": '{"ids": [1]}', "headers": as_curl_sends}
    assert "application/json" in api.refusal(422, "POST", "/images/delete", **body)


def test_a_blank_key_lists_nothing_and_a_repeated_parameter_is_refused(api):
    api.upload(draw(), key="a")
    assert api.ok("GET", "/images?key=")["total"] == 0
    for path in ("/images", "/jobs"):
        assert "2 times" in api.refusal(422, "GET", f"{path}?limit=1&limit=2")
