"""Finding images by words and dates, and keeping what the files say from strangers."""

import io
import json
import os

import pytest
from PIL.ExifTags import Base

from app.index.word_sets import load_common_words, with_words
from app.ingest.scan.run import scan
from app.store.database import read_state
from app.store.words import SAID
from tests.drawing import draw
from tests.features.image.tagging import tagged, xmp

HARBOUR = xmp(title="Höfn harbour", subject=["Boats", "winter"], City="Tromsø", DateCreated="1952")


def names(api, **parameters):
    return "".join(sorted(name[0] for name in api.images(**parameters)))


@pytest.fixture
def archive(api):
    camera = {Base.Make: "Apple", Base.Model: "iPhone 12"}
    api.upload(tagged(1, xmp=HARBOUR), "a/Église_Straße01.jpg", label="Old town")
    api.upload(tagged(2, camera, taken="2019:07:31 23:59:59"), "b.jpg", key="SKU-77")
    shop = json.dumps({"colour": "Красный", "tags": ["東京タワー", 42]})
    api.upload(
        tagged(3, taken="2019:08:01 00:00:00", xmp=xmp(subject=["boats"])), "c.jpg", metadata=shop
    )
    api.upload(draw(seed=4), "d town.jpg")
    return api


def test_words_are_found_wherever_they_stand(archive):
    for words, found in {
        "EGLISE strasse": "a",
        "hofn tromso": "a",
        "boats": "ac",
        "boats 42": "c",
        "boat": "",
        "boa*": "ac",
        "town": "ad",
        "old harbour": "a",
        "ol* town": "a",
        "iphone": "b",
        "sku-77": "b",
        "красный": "c",
        "東京": "c",
        "京": "c",
        "京都": "",
        "colour": "",
        "\" OR NEAR(a) ' & | :* \\": "",
        "?!": "",
        " ": "abcd",
    }.items():
        assert names(archive, q=words) == found, words
    assert [each["name"] for each in archive.search(draw(), q="winter")["results"]] == [
        "a/Église_Straße01.jpg"
    ]


def test_words_follow_every_change(archive):
    assert (names(archive, q="town"), names(archive, q="blue")) == ("ad", "")
    archive.ok("POST", "/labels/rename", json={"old": "Old town", "new": "Blue city"})
    archive.ok("PATCH", "/images/3", json={"metadata": {"colour": "blue"}})
    assert [names(archive, q=q) for q in ("town", "blue", "красный")] == ["d", "ac", ""]
    archive.upload(tagged(5, xmp=xmp(title="Blue")), "b.jpg", key="SKU-77")
    archive.ok("DELETE", "/images/1")
    assert [names(archive, q=q) for q in ("iphone", "blue", "harbour")] == ["", "bc", ""]


def test_dates_filter_and_sort(archive):
    for (first, last), found in {
        ("2019-07-31", "2019-07-31"): "b",
        ("2019-08-01", ""): "c",
        ("", "2019-07"): "ab",
        ("1952-01-01", "1952"): "a",
    }.items():
        assert names(archive, taken_from=first, taken_to=last) == found
    for order, found in (("taken", "cbad"), ("taken_oldest", "abcd")):
        assert "".join(name[0] for name in archive.images(order=order)) == found
    assert "no date" in archive.refusal(422, "GET", "/images?taken_from=31.07.2019")
    assert "later" in archive.refusal(422, "GET", "/images?taken_from=2020&taken_to=2019")
    detail = archive.ok("GET", "/images/1")
    assert (detail["metadata"], detail["embedded"]["place"]) == ({}, "Tromsø")


@pytest.mark.one_backend
def test_what_the_files_say_never_reaches_a_search_key_or_a_visitor(archive, start):
    public = start(public_search=True)
    token = archive.ok("POST", "/admin/keys", json={"name": "shop", "scope": "search"})["token"]
    for api, header in ((archive, f"Bearer {token}"), (public, "")):

        def found(api=api, header=header, **body):
            answer = api.post("/search", json=body, headers={"Authorization": header})
            assert "Troms" not in answer.text and "1952" not in answer.text
            return answer.status_code if answer.is_error else len(answer.json()["results"])

        assert [found(image=4, q=q) for q in ("eglise", "tromso", "trom*", "iphone")] == [
            1,
            0,
            0,
            0,
        ]
        assert [found(text=text) for text in ("eglise", "tromso", "iphone")] == [1, 0, 0]
        assert (found(image=4, text="tromso"), found(image=4, taken_to="2000")) == (0, 403)
    assert len(archive.ok("POST", "/search", json={"text": "tromso"})["results"]) == 1


