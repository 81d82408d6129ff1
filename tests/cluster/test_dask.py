import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from distributed import Client
from distributed.core import Status
from sqlalchemy import select

from app.collection import Collection
from app.errors import Unavailable
from app.ingest.scan.run import scan
from app.settings import Settings
from app.store.tables import descriptors, images
from tests.drawing import fill_folder
from tests.running import free_port, wait_until
from tests.servers import HOST, dask


def collection_in(folder, scheduler=None):
    local = {"database_url": None, "s3_url": None, "features": None}
    return closing(Collection(Settings(data_dir=folder, dask_scheduler=scheduler, **local)))


def vectors_of(collection):
    joined = images.c.picture_id == descriptors.c.picture_id
    with collection.database.read() as connection:
        query = select(images.c.name, descriptors.c.vector).where(joined)
        return dict(connection.execute(query).all())


def test_a_killed_worker_loses_no_image(tmp_path, monkeypatch):
    photos, port = fill_folder(tmp_path / "photos", per_kind=30), free_port()
    (photos / "broken.jpg").write_bytes(b"no picture")
    address = f"tcp://{HOST}:{port}"
    with ExitStack() as stack:
        local = stack.enter_context(collection_in(tmp_path / "local"))
        scan(local, photos)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.enter_context(dask("scheduler", f"--port={port}"))
        victim, survivor = (
            stack.enter_context(
                dask("worker", address, "--no-nanny", "--nthreads=1", "--name", name)
            )
            for name in ("victim", "survivor")
        )
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        collection = stack.enter_context(collection_in(tmp_path / "data", address))

        # Frozen, it is given tasks and finishes none.
        victim.send_signal(signal.SIGSTOP)
        scanning = pool.submit(scan, collection, photos)
        wait_until(lambda: any(client.processing(["victim"]).values()))
        victim.kill()
        report = scanning.result(120)
        assert (report.added, report.failed) == (90, 1)
        assert vectors_of(collection) == vectors_of(local)

        def pause(dask_worker):
            dask_worker.periodic_callbacks["memory_monitor"].stop()  # or it resumes
            dask_worker.status = Status.paused

        monkeypatch.setattr("app.ingest.dask_executor.PATIENCE_SECONDS", 0.5)
        client.run(pause)
        with pytest.raises(Unavailable, match="paused"):
            scan(collection, fill_folder(photos, per_kind=40))

        survivor.kill()
        wait_until(lambda: not client.nthreads())
        with pytest.raises(Unavailable, match="has no workers"):
            scan(collection, fill_folder(photos, per_kind=40))


def test_without_the_scheduler_only_bulk_work_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("app.ingest.dask_executor.PATIENCE_SECONDS", 0.5)
    with collection_in(tmp_path / "data", f"tcp://{HOST}:{free_port()}") as collection:
        assert scan(collection, fill_folder(tmp_path / "photos", per_kind=1)).added == 3
        with pytest.raises(Unavailable, match="does not answer"):
            scan(collection, fill_folder(tmp_path / "photos", per_kind=6))
