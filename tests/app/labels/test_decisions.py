"""Several labels, "not this class" and "none of these", and listing by the model's view."""

import pytest

from app.store.labels import merge_decisions, read_supervision
from tests.drawing import KINDS, draw

FIELDS = ("labels", "not_labels", "no_class", "confirmed", "skipped")


def patch(api, image_id, **fields):
    image = api.ok("PATCH", f"/images/{image_id}", json=fields)
    return {name: image[name] for name in FIELDS if image[name]}


def supervision(api):
    with api.collection.database.read() as connection:
        return read_supervision(connection)


def test_a_newer_statement_overrules_what_it_contradicts(api):
    api.upload(draw(), labels='["cat", "sofa", "cat"]')
    assert patch(api, 1, confirmed=True) == {"labels": ["cat", "sofa"], "confirmed": True}
    assert patch(api, 1, add_labels=["cat"])["confirmed"]
    assert patch(api, 1, add_not_labels=["cat"]) == {"labels": ["sofa"], "not_labels": ["cat"]}
    assert patch(api, 1, add_labels=["cat"], remove_labels=["sofa"]) == {"labels": ["cat"]}
    assert patch(api, 1, no_class=True, skipped=True) == {"no_class": True, "skipped": True}
    assert patch(api, 1, label="dog") == {"labels": ["dog"], "skipped": True}
    assert patch(api, 1, labels=["b", "a"], label="b", skipped=False) == {"labels": ["b", "a"]}
    assert api.ok("GET", "/images/1")["label"] == "b"
    status = api.ok("GET", "/status")
    assert (status["labelled"], len(status["classes"])) == (1, 2)
    for clash in ({"label": "a", "no_class": True}, {"labels": ["a"], "not_labels": ["a"]}):
        assert "gives and denies" in api.refusal(422, "PATCH", "/images/1", json=clash)
    assert patch(api, 1, label=None) == {}


def test_sending_back_what_was_replaced_undoes_a_change(api):
    for seed, said in enumerate(
        [{"labels": ["a", "b"], "confirmed": True}, {"no_class": True}, {}]
    ):
        patch(api, api.upload(draw(seed=seed), f"{seed}.jpg")["id"], not_labels=["c"], **said)
    before = api.images()
    done = api.ok("PATCH", "/images", json={"items": [{"id": i, "label": "c"} for i in (1, 2, 3)]})
    assert len(api.images(label="c")) == 3
    undo = [{"id": each["id"], **each["previous"]} for each in done["items"]]
    api.ok("PATCH", "/images", json={"items": undo})
    assert api.images() == before
    sheet = {"file": b"image,label\n0.jpg,c\n1.jpg,c\n2.jpg,c"}
    api.ok(
        "PATCH",
        "/images",
        json={"items": api.ok("POST", "/labels/import", files=sheet)["previous"]},
    )
    assert api.images() == before


def test_none_of_these_says_nothing_of_a_later_class(api):
    for seed, label in enumerate(["cat", "", ""]):
        api.upload(draw(seed=seed), label=label)
    patch(api, 2, no_class=True)
    assert supervision(api)[1:3] == ([], [2])
    patch(api, 3, label="dog")
    patch(api, 2, skipped=True)
    assert supervision(api)[:3] == ([(1, 1), (3, 2)], [(2, 1)], [])
    again = {"items": [{"id": 2, "no_class": True}]}
    assert [api.ok("PATCH", "/images", json=again)["changed"] for _ in range(2)] == [1, 0]
    assert supervision(api)[1:3] == ([], [2])


def test_merging_classes_or_copies_keeps_what_still_holds(api):
    said = [
        {"labels": ["mare", "horse"]},
        {"labels": ["mare"], "not_labels": ["horse"]},
        {"not_labels": ["mare"]},
        {"not_labels": ["horse", "cat"]},
    ]
    for seed, fields in enumerate(said):
        patch(api, api.upload(draw(seed=seed))["id"], **fields)
    api.ok("POST", "/labels/rename", json={"old": "mare", "new": "horse"})
    assert [patch(api, i) for i in (1, 2, 3)] == [{"labels": ["horse"]}] * 2 + [{}]
    with api.collection.database.write() as (connection, state):
        merge_decisions(connection, state, 4, [1])
    assert patch(api, 4) == {"labels": ["horse"], "not_labels": ["cat"]}


