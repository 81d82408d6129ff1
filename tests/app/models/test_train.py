import pytest

from app.models.train import retrain
from tests.drawing import draw


def test_too_few_labels_are_explained(api):
    api.fill(per_kind=2, labelled=1)
    assert "at least 2 images" in api.refusal(409, "POST", "/admin/retrain")


def test_retraining_gives_a_model_that_searches_use(api):
    api.fill(per_kind=12, labelled=6)
    untrained = api.search(draw("boxes", 50))
    job = api.run_job("/admin/retrain")
    assert (job["status"], job["progress"], job["result"]["activated"]) == ("succeeded", 1, True)
    answer = api.search(draw("boxes", 50), k=8)
    assert (answer["model"], answer["prediction"]["label"]) == (job["result"]["model"], "boxes")
    assert all(each["name"].startswith("boxes") for each in answer["results"])
    plain = api.search(draw("boxes", 50), mode="appearance")
    assert [r["score"] for r in plain["results"]] == [r["score"] for r in untrained["results"]]

    [model] = api.ok("GET", "/models")["items"]
    assert (model["active"], model["labelled"]) == (True, 18)
    assert model["formulas"]
    assert 0 < model["scores"]["no_learning"]["map"] <= 1
    assert len(api.ok("GET", f"/models/{model['id']}")["confusion"]) == 3
    assert len(api.ok("GET", f"/models/{model['id']}/map")["items"]) == 36

    new = api.upload(draw("stripes", 60), "new.jpg")["id"]
    assert api.search(draw("stripes", 60))["results"][0]["id"] == new
    guessed = api.images(guess="stripes")["new.jpg"]
    assert (guessed["label"], guessed["guess"]["label"]) == (None, "stripes")


@pytest.mark.parametrize("method", ["cfs-em-2005", "cgp", "em", "dem", "kdem"])
def test_every_method_is_served(api, method):
    ids = api.fill()
    model = api.run_job("/admin/retrain", method=method)["result"]["model"]
    assert api.ok("POST", f"/admin/models/{model}/activate")["method"] == method
    answer = api.search(draw("dots", 5))
    assert (answer["model"], answer["results"][0]["id"]) == (model, ids["dots/5.jpg"])


def test_rolling_back_restores_the_answers_and_covers_later_images(api):
    api.fill()
    first = api.run_job("/admin/retrain", method="dem")["result"]["model"]
    before = api.search(draw("dots", 30))
    for seed in range(3):
        later = api.run_job("/admin/retrain", method="kdem", seed=seed)["result"]["model"]
        api.ok("POST", f"/admin/models/{later}/activate")
    new = api.upload(draw("boxes", 31))["id"]
    api.ok("POST", f"/admin/models/{first}/activate")
    assert api.search(draw("boxes", 31))["results"][0]["id"] == new
    api.ok("DELETE", f"/images/{new}")
    assert api.search(draw("dots", 30)) == before
    api.ok("POST", "/admin/models/deactivate")
    assert api.search(draw())["model"] is None
    api.refusal(404, "POST", "/admin/models/99/activate")


def test_images_added_during_training_are_not_left_out(api):
    api.fill()
    added = {}

    def add_at_each_stage(share, stage):
        if stage not in added:
            data = draw(seed=100 + len(added))
            added[stage] = data, api.upload(data)["id"]

    model = retrain(api.collection, progress=add_at_each_stage).model
    assert "Activating" in added
    for data, image_id in added.values():
        answer = api.search(data)
        assert (answer["model"], answer["results"][0]["id"]) == (model, image_id)


def test_suggestions_are_unlabelled_and_a_wrong_label_is_suspected(api):
    ids = api.fill(per_kind=10, labelled=8)
    skipped = ids["dots/9.jpg"]
    suggested = api.ok("GET", "/labels/suggestions", params={"skip": skipped})["items"]
    assert {each["id"] for each in suggested} == {
        each["id"] for each in api.images(labelled=False).values()
    } - {skipped}
    api.ok("PATCH", f"/images/{ids['stripes/0.jpg']}", json={"label": "dots"})
    first = api.ok("GET", "/labels/suspects")["items"][0]
    assert (first["name"], first["likely"]["label"]) == ("stripes/0.jpg", "stripes")


def test_labelling_help_works_from_nothing(api):
    for path in ("/labels/suggestions", "/labels/suspects"):
        assert api.ok("GET", path)["items"] == []
    api.fill(labelled=0)
    assert len(api.ok("GET", "/labels/suggestions?limit=3")["items"]) == 3


@pytest.mark.one_backend
def test_suggestions_offer_the_taught_classes_though_most_images_fit_none(api, shared_data):
    for kind in ("horses", "buses", "dinosaurs", "flowers", "food", "mountains"):
        paths = sorted((shared_data / "corel1k" / kind).iterdir())[:30]
        labels = [kind if n < 10 and kind in ("horses", "buses") else "" for n in range(30)]
        files = [("files", (kind, path.read_bytes())) for path in paths]
        api.ok("POST", "/images", files=files, data={"label": labels})
    retrain(api.collection)
    page = api.ok("GET", "/labels/suggestions?limit=12")["items"]
    assert len({each["id"] for each in page}) == 12
    assert 4 <= sum(each["name"] in ("horses", "buses") for each in page) <= 8


@pytest.mark.one_backend
def test_one_class_and_denials_train_and_are_reported(api, cli):
    ids = api.fill(per_kind=12, labelled=0)
    items = [{"id": ids[f"dots/{n}.jpg"], "label": "dots"} for n in range(6)]
    items += [{"id": ids["boxes/0.jpg"], "no_class": True}]
    api.ok("PATCH", "/images", json={"items": items})
    asked = api.ok("GET", "/labels/suggestions?limit=3&seek=dots")["items"]
    assert all(each["name"].startswith("dots") for each in asked)
    assert "No image has" in api.refusal(404, "GET", "/labels/suggestions?seek=cats")
    assert "precision" in cli("train")
    [model] = api.ok("GET", "/models")["items"]
    assert [(each["label"], each["labels"]) for each in model["per_class"]] == [("dots", 6)]
    assert model["formulas"][0].startswith("dots: ")
    assert {name.split("/")[0] for name in api.images(guess="dots")} == {"dots"}
    assert api.run_job("/admin/retrain")["result"]["verdict"] == "no clear difference"
