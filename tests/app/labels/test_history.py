"""Folders, keywords, uploads and Undo do not bring back what a person has changed."""

import json

import pytest

from app.ingest.scan.run import scan
from tests.drawing import draw
from tests.features.image.tagging import tagged, xmp


def labels(api):
    return [image["labels"] for _, image in sorted(api.images().items())]


def patch(api, *items):
    return api.ok("PATCH", "/images", json={"items": items})["items"]


def undo(api, answers):
    items = (
        {"id": each["id"], **each["previous"], "if_version": each["version"], "undo": True}
        for each in answers
    )
    return [each["status"] for each in patch(api, *items)]


def rename(api, old, new):
    api.ok("POST", "/labels/rename", json={"old": old, "new": new})


def test_metadata_is_undone_and_never_overwritten_from_an_old_version(api):
    start = {"price": 5, "size": {"width": 1, "depth": 2}}
    image = {"id": api.upload(tagged(1), metadata=json.dumps(start))["id"]}
    [labelled] = patch(api, image | {"label": "cup"})
    [first] = patch(api, image | {"metadata": {"price": 99, "sale": True, "size": {"width": None}}})
    [second] = patch(api, image | {"metadata": {"price": 77}, "if_version": first["version"]})
    [stale] = patch(api, image | {"metadata": {"price": 11}, "if_version": first["version"]})
    assert (second["status"], stale["status"]) == ("updated", "conflict")
    assert undo(api, [labelled]) == ["updated"]  # a new price does not stand in its way
    back = [
        image | {"metadata": e["previous"]["metadata"], "if_version": e["version"]}
        for e in (second, first)
    ]
    assert [each["status"] for each in patch(api, *back)] == ["updated"] * 2
    assert undo(api, patch(api, image | {"metadata": None})) == ["updated"]
    assert api.ok("GET", f"/images/{image['id']}")["metadata"] == start


@pytest.fixture(params=["scan", "upload", "keywords"])
def take_in(request, api, tmp_path):
    """Adds the files, or adds them again, and labels them by their folder or its keyword."""

    def take_in(*names):
        for name in names:
            data = tagged(int(name[-1]), xmp=xmp(subject=[name[:-2]]))
            if request.param == "scan":
                (path := tmp_path / f"pets/{name}.jpg").parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            else:
                api.upload(data, f"{name}.jpg", label_folders=str(request.param == "upload"))
        if request.param == "scan":
            scan(api.collection, tmp_path / "pets", label_folders=True)
        elif request.param == "keywords":
            api.ok("POST", "/labels/keywords", json={"keywords": None})
        return labels(api)

    return take_in


def test_a_label_that_was_taken_off_stays_off(api, take_in):
    files = "cats/1", "cats/2", "cats/3", "dogs/4"
    assert take_in(*files) == [["cats"]] * 3 + [["dogs"]]
    ids = [image["id"] for _, image in sorted(api.images().items())]
    patch(api, {"id": ids[0], "remove_labels": ["cats"]})
    api.ok("POST", "/labels", json={"items": [{"id": ids[1], "label": None}]})
    assert take_in(*files) == [[], [], ["cats"], ["dogs"]]
    rename(api, "cats", "dogs")
    assert take_in(*files) == [[], [], ["dogs"], ["dogs"]]


def test_an_old_name_stands_for_the_class_that_it_became(api, take_in):
    take_in("cats/1", "dogs/2")
    rename(api, "cats", "felines")
    rename(api, "felines", "Felis")
    assert take_in("cats/1", "cats/3") == [["Felis"], ["Felis"], ["dogs"]]
    rename(api, "Felis", "dogs")
    assert take_in("cats/1", "cats/4") == [["dogs"]] * 4


def test_a_renaming_that_was_undone_leaves_no_trace_and_a_swap_holds(api, take_in):
    take_in("cats/1", "dogs/2")
    rename(api, "cats", "owls")
    rename(api, "owls", "cats")
    assert take_in("owls/3") == [["cats"], ["dogs"], ["owls"]]
    for old, new in ("cats", "x"), ("dogs", "cats"), ("x", "dogs"):
        rename(api, old, new)
    assert take_in("cats/1", "dogs/2") == [["dogs"], ["cats"], ["owls"]]
    api.refusal(409, "POST", "/labels/rename", json={"old": "cats", "new": "dogs", "merge": False})


def test_an_upload_changes_labels_only_if_it_brings_others_than_last_time(api):
    def send(label):
        return api.upload(draw(), key="sku", label=label)["status"], *labels(api)

    send("cat")
    for corrected in ([], ["dog"], ["cat", "sofa"]):
        patch(api, {"id": 1, "labels": corrected})
        assert send("cat") == ("exists", corrected)
    assert [send("owl"), send("cat")] == [("updated", ["owl"]), ("updated", ["cat"])]


def test_undo_leaves_later_changes_and_follows_a_renaming(api):
    for seed in range(3):
        api.upload(draw(seed=seed), f"{seed}.jpg", label="cat")
    done = patch(api, {"id": 1, "label": "dog"}, {"id": 2, "label": "dog"})
    patch(api, {"id": 1, "metadata": {"seen": True}}, {"id": 2, "add_labels": ["sofa"]})
    rename(api, "cat", "Felis")
    assert undo(api, done) == ["updated", "conflict"]
    assert labels(api) == [["Felis"], ["dog", "sofa"], ["Felis"]]


def test_a_label_that_was_undone_was_never_given(api):
    api.upload(tagged(1, xmp=xmp(subject=["cats"])))
    for _ in range(2):
        done = api.ok("POST", "/labels/keywords", json={"keywords": None})["items"]
        assert (labels(api), undo(api, done), labels(api)) == ([["cats"]], ["updated"], [[]])
