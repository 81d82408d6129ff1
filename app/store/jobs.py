"""Jobs as rows. A worker holds one under a lease; when that lapses, another takes it over."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from sqlalchemy import ColumnElement, Row, Select, delete, func, insert, select, update

from app.errors import Busy, Conflict, NotFound
from app.store.database import Database
from app.store.tables import jobs
from app.store.text import readable

Kind = Literal["retrain", "scan", "duplicates", "features", "keypoints", "metadata", "activate"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
MAX_ATTEMPTS = 5
MAX_QUEUED = 100
KEPT = 1_000

_open = jobs.c.status.in_(["queued", "running"])


@dataclass
class Job:
    id: int
    kind: Kind
    arguments: dict[str, Any]
    status: JobStatus
    progress: float
    stage: str
    result: dict[str, Any] | None
    error: str | None
    created_at: datetime


class Claim(NamedTuple):
    id: int
    kind: Kind
    arguments: dict[str, Any]
    attempt: int  # tells this worker's writes from those of one that took over

    @property
    def held(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.id) & (jobs.c.attempts == self.attempt)


def enqueue(database: Database, kind: Kind, **arguments: object) -> Job:
    """Queue a job, unless the same one is waiting already."""
    arguments = _with_path(arguments, lambda path: quote(os.fsencode(path)))
    with database.write(revise=False) as (connection, _):
        waiting = connection.execute(select(jobs).where(jobs.c.status == "queued")).all()
        for row in waiting:
            if (row.kind, row.arguments) == (kind, arguments):
                return _job(row)
        if len(waiting) >= MAX_QUEUED:
            raise Busy(f"{MAX_QUEUED} jobs are waiting already. Is a worker running?")
        values = {
            "kind": kind,
            "arguments": arguments,
            "status": "queued",
            "created_at": time.time(),
        }
        row = connection.execute(insert(jobs).returning(jobs), values).one()
        connection.execute(delete(jobs).where(jobs.c.id <= row.id - KEPT, ~_open))
    return _job(row)


def get_job(database: Database, job_id: int) -> Job:
    with database.read() as connection:
        row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFound(f"There is no job with the id {job_id}.")
    return _job(row)


def list_jobs(database: Database, kind: Kind | None = None, limit: int = 20) -> list[Job]:
    query = select(jobs).order_by(jobs.c.id.desc()).limit(limit)
    with database.read() as connection:
        return list(
            map(_job, connection.execute(query.where(jobs.c.kind == kind) if kind else query))
        )


def any_open(database: Database, kind: Kind) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(select(jobs.c.id).where(jobs.c.kind == kind, _open).limit(1)))


def cancel(database: Database, job_id: int) -> Job:
    with database.write(revise=False) as (connection, _):
        connection.execute(
            update(jobs).where(jobs.c.id == job_id, _open).values(status="cancelled")
        )
    if (job := get_job(database, job_id)).status != "cancelled":
        raise Conflict(f"Job {job_id} has {job.status} already.")
    return job


def cancel_all(database: Database, kind: Kind) -> None:
    with database.write(revise=False) as (connection, _):
        connection.execute(
            update(jobs).where(jobs.c.kind == kind, _open).values(status="cancelled")
        )


def summarize(database: Database) -> dict[tuple[Kind, JobStatus], tuple[int, float]]:
    """For each kind and status, how many jobs there are and when the oldest was queued."""
    groups = jobs.c.kind, jobs.c.status
    query = select(*groups, func.count(), func.min(jobs.c.created_at)).group_by(*groups)
    with database.read() as connection:
        return {(kind, status): (n, since) for kind, status, n, since in connection.execute(query)}


def claim(database: Database, lease_seconds: float, busy: Iterable[Kind] = ()) -> Claim | None:
    """Take the oldest job that nobody holds, unless its kind is running or `busy`."""
    others = jobs.c.kind.not_in(list(busy))
    with database.read() as connection:
        if connection.execute(_next().where(others)).first() is None:
            return None
    with database.write(revise=False) as (connection, _):
        if (row := connection.execute(_next().where(others)).first()) is None:
            return None
        this = update(jobs).where(jobs.c.id == row.id)
        if row.attempts >= MAX_ATTEMPTS:
            error = f"The worker died {MAX_ATTEMPTS} times during this job; it may lack memory."
            connection.execute(this.values(status="failed", error=error))
            return None
        until = time.time() + lease_seconds
        connection.execute(
            this.values(status="running", attempts=row.attempts + 1, leased_until=until)
        )
    return Claim(row.id, row.kind, _with_path(row.arguments, unquote_to_bytes), row.attempts + 1)


def renew(database: Database, held: Claim, lease_seconds: float, **progress: object) -> bool:
    """Extend the lease. False if the job was cancelled or taken over."""
    with database.write(revise=False) as (connection, _):
        running = update(jobs).where(held.held, jobs.c.status == "running")
        values = running.values(leased_until=time.time() + lease_seconds, **progress)
        return bool(connection.execute(values).rowcount)


def finish(database: Database, held: Claim, status: JobStatus, **outcome: object) -> None:
    # Work that was done in full says so, even if a cancellation came at the last moment.
    still = [] if status == "succeeded" else [jobs.c.status == "running"]
    with database.write(revise=False) as (connection, _):
        connection.execute(update(jobs).where(held.held, *still).values(status=status, **outcome))


def save_result(database: Database, held: Claim, result: dict[str, Any]) -> None:
    """Note what a job did before it was stopped."""
    with database.write(revise=False) as (connection, _):
        connection.execute(update(jobs).where(held.held).values(result=result))


def release(database: Database, held: Claim) -> None:
    """Put a job back. A worker that was told to stop does not count as one that died."""
    finish(database, held, "queued", attempts=held.attempt - 1)


def _next() -> Select[*tuple[Any, ...]]:
    leased = (jobs.c.status == "running") & (jobs.c.leased_until > time.time())
    busy = select(jobs.c.kind).where(leased).correlate(None)
    return select(jobs).where(_open, jobs.c.kind.not_in(busy)).order_by(jobs.c.id).limit(1)


def _job(row: Row[Any]) -> Job:
    fields = {name: getattr(row, name) for name in Job.__dataclass_fields__}
    fields["created_at"] = datetime.fromtimestamp(row.created_at, UTC)
    fields["arguments"] = _with_path(row.arguments, lambda path: readable(unquote_to_bytes(path)))
    return Job(**fields)


def _with_path(arguments: dict[str, Any], convert: Callable[[str], object]) -> dict[str, Any]:
    """A path is stored percent-encoded, since JSON cannot hold one that is not UTF-8."""
    return {name: convert(value) if name == "path" else value for name, value in arguments.items()}
