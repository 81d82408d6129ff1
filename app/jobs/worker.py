"""The worker: runs jobs, re-scans on a timer, and keeps the index's backlog short."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from app.admin.status import pending_upgrade, wanted_features
from app.collection import Collection
from app.failures import explain
from app.ingest.scan.roots import list_roots
from app.jobs.handlers import handle
from app.store import jobs
from app.store.database import is_disconnect
from app.store.keypoints import count_awaiting
from app.store.listings import count_images
from app.store.models import usable_space
from app.store.pictures import sweep_blobs
from app.store.said import any_unread
from app.store.text import UNSTORABLE

log = logging.getLogger(__name__)

LANES = 2  # so that a long scan does not hold up a retrain
POLL_SECONDS = 0.2
UPKEEP_SECONDS = 3
SWEEP_SECONDS = 5
REPORT_SECONDS = 0.3
UPGRADE_SECONDS = 3_600  # between tries, while an unplugged drive holds an upgrade up


class Interrupted(Exception):
    """The job was cancelled or taken over, or the worker is stopping."""


def work(collection: Collection, stop: threading.Event) -> None:
    """Work until `stop` is set. A job under way then goes back to the queue."""
    upkeep = Upkeep(collection, stop)
    steps: list[tuple[Callable[[], object], float]]
    steps = [(partial(run_next, collection, stop, set()), POLL_SECONDS)] * LANES
    steps += [(upkeep.rescan, 1), (upkeep.upgrade, 1), (upkeep.refresh_index, UPKEEP_SECONDS)]
    steps += [(upkeep.add_meanings, UPKEEP_SECONDS)]
    steps += [(lambda: sweep_blobs(collection.database, collection.blobs), SWEEP_SECONDS)]
    threads = [threading.Thread(target=_repeat, args=(*step, stop), daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def run_next(
    collection: Collection, stop: threading.Event, running: set[jobs.Kind] | None = None
) -> bool:
    """Run one job, if there is one.

    A worker's lanes share `running`, so that none takes over the other's job when a long write
    or a sleeping laptop has let its lease lapse.
    """
    database, running = collection.database, set() if running is None else running
    if (job := jobs.claim(database, collection.settings.job_lease_seconds, running)) is None:
        return False
    running.add(job.kind)
    lease = Lease(collection, job, stop)
    heartbeat = (lease.renew, collection.settings.job_lease_seconds / 4, lease.ended)
    threading.Thread(target=_repeat, args=heartbeat, daemon=True).start()
    try:
        result = handle(collection, job, lease.report)
        jobs.finish(database, job, "succeeded", result=result, progress=1, stage="")
        log.info("Job %d (%s) succeeded", job.id, job.kind)
    except Interrupted:
        jobs.release(database, job)
    except Exception as error:
        if is_disconnect(error):
            raise  # the database is restarting: the lease lapses, and the job is claimed again
        message = _logged(f"Job {job.id} ({job.kind}) failed", error)
        jobs.finish(database, job, "failed", error=message)
    finally:
        lease.ended.set()
        running.discard(job.kind)
    return True


@dataclass
class Lease:
    collection: Collection
    job: jobs.Claim
    stop: threading.Event
    ended: threading.Event = field(default_factory=threading.Event)
    stage: str = ""
    reported_at: float = 0

    def renew(self, **progress: object) -> None:
        seconds = self.collection.settings.job_lease_seconds
        if not jobs.renew(self.collection.database, self.job, seconds, **progress):
            self.ended.set()

    def report(self, share: float, stage: str) -> None:
        if stage != self.stage or time.monotonic() > self.reported_at + REPORT_SECONDS:
            self.renew(progress=round(float(share), 4), stage=stage)
            self.stage, self.reported_at = stage, time.monotonic()
        if self.ended.is_set() or self.stop.is_set():
            raise Interrupted


@dataclass
class Upkeep:
    collection: Collection
    stop: threading.Event
    scanned_at: float = -math.inf  # so that a server that is restarted daily scans too
    upgraded_at: float = -math.inf
    described_at: float = -math.inf
    backlog: int = 0

    def rescan(self) -> None:
        minutes = self.collection.settings.rescan_minutes
        if minutes and time.monotonic() > self.scanned_at + 60 * minutes:
            self.scanned_at = time.monotonic()
            for root in list_roots(self.collection):
                jobs.enqueue(self.collection.database, "scan", path=os.fsdecode(root.path))

    def upgrade(self) -> None:
        if time.monotonic() > self.upgraded_at + UPGRADE_SECONDS:
            database, features = self.collection.database, pending_upgrade(self.collection)
            with database.read() as connection:
                lacks: dict[jobs.Kind, object] = {
                    "keypoints": count_awaiting(connection),
                    "metadata": any_unread(connection),
                }
            for kind, is_lacking in lacks.items():
                if is_lacking and not jobs.any_open(database, kind):
                    jobs.enqueue(database, kind)
            if features and not jobs.any_open(database, "features"):
                jobs.enqueue(database, "features", features=features)
            self.upgraded_at = time.monotonic()

    def add_meanings(self) -> None:
        """A new archive is scanned with quick features first, and gets `semantic` ones after."""
        collection, database = self.collection, self.collection.database
        if collection.settings.features != "semantic" or not (
            wanted := wanted_features(collection)
        ):
            return
        if jobs.any_open(database, "scan") or jobs.any_open(database, "features"):
            return
        # A change that failed or was cancelled is still wanted, and is not tried again at once.
        is_due = time.monotonic() > self.described_at + UPGRADE_SECONDS
        # One that succeeded and is still wanted has only given way to a scan.
        gave_way = any(job.status == "succeeded" for job in jobs.list_jobs(database, "features", 1))
        if (is_due or gave_way) and count_images(database, None)[""]:
            jobs.enqueue(database, "features", features=wanted)
            self.described_at = time.monotonic()

    def refresh_index(self) -> None:
        database, index, before = self.collection.database, self.collection.index, self.backlog
        self.backlog, size = index.backlog(usable_space(database, database.state()))
        # While images pour in, waiting for growth by half keeps the total work linear.
        if self.backlog > index.exact_limit and (self.backlog == before or self.backlog > size / 2):
            index.refresh(self._check_stop)

    def _check_stop(self, share: float, stage: str) -> None:
        if self.stop.is_set():
            raise Interrupted


def _repeat(step: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    """Call `step` until told to stop, outliving a database that is away for a while."""
    pause = seconds
    while not stop.wait(pause):
        try:
            pause = 0 if step() else seconds
        except Interrupted:
            return
        except Exception as error:
            _logged("The worker will try again", error)
            pause = max(seconds, 2)


def _logged(what: str, error: Exception) -> str:
    known = explain(error)
    message = known[1] if known else f"An internal error occurred: {type(error).__name__}."
    log.error("%s: %s", what, message, exc_info=None if known else error)
    return UNSTORABLE.sub("?", message)
