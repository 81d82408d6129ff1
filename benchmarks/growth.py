"""Every other endpoint and command at three sizes: python -m benchmarks.growth DATA WORK"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.large import build_collection, split_photos
from benchmarks.measuring import Call, command, seconds, send, settings_of
from tests.running import Server

SIZES = (1_000, 100_000, 1_000_000)
READS = (
    "/status",
    "/images",
    "/images?offset=900&labelled=false",
    "/images?folder=0/beach",
    "/images?guess=beach",
    "/images?name=77",
    "/images/7",
    "/images/7/thumbnail",
    "/images/7/similar",
    "/images/7/similar?k=1000",
    "/images/7/similar?group_by=product",
    "/folders",
    "/labels",
    "/guesses",
    "/labels/suggestions",
    "/labels/suspects",
    "/duplicates",
    "/models",
)


def measure(data_dir: Path, photo: Path) -> Iterator[tuple[str, str]]:
    """Milliseconds: for a command the whole process, for a request the first and a later time."""
    sheet, archive = data_dir / "labels.csv", data_dir / "backup.tar"
    sheet.write_text("image,label\n" + "".join(f"{n}.jpg,x\n" for n in range(100)))
    for arguments in (
        ("--help",),
        ("status",),
        ("search", photo),
        ("label", sheet, "--dry-run"),
        ("duplicates",),
        ("export",),
        ("backup", archive),
    ):
        archive.unlink(missing_ok=True)
        yield f"lookalike {arguments[0]}", f"{1000 * seconds(command, data_dir, *arguments):,.0f}"
    archive.unlink()

    with Server(settings_of(data_dir), "--no-worker") as server:

        def timed(*calls: Call) -> str:
            first, *later = send(server.port, calls)
            return f"{first:,.0f} / {np.median(later):,.0f}"

        model_map = f"/models/{server.api.get('/models').json()['items'][0]['id']}/map"
        for path in (*READS, model_map):
            yield (
                f"GET {path.replace(model_map, '/models/ID/map')}",
                timed(*[Call.to("GET", path)] * 4),
            )
        files = [{"files": photo.read_bytes() + bytes([n])} for n in range(5)]
        yield "POST /images", timed(*(Call.to("POST", "/images", files=each) for each in files))
        paths = [
            f"/images/{each['id']}" for each in server.api.get("/images?limit=5").json()["items"]
        ]
        yield "PATCH /images/ID", timed(*(Call.to("PATCH", p, json={"label": "x"}) for p in paths))
        for path in ("/status", "/images", "/folders", "/guesses"):
            calls = [Call.to("PATCH", paths[0], json={"label": path}), Call.to("GET", path)] * 3
            yield f"GET {path} after a label", f"{np.median(send(server.port, calls)[1::2]):,.0f}"
        yield "DELETE /images/ID", timed(*(Call.to("DELETE", path) for path in paths))


if __name__ == "__main__":
    data, work = (Path(each).resolve() for each in sys.argv[1:3])
    sizes = [int(each) for each in sys.argv[3:]] or SIZES
    columns = []
    for size in sizes:
        build_collection(work / str(size), data, size)
        columns.append(dict(measure(work / str(size), split_photos(data)[1][0])))
    print("| Milliseconds |", *(f"{size:,} |" for size in sizes))
    print("| --- " * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| `{name}` |", *(f"{column[name]} |" for column in columns))
