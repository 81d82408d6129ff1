"""Words, through the real model: turning it on, searching, and teaching by name."""

import io
import shutil
import threading
from random import Random

import pytest
from PIL import Image

from app.admin.demo import _crop
from app.jobs.worker import Upkeep, run_next
from app.labels.names import starting_guesses
from app.models.reextract import change_features
from app.store.jobs import cancel, enqueue, list_jobs
from app.store.prompts import read_prompts
from features.neural.embedder import find_model
from features.registry import identify
from features.semantic import descriptor

pytest.importorskip("onnxruntime", reason="needs the semantic extra")
data = pytest.importorskip("skimage.data", reason="needs the demo extra")
SUBJECTS = {"chelsea": "cat", "coffee": "cup of coffee", "rocket": "rocket"}


def views(subject, count):
    photo, random = Image.fromarray(getattr(data, subject)()), Random(0)
    return [_crop(photo, random).getvalue() for _ in range(count)]


def test_words_find_and_teach_what_pictures_show(start, monkeypatch):
    api, subject_of = start(features="semantic"), {}
    for subject in SUBJECTS:
        for picture in views(subject, 6):
            subject_of[api.upload(picture, "x.jpg")["id"]] = subject

    def found(**body):
        answer = api.ok("POST", "/search", json={"k": 4} | body)
        return {subject_of[each["id"]] for each in answer["results"]}, answer["awaiting_words"]

    # Pictures can be searched before any is described, and words cover those described so far.
    assert api.ok("GET", "/status")["features"] == identify("classic")
    assert (found(image=1), found(text="cat")) == (({"chelsea"}, 0), (set(), 18))
    assert "has to wait" in api.refusal(409, "POST", "/admin/names", json={"names": ["cat"]})
    monkeypatch.setattr("app.ingest.pipeline.BATCH_FILES", 6)
    seen, beside = [], []

    def look(*_):
        # Image 7 is among the second six to be described, and counts as an example before that.
        seen.append(found(text="cat"))
        if seen[-1][1] == 12:
            beside.append(scores(text="cat", image=7) != scores(text="cat", image=13))

    def scores(**body):
        return [each["score"] for each in api.ok("POST", "/search", json=body)["results"]]

    monkeypatch.setattr("app.jobs.worker.Lease.report", look)
    enqueue(api.collection.database, "features", features=identify("semantic"))
    run_next(api.collection, threading.Event())
    monkeypatch.setattr("app.jobs.worker.Lease.report", lambda *_: None)
    assert (({"chelsea"}, 12) in seen, set(beside)) == (True, {True})
    assert api.ok("GET", "/status")["features"] == identify("semantic")

    for text, subject in {
        "Katze": "chelsea",
        "une tasse de café": "coffee",
        "ракета": "rocket",
    }.items():
        assert found(text=text) == ({subject}, 0)
    assert found(text="cat", key=["none"])[0] == set()
    assert len(scores(text="".join(map(chr, range(0x4E00, 0x5000))), k=3)) == 3
    # One image that is called so comes first, and leaves the others' scores as they were.
    alone = scores(text="cat", min_score=0.4)
    api.ok("PATCH", "/images/18", json={"metadata": {"note": "no cat"}})
    assert (len(alone), scores(text="cat", min_score=0.4)[1:]) == (6, alone)
    api.ok("PATCH", "/images/18", json={"metadata": {"note": None}})
    assert (
        found(text="a photo", image=7, k=2)[0]
        == found(text="a photo", positive=[7], negative=[1], k=2)[0]
        == {"coffee"}
    )
    files = {"file": io.BytesIO(views("rocket", 7)[-1])}
    assert (
        subject_of[api.ok("POST", "/search", data={"text": "sky"}, files=files)["results"][0]["id"]]
        == "rocket"
    )
    api.ok("DELETE", "/images/1")
    assert 1 not in [
        each["id"] for each in api.ok("POST", "/search", json={"text": "cat"})["results"]
    ]

    job = api.run_job("/admin/names", names=list(SUBJECTS.values()))
    assert job["result"]["activated"], job
    images = api.ok("GET", "/images")["items"]
    assert [(each["guess"] or {}).get("label") for each in images] == [
        SUBJECTS[subject_of[e["id"]]] for e in images
    ]
    status = api.ok("GET", "/status")
    assert (status["labelled"], [each["count"] for each in status["classes"]]) == (0, [0, 0, 0])
    assert api.ok("GET", f"/models/{status['model']}")["labelled"] == 0
    api.ok("POST", "/labels/rename", json={"old": "cat", "new": "Chelsea"})
    assert (found(text="chelsea")[0], api.ok("GET", "/labels/names")["items"][0]) == (
        {"chelsea"},
        "Chelsea",
    )
    assert api.run_job("/admin/names", remove=["rocket"])["status"] == "succeeded"
    assert [each["name"] for each in api.ok("GET", "/labels")["items"]] == [
        "Chelsea",
        "cup of coffee",
    ]

    # The page sends every name again, of which the renamed one says nothing of cats.
    api.run_job("/admin/names", names=["Chelsea", "cup of coffee", "Cup of Coffee", "chelsea"])
    with api.collection.database.read() as connection:
        assert [text for _, text in read_prompts(connection)] == ["cat", "cup of coffee"]
    many = [f"name {number}" for number in range(499)]
    assert "At most 500" in api.refusal(422, "POST", "/admin/names", json={"names": many})
    # "None of these" does not speak of a name that is given later.
    api.ok("PATCH", "/images/13", json={"no_class": True})
    api.ok("PATCH", "/images/2", json={"not_labels": ["Chelsea"]})
    api.run_job("/admin/names", names=["spacecraft"])
    guessed = dict(starting_guesses(api.collection))
    assert (guessed[13], 2 in guessed) == (guessed[14], False)
    last = {"remove": ["Chelsea", "cup of coffee", "spacecraft"]}
    assert api.post("/admin/names", json=last).status_code == 204
    assert api.ok("GET", "/status")["model"] is None
    assert "Too few pictures fit" in api.run_job("/admin/names", names=["penguin"])["error"]
    api.ok("PATCH", "/images/3", json={"labels": ["pet"]})
    assert "Too few pictures fit" in api.run_job("/admin/names", names=["penguin"])["error"]