def test_listing_by_the_models_view(api):
    ids = api.fill(per_kind=10, labelled=6)
    assert "train" in api.refusal(409, "GET", "/images?order=probability")
    assert (api.ok("GET", "/guesses")["unknown"], len(api.images(guessed=False))) == (None, 30)
    api.run_job("/admin/retrain", method="dem")
    ranked = api.images(order="probability", probability_of="dots")
    scores = [each["probability"] for each in ranked.values()]
    assert (len(scores), scores) == (30, sorted(scores, reverse=True))
    assert all(name.startswith("dots") for name in list(ranked)[:8])
    pages = [
        api.images(order="probability", probability_of="dots", limit=7, offset=n) for n in (0, 7)
    ]
    assert [*pages[0], *pages[1]] == list(ranked)[:14]
    guessed = api.images(guess="dots", order="probability")
    assert list(guessed) == list(ranked)[: len(guessed)]

    # What a person denies is no longer a guess, anywhere.
    first, second = [name for name, each in guessed.items() if not each["labels"]][:2]
    unknown = set(api.images(guessed=False))
    patch(api, ids[first], add_not_labels=["dots"])
    patch(api, ids[second], no_class=True)
    assert set(api.images(guess="dots")) == set(guessed) - {first, second}
    assert set(api.images(guessed=False)) == unknown | {first, second}
    assert api.images()[first]["guesses"] == []
    counts = api.ok("GET", "/guesses")
    assert counts["unknown"] == len(unknown) + 2
    assert {each["name"]: each["count"] for each in counts["items"]}["dots"] == len(guessed) - 2
    assert first not in api.images(order="probability", probability_of="dots")
    assert list(api.images(not_label="dots")) == [first]
    assert set(api.images(labelled=False)) - set(api.images(decided=False)) == {second}

    # Another picture under the same id is ranked anew.
    api.upload(draw("dots", 0), "new", key="k")
    assert api.images(order="probability", probability_of="dots")["new"]["probability"] > 0.5
    api.upload(draw("stripes", 0), "new", key="k")
    assert api.images(order="probability", probability_of="dots")["new"]["probability"] < 0.5
    assert "'cats'" in api.refusal(409, "GET", "/images?order=probability&probability_of=cats")


@pytest.mark.one_backend
def test_a_rename_never_merges_with_a_class_that_only_a_model_knows(api):
    api.fill()
    api.run_job("/admin/retrain", method="dem")
    boxes = set(api.images(guess="boxes"))
    cleared = [{"id": each["id"], "label": None} for each in api.images(label="dots").values()]
    api.ok("POST", "/labels", json={"items": cleared})
    api.ok("POST", "/labels/rename", json={"old": "boxes", "new": "dots"})
    assert set(api.images(guess="dots")) == boxes
    assert api.images(guess="dots (former)")


def test_guesses_are_counted_by_image_and_not_by_picture(api):
    ids = api.fill(per_kind=10, labelled=6)
    api.run_job("/admin/retrain", method="dem")
    for key in ("a", "b", "replaced"):
        api.upload(draw("dots", 50), key, key=key)
    api.upload(draw("boxes", 51), "replaced", key="replaced")
    api.upload(draw("stripes", 52), "replaced", key="replaced")
    api.ok("DELETE", f"/images/{max(ids.values())}")
    counts = api.ok("GET", "/guesses")
    assert counts["unknown"] == len(api.images(guessed=False))
    listed = {each["name"]: each["count"] for each in counts["items"]}
    assert listed == {kind: len(api.images(guess=kind)) for kind in KINDS}
