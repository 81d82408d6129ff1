"""Whatever has been labelled, training ends in a model that every page can show."""

import pytest

from tests.drawing import draw

pytestmark = pytest.mark.one_backend


def say(api, ids, answers):
    api.ok("PATCH", "/images", json={"items": [{"id": ids[n]} | a for n, a in answers.items()]})


def train_and_look(api):
    job = api.run_job("/admin/retrain")
    assert job["status"] == "succeeded", job
    model = job["result"]["model"]
    api.ok("POST", f"/admin/models/{model}/activate")
    for path in (f"/models/{model}/map", "/labels/suggestions", "/labels/suspects"):
        api.ok("GET", path)
    assert api.search(draw("dots", 0))["results"][0]["name"] == "dots/0.jpg"
    return api.ok("GET", f"/models/{model}")


def test_two_labels_then_a_class_of_one_then_every_image(api):
    ids = api.fill(per_kind=3, labelled=0)
    say(api, ids, {f"dots/{n}.jpg": {"label": "dots"} for n in range(2)})
    assert train_and_look(api)["classes"] == ["dots"]
    say(api, ids, {"boxes/0.jpg": {"label": "boxes"}})
    assert [each["precision"] for each in train_and_look(api)["per_class"]] == [None, None]
    say(api, ids, {name: {"label": name.split("/")[0]} for name in ids})
    assert train_and_look(api)["unlabelled"] == 0


def test_a_collection_of_one_picture_many_times(api):
    names = [f"dots/{n}.jpg" for n in range(4)]
    ids = {name: api.upload(draw("dots", 0) + bytes(n), name)["id"] for n, name in enumerate(names)}
    say(api, ids, {name: {"label": "dots"} for name in names})
    for _ in range(2):
        assert train_and_look(api)["per_class"][0]["needs_labels"]


def test_denials_alone_are_refused_but_lead_to_more_questions(api):
    ids = api.fill(per_kind=3, labelled=0)
    say(api, ids, {f"dots/{n}.jpg": {"no_class": True} for n in range(3)})
    assert "no image is labelled" in api.refusal(409, "POST", "/admin/retrain")
    assert len(api.ok("GET", "/labels/suggestions")["items"]) == 6
    assert api.ok("GET", "/labels/suspects")["items"] == []


def test_several_labels_survive_a_merge_and_a_rollback(api):
    ids = api.fill(per_kind=9, labelled=6)
    say(api, ids, {f"dots/{n}.jpg": {"add_labels": ["spots"]} for n in range(6)})
    first = train_and_look(api)["id"]
    api.ok("POST", "/labels/rename", json={"old": "boxes", "new": "stripes"})
    assert train_and_look(api)["classes"] == ["dots", "spots", "stripes"]
    api.ok("POST", f"/admin/models/{first}/activate")
    reports = api.ok("GET", f"/models/{first}")["per_class"]
    assert [(each["label"], each["labels"], bool(each["recall"])) for each in reports] == [
        ("dots", 6, True),
        ("spots", 6, True),
        ("stripes", 12, False),
    ]
    for label, kinds in (("spots", {"dots"}), ("stripes", {"boxes", "stripes"})):
        assert {name.split("/")[0] for name in api.images(guess=label)} == kinds
