"""Every other endpoint and command at three sizes: python -m benchmarks.growth DATA WORK"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.large import build_collection, split_photos
from benchmarks.measuring import Call, command, seconds, send, settings_of
from tests.running import Server

SIZES = (1_000, 200_000, 1_000_000)
READS = (
    "/status",
    "/images",
    "/images?offset=900&labelled=false",
    "/images?folder=0/beach",
    "/images?guess=beach",
    "/images?guessed=false",
    "/images?name=77",
    "/images?q=beach",
    "/images?where=price<500",
    "/images?order=mixed",
    "/images?order=taken",
    "/images?order=probability&guess=beach",
    "/images?order=probability&probability_of=beach",
    "/images/7",
    "/images/7/thumbnail",
    "/images/7/similar",
    "/images/7/similar?match=false",
    "/images/7/similar?match=false&k=1000",
    "/images/7/similar?match=false&group_by=product",
    "/images/7/similar?match=false&where=price>=500",
    "/folders",
    "/labels",
    "/guesses",
    "/labels/names",
    "/labels/suggestions",
    "/labels/suspects",
    "/keywords",
    "/duplicates",
    "/models",
    "/models/1",
    "/models/1/map",
    "/jobs",
    "/admin/keys",
    "/admin/roots",
    "/admin/left-out",
    "/admin/skipped",
)
Timings = Iterator[tuple[str, str]]


def time_commands(data_dir: Path, photo: Path) -> Timings:
    """Milliseconds for the whole process."""
    sheet = data_dir / "labels.csv"
    sheet.write_text("image,label\n" + "".join(f"{n}.jpg,x\n" for n in range(100)))
    for arguments in (
        ("--help",),
        ("status",),
        ("search", photo),
        ("classify", photo),
        ("classes",),
        ("list", "--guess", "beach"),
        ("label", sheet, "--dry-run"),
        ("suggest",),
        ("duplicates",),
        ("export",),
    ):
        yield f"lookalike {arguments[0]}", f"{1000 * seconds(command, data_dir, *arguments):,.0f}"


def time_requests(settings: dict[str, str], photo: Path) -> Timings:
    """Milliseconds for the first call after a start, and the median of later ones."""
    with Server(settings, "--no-worker") as server:

        def timed(*calls: Call) -> str:
            first, *later = send(server.port, calls)
            return f"{first:,.0f} / {np.median(later):,.0f}"

        for path in READS:
            yield f"GET {path}", timed(*[Call.to("GET", path)] * 4)
        data = photo.read_bytes()
        for name, options in {
            "/search": {"files": {"file": data}},
            "/search with text": {"json": {"text": "beach"}},
            "/search with marks": {"json": {"positive": [7, 8], "negative": [99]}},
            "/search/preview": {"files": {"file": data}},
            "/classify": {"files": {"files": data}},
            "/images/get with 100 ids": {"json": {"ids": list(range(1, 101))}},
        }.items():
            yield f"POST {name}", timed(*[Call.to("POST", name.split()[0], **options)] * 4)
        files = [{"files": data + bytes([n])} for n in range(5)]
        yield "POST /images", timed(*(Call.to("POST", "/images", files=each) for each in files))
        ids = [each["id"] for each in server.api.get("/images?limit=5").json()["items"]]
        paths = [f"/images/{each}" for each in ids]
        for kind in ("preview", "file"):
            yield f"GET /images/ID/{kind}", timed(*(Call.to("GET", f"{p}/{kind}") for p in paths))
        yield "PATCH /images/ID", timed(*(Call.to("PATCH", p, json={"label": "x"}) for p in paths))
        patches = [{"items": [{"id": i, "metadata": {"n": n}} for i in ids]} for n in range(4)]
        yield "PATCH /images", timed(*(Call.to("PATCH", "/images", json=p) for p in patches))
        for path in ("/status", "/images", "/folders", "/guesses"):
            labels = [Call.to("PATCH", paths[0], json={"label": x}) for x in ("beach", "x") * 2]
            calls = [call for label in labels for call in (label, Call.to("GET", path))]
            yield f"GET {path} after a label", f"{np.median(send(server.port, calls)[1::2]):,.0f}"
        yield "DELETE /images/ID", timed(*(Call.to("DELETE", path) for path in paths))


def print_table(columns: dict[str, dict[str, str]]) -> None:
    print("| Milliseconds |", *(f"{heading} |" for heading in columns))
    print("| --- " * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| `{name}` |", *(f"{column[name]} |" for column in columns.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES)
    parser.add_argument("--no-commands", action="store_true")
    given = parser.parse_args()
    photo, columns = split_photos(given.data)[1][0], {}
    for size in given.sizes:
        build_collection(folder := given.work / str(size), given.data, size)
        commands = () if given.no_commands else time_commands(folder, photo)
        columns[f"{size:,}"] = dict([*commands, *time_requests(settings_of(folder), photo)])
    print_table(columns)