@pytest.mark.one_backend
def test_an_archive_in_which_every_picture_has_a_label_can_be_taught_by_name(start):
    api = start(features="semantic")
    for number, picture in enumerate(views("chelsea", 4) + views("rocket", 4)):
        api.upload(picture, "x.jpg", label=f"box {number % 2}")
    change_features(api.collection, identify("semantic"))
    model = api.run_job("/admin/names", names=["cat"])["result"]["model"]
    assert {each["id"] for each in api.ok("GET", "/images?guess=cat")["items"]} == {1, 2, 3, 4}
    *boxes, cat = api.ok("GET", f"/models/{model}")["per_class"]
    assert [each["labels"] for each in boxes] == [4, 4]
    assert (cat["labels"], cat["guessed"], cat["precision"]) == (0, 4, None)


@pytest.mark.one_backend
def test_named_classes_survive_a_move_of_the_weights(start, tmp_path):
    weights = find_model(identify("semantic").partition(":")[2], descriptor.FILES)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        for file in descriptor.FILES:
            (tmp_path / name / file).symlink_to(weights / file)
    api = start(features="semantic", neural_model=tmp_path / "first")
    for picture in views("chelsea", 3) + views("rocket", 3):
        api.upload(picture, "x.jpg")
    change_features(api.collection, api.ok("GET", "/status")["wanted_features"])
    assert api.run_job("/admin/names", names=["cat", "rocket"])["result"]["activated"]
    shutil.rmtree(tmp_path / "first")
    descriptor._tower.cache_clear()  # as a restart does
    api = start(features="semantic", neural_model=tmp_path / "second", public_search=True)
    for headers, told in ((None, True), ({"Authorization": ""}, False)):
        answer = api.ok("POST", "/search", json={"text": "cat"}, headers=headers)
        assert [each["id"] <= 3 for each in answer["results"]] == [True] * 3
        assert (str(tmp_path) in answer["warning"]) == told
    assert change_features(api.collection, api.ok("GET", "/status")["wanted_features"]).model
    assert [each["count"] for each in api.ok("GET", "/guesses")["items"]] == [3, 3]


@pytest.mark.one_backend
def test_describing_gives_way_to_a_scan_and_follows_it_at_once(start, tmp_path):
    api = start(features="semantic", neural_model=tmp_path)  # where there is no model
    api.fill()
    database, upkeep = api.collection.database, Upkeep(api.collection, threading.Event())

    def asked_again():
        upkeep.add_meanings()
        return [job.status for job in list_jobs(database, "features")]

    assert asked_again() == ["queued"]
    scan = enqueue(database, "scan", path=str(tmp_path))
    run_next(api.collection, threading.Event())
    assert asked_again() == ["succeeded"]
    cancel(database, scan.id)
    assert asked_again() == ["queued", "succeeded"]
    api.work()
    assert asked_again() == ["failed", "succeeded"]


@pytest.mark.one_backend
def test_a_model_that_cannot_be_had_takes_no_search_away(start, tmp_path):
    api = start(features="semantic", neural_model=tmp_path)
    api.fill()
    job = enqueue(
        api.collection.database, "features", features=api.ok("GET", "/status")["wanted_features"]
    )
    api.work()
    assert "config.json" in api.ok("GET", f"/jobs/{job.id}")["error"]
    assert api.get("http://testserver/readyz").is_success
    assert len(api.ok("POST", "/search", json={"text": "boxes"})["results"]) == 6
    assert api.ok("GET", "/images/1/similar")["results"]
