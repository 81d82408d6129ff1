"""Two API replicas and two workers, which share nothing but PostgreSQL and S3.

One test takes them through every mishap, since starting them costs more than all the checks.
"""

import http.client
import signal
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.drawing import KINDS, draw
from tests.running import COMMAND, TOKEN, Server, process_environment, wait_until
from tests.servers import Postgres, process


@pytest.fixture
def cluster(servers, tmp_path):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(servers["SERVERS_BIN"]))
        shared = {f"LOOKALIKE_{k}": v for k, v in servers.items() if k.startswith("S3_")} | {
            "LOOKALIKE_S3_URL": f"{servers['S3_URL']}/{uuid.uuid4().hex}",
            "LOOKALIKE_DATABASE_URL": postgres.url,
            "LOOKALIKE_ADMIN_TOKEN": TOKEN,
            "LOOKALIKE_JOB_LEASE_SECONDS": "5",
            "LOOKALIKE_EXACT_LIMIT": "10",
        }
        log = stack.enter_context((tmp_path / "log").open("a+"))
        output = {"stdout": log, "stderr": log}

        def own():
            return shared | {"LOOKALIKE_DATA_DIR": str(tmp_path / uuid.uuid4().hex)}

        # They all find an empty database, and race to create the schema.
        workers = [
            stack.enter_context(
                process(COMMAND, "worker", env=process_environment(own()), **output)
            )
            for _ in range(2)
        ]
        replicas = [Server(own(), "--no-worker", "--workers", count) for count in (1, 2)]
        for replica in replicas:
            replica.options |= output
            stack.enter_context(replica)
        yield SimpleNamespace(postgres=postgres, workers=workers, replicas=replicas)
        log.seek(0)
        print(logged := log.read())
        assert "succeeded" in logged
        assert not [s for s in (postgres.password, servers["S3_SECRET_KEY"], TOKEN) if s in logged]


def test_replicas_and_workers(cluster):
    writes_show_in_the_other_replica(*cluster.replicas)
    a_retrain_switches_both_at_once(*cluster.replicas)
    metrics_add_up_over_processes(cluster.replicas[1])
    all_recover_from_a_database_restart(cluster)
    a_killed_workers_job_is_finished_by_the_other(cluster)
    a_stopping_server_finishes_its_requests(cluster.replicas[0])


def search(replica, data, **parameters):
    return replica.api.post("/search", files={"file": ("q.jpg", data)}, params=parameters)


def best(replica, data, **parameters):
    return [each["id"] for each in search(replica, data, k=1, **parameters).json()["results"]]


def retrain(replica):
    return replica.api.post("/admin/retrain", json={"method": "dem"}).json()


@contextmanager
def stalled_job(cluster):
    """A retrain that a worker has taken, and cannot finish before the block ends."""
    connection = psycopg.connect(cluster.postgres.url)
    connection.execute("SET lock_timeout = '2min'; LOCK TABLE descriptors")
    api, job = cluster.replicas[0].api, retrain(cluster.replicas[0])
    wait_until(lambda: api.get(f"/jobs/{job['id']}").json()["stage"])
    yield job
    connection.close()


def writes_show_in_the_other_replica(one, other):
    for seed in range(8):
        for kind in KINDS:
            one, other, data = other, one, draw(kind, seed)
            added = one.api.post("/images", files={"files": ("a.jpg", data)}).json()["items"][0]
            assert best(other, data) == [added["id"]]
            assert other.api.get(f"/images/{added['id']}/file").content == data
            one.api.patch(f"/images/{added['id']}", json={"label": kind})
            assert best(other, data, label=kind) == [added["id"]]
    one.api.delete(f"/images/{added['id']}")
    assert best(other, data) != [added["id"]]


def a_retrain_switches_both_at_once(one, other):
    job, seen = retrain(one), []

    def both_switched():
        seen.extend(search(replica, draw()).json()["model"] for replica in (one, other))
        return all(seen[-2:])

    wait_until(both_switched)
    model = other.finished(job)["result"]["model"]
    assert seen[0] is None
    assert set(seen[seen.index(model) :]) == {model}


def metrics_add_up_over_processes(replica):
    def ask(path):  # on a new connection, which either process may accept
        return httpx.get(f"{replica.url}{path}", headers=replica.api.headers, timeout=60)

    def counted():
        families = text_string_to_metric_families(ask("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        wanted = {"method": "GET", "route": "similar", "status": "200"}
        return [s.value for s in samples if s.name.endswith("_count") and s.labels == wanted]

    for _ in range(12):
        ask("/api/v1/images/1/similar")
    wait_until(lambda: counted() == [12], 20)
    assert [counted() for _ in range(6)] == [[12]] * 6


def all_recover_from_a_database_restart(cluster):
    with stalled_job(cluster) as job:
        cluster.postgres.stop("immediate")
    for replica in cluster.replicas:
        assert search(replica, draw()).status_code == 503
        assert replica.api.get(f"{replica.url}/readyz").status_code == 503
        assert replica.api.get(f"{replica.url}/healthz").status_code == 200
        assert "lookalike_database_up 0" in replica.api.get(f"{replica.url}/metrics").text
    cluster.postgres.start()
    assert [best(replica, draw()) for replica in cluster.replicas] == [[1], [1]]
    assert cluster.replicas[1].finished(job)["status"] == "succeeded"


def a_killed_workers_job_is_finished_by_the_other(cluster):
    victim, survivor = cluster.workers
    # Under the write lock, so that the survivor is not frozen while it holds that.
    with psycopg.connect(cluster.postgres.url) as connection:
        connection.execute("SELECT FROM collection FOR UPDATE")
        survivor.send_signal(signal.SIGSTOP)
    with stalled_job(cluster) as job:
        victim.kill()
        victim.wait()
    survivor.send_signal(signal.SIGCONT)
    assert cluster.replicas[1].finished(job)["status"] == "succeeded"
    survivor.terminate()
    assert survivor.wait(60) == 0


def a_stopping_server_finishes_its_requests(replica):
    request = replica.api.build_request("POST", "/images", files={"files": draw("dots", 99)})
    body, connection = request.read(), http.client.HTTPConnection("127.0.0.1", replica.port)
    connection.request("POST", request.url.path, body[:100], request.headers)
    replica.api.get("/status")  # by its answer, the server has seen the request above
    replica.process.terminate()
    wait_until(lambda: not replica.answers())
    connection.send(body[100:])
    assert b'"created"' in connection.getresponse().read()
    assert replica.process.wait(60) == 0