def test_sidecars_are_followed_without_decoding(api, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.jpg").write_bytes(tagged(1, xmp=HARBOUR))
    (photos / "b.jpg").write_bytes(draw(seed=2))
    (photos / "a.XMP").write_bytes(xmp(title="Lighthouse"))
    (photos / "b.jpg.xmp").write_bytes(b"<broken")
    scan(api.collection, photos)
    assert [names(api, q=q) for q in ("lighthouse", "harbour", "winter")] == ["a", "", "a"]
    (photos / "b.jpg.xmp").write_bytes(xmp(subject=["winter"]))
    scan(api.collection, photos / "a.jpg")
    assert names(api, q="lighthouse") == "a"
    os.remove(photos / "a.XMP")
    scan(api.collection, photos)
    assert [names(api, q=q) for q in ("lighthouse", "harbour", "winter")] == ["", "a", "ab"]


@pytest.mark.one_backend
def test_keywords_become_labels_only_on_request(archive, cli):
    counts = [
        (each["name"].lower(), each["count"]) for each in archive.ok("GET", "/keywords")["items"]
    ]
    assert (counts, names(archive, labelled=True)) == ([("boats", 2), ("winter", 1)], "a")
    archive.ok("PATCH", "/images/3", json={"not_labels": ["Boats"]})
    assert "'ships'" in archive.refusal(
        404, "POST", "/labels/keywords", json={"keywords": ["ships"]}
    )
    for changed in (1, 0):
        assert (
            archive.ok("POST", "/labels/keywords", json={"keywords": ["Boats"]})["changed"]
            == changed
        )
    cli("keywords", "--label-all")
    assert archive.ok("GET", "/images/1")["labels"] == ["Old town", "Boats", "winter"]
    assert names(archive, labelled=True) == "a"


@pytest.mark.one_backend
def test_without_the_model_text_finds_what_is_said_and_taught(archive, cli):
    answer = archive.ok("POST", "/search", data={"text": "Boats"})
    assert ([each["id"] for each in answer["results"]], "semantic" in answer["warning"]) == (
        [1, 3],
        True,
    )
    picture = {"file": io.BytesIO(tagged(3))}
    assert [
        r["id"]
        for r in archive.ok("POST", "/search", data={"text": "boats"}, files=picture)["results"]
    ] == [3, 1]
    assert "c.jpg" in cli("search", "--text", "東京")
    ids = archive.fill(per_kind=8, labelled=5)
    archive.ok("POST", "/labels/rename", json={"old": "stripes", "new": "Zèbres"})
    archive.run_job("/admin/retrain", method="dem")
    found = [
        each["id"] for each in archive.ok("POST", "/search", data={"text": "zebres"})["results"]
    ]
    assert set(found[:5]) == {ids[f"stripes/{n}.jpg"] for n in range(5)}
    assert set(found) >= {ids[f"stripes/{n}.jpg"] for n in range(5, 8)}


@pytest.mark.parametrize("patched", [0, 100], ids=["asked again", "patched"])
def test_the_kept_sets_of_common_words_follow_every_change(archive, monkeypatch, patched):
    monkeypatch.setattr("app.index.word_sets.COMMON", 1)
    monkeypatch.setattr("app.index.word_sets.MAX_PATCHED", patched)
    with archive.collection.database.read() as connection:
        load_common_words(connection, read_state(connection))
    with monkeypatch.context() as without_index:
        without_index.setattr("app.index.word_sets.holding", None)
        with archive.collection.database.read() as connection:
            found = with_words(connection, read_state(connection), ["boats"], SAID, None)
    assert (found.tolist(), names(archive, q="boa*")) == ([1, 3], "ac")
    archive.upload(tagged(5, xmp=xmp(title="Boats")), "e.jpg")
    archive.ok("PATCH", "/images/3", json={"metadata": {"colour": "blue"}})
    archive.ok("DELETE", "/images/1")
    asked = ("boats jpg", "boa* jpg", "красный jpg", "jpg")
    assert [names(archive, q=q) for q in asked] == ["ce", "ce", "", "bcde"]
