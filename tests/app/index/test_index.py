"""Searches through a snapshot, checked against exact ones on the same collection."""

import os
import shutil
from itertools import islice

import numpy as np
import pytest
from sqlalchemy import bindparam, insert, select, update

from app.search.retrieval import ranked
from app.store.filters import Filter
from app.store.images import insert_images
from app.store.labels import set_labels
from app.store.metadata import index_metadata
from app.store.tables import descriptors, pictures
from app.store.text import name_columns
from app.store.vectors import pack, read_points, unpack
from features.image.decode import decode
from features.registry import load
from learning.retrieval.ranking import score
from tests.drawing import KINDS, draw

SIZE = 3_000


def ids_of(answer):
    return [result["id"] for result in answer["results"]]


@pytest.fixture
def large(start):
    """Mixtures of drawn pictures' descriptors, not yet in a snapshot."""
    api = start(features="paper", exact_limit=200)
    features = api.collection.database.state().features
    drawn = load(features).describe([decode(draw(kind, n)) for kind in KINDS for n in range(20)])
    random = np.random.default_rng(0)
    kinds = np.arange(SIZE) % 3
    parents = drawn[20 * kinds[:, None] + random.integers(20, size=(SIZE, 3))]
    vectors = np.einsum("ij,ijk->ik", random.dirichlet([1, 1, 1], SIZE), parents)
    shape = {"media_type": "image/jpeg", "size": 1, "width": 1, "height": 1, "fingerprint": 0}
    with api.collection.database.write() as (connection, state):
        rows = [{"digest": f"{n:064x}", **shape} for n in range(SIZE)]
        picture_ids = sorted(connection.scalars(insert(pictures).returning(pictures.c.id), rows))
        rows = zip(picture_ids, pack(vectors), strict=True)
        connection.execute(
            insert(descriptors),
            [{"picture_id": i, "features": features, "vector": v} for i, v in rows],
        )
        rows = [
            name_columns(f"{KINDS[n % 3]}/{n}.jpg")
            | {"picture_id": picture_id, "uploaded": True, "metadata": {"n": n}}
            for n, picture_id in enumerate(picture_ids)
        ]
        ids = insert_images(connection, state, rows)
        set_labels(connection, state, {ids[n]: [KINDS[n % 3]] for n in range(30)})
        index_metadata(connection, {i: row["metadata"] for i, row in zip(ids, rows, strict=True)})
    return api


def snapshot_size(api):
    return api.collection.index.backlog(api.collection.database.state().space)[1]


@pytest.mark.parametrize("trained", [False, True])
def test_a_snapshot_agrees_with_exact_search(large, start, trained):
    exact = start(exact_limit=SIZE)
    if trained:
        assert exact.run_job("/admin/retrain", method="dem")["result"]["activated"]
    options = [{}, {"mode": "appearance"}, {"where": "n>=500"}, {"folder": "boxes"}]
    searches = [(draw(kind, 40), option) for kind in KINDS for option in options]
    expected = [ids_of(exact.search(data, **option)) for data, option in searches]
    assert snapshot_size(large) == 0
    large.collection.index.refresh()
    assert snapshot_size(large) == SIZE
    found = [ids_of(large.search(data, **option)) for data, option in searches]
    assert np.mean([len({*a} & {*b}) / 20 for a, b in zip(found, expected, strict=True)]) >= 0.98


def test_neighbours_by_appearance_join_those_of_the_model(large, monkeypatch):
    monkeypatch.setattr("app.search.retrieval.LOOK_POOL", 400)  # more than the model's pool
    assert large.run_job("/admin/retrain", method="dem")["result"]["activated"]
    assert snapshot_size(large) == SIZE
    assert len(ids_of(large.search(draw(), match=False))) == 20


def test_a_filter_that_leaves_out_the_query_s_class_keeps_the_recall(large, monkeypatch):
    assert large.run_job("/admin/retrain", method="dem")["result"]["activated"]
    searches = [
        (draw(kind, n), [k for k in KINDS if k != kind]) for kind in KINDS for n in (40, 41)
    ]
    answers = []
    for narrow in (SIZE, 0):
        for back_end in ("folder", "pgvector"):
            monkeypatch.setattr(f"app.index.{back_end}_snapshots.NARROW", narrow)
        monkeypatch.setattr("app.index.depth.POOL", 12)  # or a second shortlist would hold all
        answers.append([ids_of(large.search(d, folder=f, match=False)) for d, f in searches])
    assert np.mean([len({*a} & {*b}) / 20 for a, b in zip(*answers, strict=True)]) >= 0.98


def test_filters_fill_the_answer_and_pages_join(large):
    large.collection.index.refresh()
    assert len(ids_of(large.search(draw(), where="n<3"))) == 3
    assert len(ids_of(large.search(draw(), folder="boxes", k=1000))) == 1000
    assert len(ids_of(large.search(draw(), where="n>=1000", k=1000))) == 1000
    whole = large.search(draw(), k=1000)["results"]
    assert len({each["id"] for each in whole}) == 1000
    scores = [each["score"] for each in whole]
    assert scores == sorted(scores, reverse=True)
    pages = [large.search(draw(), k=70, offset=n)["results"] for n in range(0, 490, 70)]
    assert [each for page in pages for each in page] == whole[:490]
    assert len(ids_of(large.search(draw(), k=1000, offset=SIZE - 10))) == 10


