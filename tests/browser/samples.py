"""The collection that the tests which only look share. All its text would run if taken as HTML."""

import json

from tests.drawing import KINDS, draw

MARKUP = "<img src=x class=injected onerror=alert(1)>"
LABELS = {kind: f"{kind} {MARKUP} & 100% #?" for kind in KINDS}
PER_KIND = 25
LABELLED = 8
# Every view, with the image 1 where one is needed.
VIEWS = [
    "#/search",
    "#/search?image=1&marks=2,-30&crop=0.1,0.1,0.9,0.9",
    "#/library",
    "#/library?view=1",
    "#/library/add",
    "#/library/duplicates",
    "#/library/duplicates?edited=true",
    "#/library/left-out",
    "#/teach",
    "#/teach/grid",
    "#/teach/doubts",
    "#/model",
]


def name_of(kind, seed):
    return f"{kind} {MARKUP}/{seed} {MARKUP}.jpg"


def upload(server, per_kind, labelled=0):
    """Ids run from 1, kind by kind. Prices are the seeds."""
    drawn = [(kind, seed) for kind in KINDS for seed in range(per_kind)]
    files = [("files", (name_of(*each), draw(*each))) for each in drawn]
    fields = {
        "label": [LABELS[kind] if seed < labelled else "" for kind, seed in drawn],
        "metadata": [json.dumps({MARKUP: MARKUP, "price": seed}) for _, seed in drawn],
    }
    server.api.post("/images", files=files, data=fields).raise_for_status()


def add(server, labels):
    """One picture for each of `labels`, a dictionary by name. Gives their ids, by name."""
    files = [("files", (name, draw(KINDS[n % 3], name))) for n, name in enumerate(labels)]
    given = {"label": [label or "" for label in labels.values()]}
    receipts = server.api.post("/images", files=files, data=given).json()["items"]
    # An upload follows the renames of earlier tests, and a patch does not.
    items = [{"id": each["id"], "label": labels[each["name"]]} for each in receipts]
    server.api.patch("/images", json={"items": items}).raise_for_status()
    return {each["name"]: each["id"] for each in receipts}


def listed(server, **filters):
    return server.api.get("/images", params={"limit": 1000, **filters}).json()["items"]


def labels(server, field="label", **filters):
    return {image["name"]: image[field] for image in listed(server, **filters)}


def train(server):
    job = server.finished(server.api.post("/admin/retrain").json())
    assert job["status"] == "succeeded", job
    return job["result"]["model"]


def fill_and_train(server):
    """Also gives it a duplicate and a wrong label, so that no view is empty."""
    upload(server, PER_KIND, LABELLED)
    copy = {"files": (f"copy {MARKUP}.jpg", draw("boxes", PER_KIND - 1, quality=60))}
    server.api.post("/images", files=copy).raise_for_status()
    server.api.post(f"/admin/models/{train(server)}/activate").raise_for_status()
    server.api.patch(f"/images/{PER_KIND + 1}", json={"label": LABELS["dots"]}).raise_for_status()
    server.finished(server.api.post("/admin/duplicates").json())
