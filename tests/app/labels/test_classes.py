"""Renaming and merging classes shows everywhere at once, in every process and model version."""

import pytest

from tests.drawing import draw


@pytest.fixture
def trained(start):
    """Two processes, the ids by name, and two model versions of which the later is active."""
    api, other = start(), start()
    ids = api.fill(per_kind=12, labelled=6)
    versions = [api.run_job("/admin/retrain", seed=seed)["result"]["model"] for seed in (0, 1)]
    api.ok("POST", f"/admin/models/{versions[1]}/activate")
    return api, other, ids, versions


def counts(api, path):
    return {each["name"]: each["count"] for each in api.ok("GET", path)["items"]}


def everything_shown(api, version):
    paths = ["/status", "/labels", "/guesses", "/models", f"/models/{version}", "/export"]
    paths += ["/labels/suggestions", "/labels/suspects", f"/models/{version}/map", "/images"]
    shown = "".join(api.get(path).raise_for_status().text for path in paths)
    shown += str(api.search(draw("boxes", 0)))
    return shown.replace("boxes/", "")  # the files' names


def test_a_rename_shows_everywhere_also_after_a_rollback(trained):
    api, other, ids, versions = trained
    guessed = {}
    for version in versions:
        api.ok("POST", f"/admin/models/{version}/activate")
        guessed[version] = set(other.images(guess="boxes"))
    assert "boxes" in everything_shown(other, versions[1])
    assert not other.images(guess="crates")
    assert api.ok("POST", "/labels/rename", json={"old": "boxes", "new": "crates"})["changed"] == 6
    for version in reversed(versions):
        api.ok("POST", f"/admin/models/{version}/activate")
        assert "boxes" not in everything_shown(other, version)
        assert set(other.images(guess="crates")) == guessed[version]
        assert (len(other.images(label="crates")), other.images(label="boxes")) == (6, {})
        assert other.search(draw("boxes", 0))["prediction"]["label"] == "crates"
    scores = api.run_job("/admin/retrain")["result"]["scores"]
    assert scores["active"]["accuracy"] > 0.9
    # The old name is free again, for a class that no model knows.
    api.ok("PATCH", f"/images/{ids['dots/9.jpg']}", json={"label": "boxes"})
    assert (list(other.images(label="boxes")), other.images(guess="boxes")) == (["dots/9.jpg"], {})


def test_merged_classes_are_one_class(trained):
    api, other, _, versions = trained
    api.ok("POST", "/labels/rename", json={"old": "boxes", "new": "dots"})
    api.ok("POST", "/labels/rename", json={"old": "dots", "new": "shapes"})
    for version in reversed(versions):
        api.ok("POST", f"/admin/models/{version}/activate")
        assert "boxes" not in everything_shown(other, version)
        assert counts(other, "/labels") == {"shapes": 12, "stripes": 6}
        assert {name.partition("/")[0] for name in other.images(guess="shapes")} == {
            "boxes",
            "dots",
        }
        detail = other.ok("GET", f"/models/{version}")
        assert detail["classes"] == ["shapes", "stripes"]
        assert [sum(row) for row in detail["confusion"]] == [12, 6]
        results = other.search(draw("boxes", 0), k=20)["results"]
        assert {each["guess"]["label"] for each in results if each["guess"]} == {"shapes"}
    new = api.upload(draw("boxes", 60))["id"]
    assert other.ok("GET", f"/images/{new}")["guess"]["label"] == "shapes"
    api.ok("POST", "/labels/rename", json={"old": "shapes", "new": "stripes"})
    assert list(counts(other, "/guesses")) == ["stripes"]
    assert other.search(draw("boxes", 0))["prediction"]["label"] == "stripes"


def test_renaming_twice_or_to_the_same_name(api):
    api.fill()
    assert api.ok("POST", "/labels/rename", json={"old": "dots", "new": "dots"})["changed"] == 4
    api.ok("POST", "/labels/rename", json={"old": "dots", "new": "spots"})
    api.refusal(404, "POST", "/labels/rename", json={"old": "dots", "new": "spots"})
    assert counts(api, "/labels") == {"boxes": 4, "spots": 4, "stripes": 4}
