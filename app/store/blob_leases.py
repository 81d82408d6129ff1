"""Leases on digests, which keep a blob from being erased and stored at the same time.

Whoever erases blobs holds their lease, and raises `purged_revision` on release. A writer that
meets neither sign at its commit knows that its blobs are there. One that does takes the lease
itself and stores them again. So no blob is touched under the write lock.
"""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import OperationalError

from app.store.database import Database, State
from app.store.tables import blob_leases as leases
from app.store.tables import collection

LEASE_SECONDS = 60.0
_ENDS = select(leases.c.leased_until).where(leases.c.digest.in_(bindparam("digests")))


@contextmanager
def lease_blobs(
    database: Database, digests: Collection[str], *, erasing: bool
) -> Iterator[list[Callable[[Connection], None]]]:
    """Wait for the digests' lease, and hold it. If this process dies, the lease lapses.

    Gives a list for steps to take in the write that releases it.
    """
    on_release: list[Callable[[Connection], None]] = []
    these, done = leases.c.digest.in_(digests), threading.Event()

    def heartbeat() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(OperationalError), database.write(revise=False) as (connection, _):
                renewal = update(leases).where(these)
                connection.execute(renewal.values(leased_until=time.time() + LEASE_SECONDS))

    while not _acquire(database, digests):
        time.sleep(0.1)
    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield on_release
    finally:
        done.set()
        with database.write(revise=erasing) as (connection, state):
            connection.execute(delete(leases).where(these))
            for step in on_release:
                step(connection)
            if erasing:
                note_purge(connection, state)


def any_leased(connection: Connection, digests: Collection[str], after: float = 0) -> bool:
    """By default a lapsed lease counts too, since its holder may have erased something."""
    return any(end > after for end in connection.scalars(_ENDS, {"digests": list(digests)}).all())


def note_purge(connection: Connection, state: State) -> None:
    """Tell each writer under way that what it has prepared may be gone."""
    connection.execute(update(collection).values(purged_revision=state.revision))


def _acquire(database: Database, digests: Collection[str]) -> bool:
    with database.write() as (connection, state):
        if any_leased(connection, digests, after=time.time()):
            connection.rollback()  # waiting changes nothing
            return False
        lapsed = delete(leases).where(leases.c.digest.in_(digests))
        if connection.execute(lapsed).rowcount:
            note_purge(connection, state)
        taking = insert(leases).values(leased_until=time.time() + LEASE_SECONDS)
        connection.execute(taking, [{"digest": digest} for digest in set(digests)])
    return True
