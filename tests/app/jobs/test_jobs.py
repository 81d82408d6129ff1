"""The job queue: cancelling, leases and failures."""

import threading
import time

import pytest

from app.jobs import worker
from app.store import jobs
from tests.running import wait_until


@pytest.fixture
def database(api):
    return api.collection.database


@pytest.fixture
def job(api):
    """Gives the state of a job that was just queued."""
    job_id = api.ok("POST", "/admin/duplicates")["id"]
    return lambda: api.ok("GET", f"/jobs/{job_id}")


def test_the_same_job_waits_once_and_can_be_cancelled(api, job):
    assert api.ok("POST", "/admin/duplicates") == job()
    assert api.ok("POST", f"/admin/jobs/{job()['id']}/cancel")["status"] == "cancelled"
    api.work()
    assert job()["status"] == "cancelled"
    done = api.run_job("/admin/duplicates")
    assert "succeeded already" in api.refusal(409, "POST", f"/admin/jobs/{done['id']}/cancel")
    api.refusal(404, "POST", "/admin/jobs/99/cancel")


@pytest.mark.one_backend
def test_a_cancelled_training_activates_nothing(api, monkeypatch):
    api.fill()
    report = worker.Lease.report

    def cancel_late(lease, share, stage):
        if stage == "Activating":
            api.ok("POST", f"/admin/jobs/{lease.job.id}/cancel")
        report(lease, share, stage)

    monkeypatch.setattr(worker.Lease, "report", cancel_late)
    assert api.run_job("/admin/retrain", method="em")["status"] == "cancelled"
    assert api.ok("GET", "/status")["model"] is None


def test_a_lapsed_lease_is_taken_over_and_its_holder_shut_out(api, database, job):
    first = jobs.claim(database, 600)
    later = jobs.enqueue(database, "duplicates")
    assert jobs.claim(database, 600) is None
    assert jobs.renew(database, first, -1)
    assert jobs.claim(database, 600, busy={"duplicates"}) is None
    second = jobs.claim(database, 600)
    assert second.id == first.id
    assert not jobs.renew(database, first, 600)
    jobs.finish(database, first, "failed", error="too late")
    assert job()["status"] == "running"
    jobs.finish(database, second, "succeeded")
    assert jobs.claim(database, 600).id == later.id


def test_a_job_that_keeps_killing_its_worker_fails(api, database, job):
    for _ in range(jobs.MAX_ATTEMPTS):
        assert jobs.claim(database, -1)
    api.work()
    assert (job()["status"], "died" in job()["error"]) == ("failed", True)


def test_a_worker_that_is_stopped_hands_its_job_back_any_number_of_times(api, job):
    (stopped := threading.Event()).set()
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        assert worker.run_next(api.collection, stopped)
        assert job()["status"] == "queued"
    api.work()
    assert job()["status"] == "succeeded"


@pytest.mark.one_backend
def test_a_silent_job_keeps_its_lease_and_a_bug_fails_it(start, monkeypatch):
    api = start(job_lease_seconds=0.1)

    def handle(collection, job, progress):
        progress(0.5, "Half way")
        assert api.ok("GET", f"/jobs/{job.id}")["stage"] == "Half way"
        first_end = time.time() + 0.1
        with collection.database.read() as connection:
            lease = "SELECT leased_until FROM jobs"
            wait_until(lambda: connection.exec_driver_sql(lease).scalar() > first_end)
        raise KeyError("secret")

    monkeypatch.setattr(worker, "handle", handle)
    job = api.run_job("/admin/duplicates")
    assert (job["status"], job["error"]) == ("failed", "An internal error occurred: KeyError.")
