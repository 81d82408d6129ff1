"""Speed beside peers, in one table: python -m benchmarks.speed DATA WORK [PART...]

DATA holds corel1k/, camera/ and other class folders. WORK takes about 15 GB, and what is built
there is used again by the next run.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.adding import adding, backing_up, rescanning, starting
from benchmarks.measuring import HEADER, Row
from benchmarks.searching import beside_hnsw, searching
from benchmarks.serving import first_calls, retraining, serving, throughput


def evolving(data: Path, work: Path) -> Iterator[Row]:
    from benchmarks.cgp import candidates_per_second

    ours, theirs = candidates_per_second()
    yield Row("a CGP candidate, whole fit", 1e6 / ours, "gplearn", 1e6 / theirs, "µs")


PARTS = {
    part.__name__: part
    for parts in (
        (adding, rescanning, starting, backing_up),
        (searching, beside_hnsw, serving, first_calls, throughput, evolving, retraining),
    )
    for part in parts
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    print(HEADER)
    for name in arguments.parts or PARTS:
        for row in PARTS[name](arguments.data.resolve(), arguments.work.resolve()):
            print(row, flush=True)