def test_a_wide_filter_finds_the_same_before_and_after_it_is_read_in_full(large, monkeypatch):
    large.collection.index.refresh()
    searches = [(draw(kind, 40), w) for kind in KINDS for w in ("n>=100", "n>600")]
    expected = [ids_of(large.search(data, where=[where, "n"])) for data, where in searches]
    monkeypatch.setattr("app.index.folder_snapshots.SIEVED_SIZE", 0)
    for most in (10**9, 0):
        monkeypatch.setattr("app.index.filter_cache.MAX_LOOKED_UP", most)
        assert [ids_of(large.search(data, where=where)) for data, where in searches] == expected
    # Wide, but far from the query.
    monkeypatch.setattr("app.index.folder_snapshots.NARROW", 0)
    found = large.search(draw("dots"), folder="boxes")["results"]
    assert [each["name"].split("/")[0] for each in found] == ["boxes"] * 20


def test_writes_show_at_once_without_a_new_snapshot(large):
    keyed = large.upload(draw("stripes", 70), key="k")["id"]
    large.collection.index.refresh()
    first, second = ids_of(large.search(draw("dots", 71), k=2))
    assert not ids_of(large.search(draw(), label="new"))
    large.ok("DELETE", f"/images/{first}")
    large.ok("PATCH", f"/images/{second}", json={"label": "new"})
    assert ids_of(large.search(draw("dots", 71)))[0] == second
    added = large.upload(draw("dots", 71), label="new")["id"]
    assert ids_of(large.search(draw("dots", 71), label="new")) == [added, second]
    large.upload(draw("boxes", 72), key="k")
    assert ids_of(large.search(draw("boxes", 72)))[0] == keyed
    assert keyed not in ids_of(large.search(draw("stripes", 70)))
    large.collection.index.refresh()
    assert large.collection.index.backlog(large.collection.database.state().space) == (3, SIZE + 1)


def test_feedback_through_a_snapshot(large):
    large.collection.index.refresh()
    marks = {"positive": [3, 6, 9], "negative": [1, 2]}
    answer = large.ok("POST", "/search", data=marks)
    assert [each["name"].split("/")[0] for each in answer["results"]] == ["boxes"] * 20


def test_deleting_the_index_loses_nothing(large, start):
    large.collection.index.refresh()
    before = large.search(draw(), k=5)
    shutil.rmtree(large.collection.settings.data_dir / "index", ignore_errors=True)
    assert (
        ids_of(large.search(draw(), k=5)) == ids_of(start().search(draw(), k=5)) == ids_of(before)
    )


def test_near_identical_frames_find_themselves(large):
    with large.collection.database.write() as (connection, _):
        rows = connection.execute(select(descriptors.c.id, descriptors.c.vector)).all()[:1_200]
        frames = unpack([rows[0].vector])
        frames = frames + np.random.default_rng(0).normal(0, 2e-4, (len(rows), frames.shape[1]))
        changes = [{"row": row.id, "vector": v} for row, v in zip(rows, pack(frames), strict=True)]
        connection.execute(update(descriptors).where(descriptors.c.id == bindparam("row")), changes)
    large.collection.index.refresh()
    with large.collection.database.read() as connection:
        view = large.collection.index.view(connection)
        stored = read_points(connection, view.space, range(1, SIZE + 1)).points
        recalls = []
        for n in range(0, 1_200, 30):
            hits = ranked(connection, view, None, stored.row(n), stored.take(slice(0)), Filter())
            best = np.argsort(-score(None, stored.row(n), stored), kind="stable")[:20] + 1
            found = [hit.id for hit in islice(hits, 20)]
            assert found[0] == n + 1
            recalls.append(np.isin(best, found).mean())
    assert np.mean(recalls) >= 0.98


@pytest.mark.one_backend
def test_any_damaged_file_is_noticed_and_rebuilt(large):
    index, folder = large.collection.index, large.collection.settings.data_dir / "index"
    index.refresh()
    before = ids_of(large.search(draw(), k=5))
    damages = {
        "descriptors": lambda path: os.truncate(path, 100),
        "ids": lambda path: path.unlink(),
        "appearance": lambda path: path.write_bytes(bytes(path.stat().st_size)),
        "manifest.json": lambda path: os.truncate(path, 30),
    }
    for name, damage in damages.items():
        damage(next(folder.glob(f"*/*/{name}")))
        assert (snapshot_size(large), ids_of(large.search(draw(), k=5))) == (0, before)
        index.refresh()
        assert snapshot_size(large) == SIZE
    (other := folder / "other-index").mkdir()
    index.snapshots.keep_only(large.collection.database.state(), [])
    assert other.exists() and snapshot_size(large) == 0
