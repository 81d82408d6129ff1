"""How a scan's throughput grows with threads and with Dask workers, and what each process spends.

    python -m benchmarks.cluster FOLDER...

Each folder's JPEGs are copied, with a few bytes added to make them differ, until there are 1,000
or 250 MB of them. The processor time of the scanning process and of the scheduler is what limits
a cluster that has workers to spare.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from distributed import Client

from app.collection import Collection
from app.ingest.scan.run import scan
from app.settings import CORES, Settings
from benchmarks.measuring import seconds
from tests.running import free_port
from tests.servers import HOST, dask

FILES, BYTES, WARM_UP = 1_000, 250e6, 32


def copies(source: Path, target: Path) -> int:
    """Fills `timed` and `warm-up` in `target`, and gives the number in the first."""
    photos = [path.read_bytes() for path in sorted(source.rglob("*.jpg"))[:FILES]]
    count = min(FILES, int(BYTES / np.mean(list(map(len, photos)))))
    for name, size in (("timed", count), ("warm-up", WARM_UP)):
        (target / name).mkdir(parents=True)
        for number, photo in enumerate(islice(cycle(photos), size)):
            (target / name / f"{number}.jpg").write_bytes(photo + f"{name}{number}".encode())
    return count


@contextmanager
def cluster(workers: int) -> Iterator[tuple[str, list[int]]]:
    """The scheduler's address, and its process id followed by the workers'."""
    port = free_port()
    address = f"tcp://{HOST}:{port}"
    roles = [("scheduler", f"--port={port}")]
    roles += [("worker", address, "--no-nanny", "--nthreads=1")] * workers
    with ExitStack() as stack:
        processes = [stack.enter_context(dask(*role)) for role in roles]
        with Client(address, timeout=120) as client:
            client.wait_for_workers(workers)
        yield address, [each.pid for each in processes]


def measure(folder: Path, count: int, pids: list[int], **settings: object) -> str:
    def spent() -> np.ndarray:
        own, *others = (sum(psutil.Process(pid).cpu_times()[:2]) for pid in (None, *pids))
        return np.array([own, sum(others[:1]), sum(others[1:])])

    with (
        TemporaryDirectory() as data,
        closing(Collection(Settings(data_dir=data, **settings))) as collection,
    ):
        scan(collection, folder / "warm-up")
        before = spent()
        rate = count / seconds(scan, collection, folder / "timed")
        return " | ".join(
            [f"{rate:.0f}", *(f"{ms:.2f}" for ms in 1000 * (spent() - before) / count)]
        )


def main(*sources: str) -> None:
    print("| Photos | Executor | Images a second | Scanner, ms an image | Scheduler | Workers |")
    print("| --- " * 6 + "|")
    with TemporaryDirectory() as scratch:
        folders = {Path(scratch, Path(each).name): Path(each) for each in sources}
        counts = {folder: copies(source, folder) for folder, source in folders.items()}
        for size in range(1, CORES + 1):
            for folder, count in counts.items():
                figures = measure(folder, count, [], threads=size)
                print(f"| {folder.name} | threads: {size} | {figures} |")
            with cluster(size) as (address, pids):
                for folder, count in counts.items():
                    figures = measure(folder, count, pids, dask_scheduler=address)
                    print(f"| {folder.name} | Dask workers: {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
