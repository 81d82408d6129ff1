"""What the pgvector index does beyond the contract that test_index.py holds it to."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import inspect, select
from sqlalchemy.exc import InternalError

from app.index.pgvector_hnsw import Graph, principal_axes
from app.index.pgvector_snapshots import TableSnapshot
from app.store.tables import graphs
from app.store.vectors import _BY_ID
from tests.drawing import draw

pytestmark = pytest.mark.one_backend("postgres")


@pytest.fixture
def indexed(start, monkeypatch):
    """Small, and yet searched through its graph."""
    monkeypatch.setattr("app.index.pgvector_snapshots.NARROW", 0)
    monkeypatch.setattr("app.index.pgvector_snapshots.WALK_COST", 0)
    monkeypatch.setattr("app.search.retrieval.FIRST_POOL", 12)
    api = start(exact_limit=1)
    api.fill(per_kind=8, labelled=6)
    api.collection.index.refresh()
    return api


def listed(api):
    with api.collection.database.read() as connection:
        return connection.execute(select(graphs.c.id, graphs.c.size).order_by(graphs.c.id)).all()


def tables(api):
    names = inspect(api.collection.database.engine).get_table_names()
    return sorted(name for name in names if name.startswith("graph_"))


def best(api, data):
    return api.search(data, k=1)["results"][0]["id"]


def test_few_changes_amend_the_graph_and_many_rebuild_it(indexed):
    added = [indexed.upload(draw("dots", seed))["id"] for seed in (40, 41)]
    indexed.ok("DELETE", "/images/1")
    indexed.collection.index.refresh()
    assert listed(indexed) == [(1, 25)]
    assert [best(indexed, draw("dots", seed)) for seed in (40, 41)] == added
    assert best(indexed, draw("dots", 0)) != 1
    for per_kind in (12, 18):
        ids = indexed.fill(per_kind)
        indexed.collection.index.refresh()
    assert listed(indexed) == [(3, 56)]
    assert tables(indexed) == ["graph_2", "graph_3"]
    assert best(indexed, draw("boxes", 17)) == ids["boxes/17.jpg"]


def test_models_share_the_graph_by_appearance(indexed):
    assert indexed.run_job("/admin/retrain", method="dem")["result"]["activated"]
    assert listed(indexed) == [(1, 24), (2, 24)]
    state = indexed.collection.database.state()
    for _ in range(2):
        indexed.collection.index.snapshots.keep_only(state, [state.space._replace(model_id=None)])
    assert tables(indexed) == ["graph_1"]
    assert best(indexed, draw("dots", 0)) == 1


def test_two_workers_write_one_graph(indexed, start):
    indexed.fill(per_kind=12)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda api: api.collection.index.refresh(), [indexed, start()]))
    assert [size for _, size in listed(indexed)] == [36]
    assert tables(indexed) == ["graph_1", "graph_2"]


def test_many_copies_of_one_picture_all_come_back(indexed):
    files = [("files", ("copy.jpg", draw("dots", 70)))] * 100
    indexed.ok("POST", "/images", files=files, data={"key": list(map(str, range(100)))})
    indexed.collection.index.refresh()
    names = [each["name"] for each in indexed.search(draw("dots", 70), k=124)["results"]]
    assert (names[:100], len(names)) == (["copy.jpg"] * 100, 124)


def test_a_collection_that_was_emptied_fills_again(indexed):
    for image in indexed.images().values():
        indexed.ok("DELETE", f"/images/{image['id']}")
    indexed.collection.index.refresh()
    assert indexed.search(draw())["results"] == []
    ids = indexed.fill(per_kind=5)
    indexed.collection.index.refresh()
    assert best(indexed, draw("dots", 3)) == ids["dots/3.jpg"]


def test_a_build_can_be_cancelled(api):
    def stop():
        raise KeyboardInterrupt

    vectors = np.random.default_rng(0).normal(size=(30_000, 96)).astype(np.float32)
    graph = Graph(1, principal_axes(vectors))
    with api.collection.database.read() as connection:
        graph.table.create(connection)
        graph.add(connection, np.arange(len(vectors)), vectors)
        with pytest.raises(KeyboardInterrupt):
            graph.link(connection, len(vectors), stop)
        with pytest.raises(InternalError, match="transaction is aborted"):
            connection.execute(select(graphs))


def test_a_dropped_table_is_built_again(indexed, cli):
    with indexed.collection.database.write() as (connection, _):
        connection.exec_driver_sql("DROP TABLE graph_1")
    assert best(indexed, draw("dots", 0)) == 1
    assert "Repaired: In the index" in cli("check", "--repair")
    assert listed(indexed) == [(2, 24)]


def test_points_are_read_by_key_for_a_model_that_the_statistics_lack(indexed):
    with indexed.collection.database.write() as (connection, state):
        run = connection.exec_driver_sql
        run("INSERT INTO posteriors SELECT 1, n, '' FROM generate_series(1, 4000) n")
        run("ANALYZE")
        run("INSERT INTO posteriors SELECT 2, picture_id, vector FROM posteriors")
        bound = {"features": state.features, "model": 2, "ids": list(range(1, 25))}
        plan = run(f"EXPLAIN {_BY_ID.compile(connection)}", bound).scalars().all()
    [lookup] = [line for line in plan if "model_id" in line]
    assert "Index Cond" in lookup and "picture_id" in lookup


def test_a_crowd_of_like_frames_hides_no_nearer_picture(api):
    random = np.random.default_rng(0)
    photos = random.normal(size=(600, 96))
    frames = 0.3 * photos[0] + 0.001 * random.normal(size=(1_500, 96))
    vectors = np.concatenate([photos, frames], dtype=np.float32)
    graph, ids = Graph(1, principal_axes(vectors)), np.arange(len(vectors))
    with api.collection.database.read() as connection:
        graph.table.create(connection)
        graph.add(connection, ids, vectors)
        graph.link(connection, len(vectors), lambda: None)
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # as in a larger table
        source = TableSnapshot(None, 0, len(ids), []).through(connection, graph)
        found = [source.shortlist(vectors[n], 48, 1)[0][0] for n in range(0, 600, 10)]
    assert found == list(range(0, 600, 10))
