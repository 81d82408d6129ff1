"""The heaviest requests, one kind at a time and then all at once, against a server capped at 4 GB.

python -m benchmarks.memory WORK [KIND...]. WORK keeps the large files between runs. Linux only.
"""

import base64
import http.client
import io
import json
import resource
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.measuring import Call, settings_of
from tests.drawing import draw
from tests.running import Server

MB = 1 << 20
CAP = 4_000_000_000
JSON = "application/json"
HEADER = (
    "| Requests | Answers | Peak, MB | Slowest search, s | Slowest write, s | Failed probes |\n"
    + "| --- " * 6
    + "|"
)


def large_files(work: Path) -> tuple[bytes, bytes]:
    """A small WebP of 100 megapixels, and a TIFF of 127 MB."""
    webp, tiff = work / "large.webp", work / "large.tif"
    if not tiff.exists():
        picture = Image.open(io.BytesIO(draw()))
        picture.resize((10_000, 10_000), Image.Resampling.BILINEAR).save(webp, method=0)
        picture.resize((6_500, 6_500), Image.Resampling.BILINEAR).save(tiff)
    return webp.read_bytes(), tiff.read_bytes()


def json_call(path: str, body: bytes) -> Call:
    call = Call.to("POST", path, content=body)
    return call._replace(headers=call.headers | {"content-type": JSON})


def loads(webp: bytes, tiff: bytes) -> dict[str, tuple[str, list[Call]]]:
    """Image 1 is the TIFF."""
    noise = np.random.default_rng(0).bytes(MB - 20_000)
    photos = [("files", (f"{n}.jpg", draw(seed=n) + noise)) for n in range(500)]
    tiny = [("files", (f"{n}.jpg", draw("boxes", n))) for n in range(500)]
    metadata = json.dumps({"v": list(range(3_000))}, separators=",:")
    rows = b"".join(b"IMG_%07d.jpg,label%d\n" % (n, n % 9) for n in range(900_000))
    encoded = base64.b64encode(draw() + bytes(30 * MB))
    fields = [("positive", (None, "1" * (MB - 1)))] * 500
    return {
        "webp": (
            "3 searches by a 100-megapixel WebP",
            [Call.to("POST", "/search", files={"file": webp})] * 3,
        ),
        "tiff": (
            "4 searches by a 127 MB TIFF, and 4 previews of one",
            [Call.to("POST", "/search", files={"file": tiff}), Call.to("GET", "/images/1/preview")]
            * 4,
        ),
        "downloads": ("16 downloads of that TIFF", [Call.to("GET", "/images/1/file")] * 16),
        "fields": ("4 forms of 500 fields of 1 MB", [Call.to("POST", "/search", files=fields)] * 4),
        "sheet": (
            "2 label files of 20 MB",
            [Call.to("POST", "/labels/import", files={"file": b"image,label\n" + rows})] * 2,
        ),
        "metadata": (
            "500 uploads with 3,000 metadata values each",
            [Call.to("POST", "/images", files=tiny, data={"metadata": metadata})],
        ),
        "uploads": (
            "4 uploads of 500 files of 1 MB",
            [Call.to("POST", "/images", files=photos)] * 4,
        ),
        "json": (
            "4 JSON bodies of 490,000 bad items, and 4 with a 30 MB picture",
            [
                json_call("/labels", b'{"items":[' + b"{}," * 490_000 + b"{}]}"),
                json_call("/search", b'{"file_base64":"' + encoded + b'"}'),
            ]
            * 4,
        ),
    }


def status_of(port: int, call: Call) -> int:
    """The answer is read and dropped. 0 stands for none."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    try:
        with suppress(ConnectionError):  # it may be refused before all of it is sent
            connection.request(*call)
        response = connection.getresponse()
        while response.read(MB):
            pass
        return response.status
    except (OSError, http.client.HTTPException):
        return 0
    finally:
        connection.close()


def probe(port: int, calls: list[Call], done: threading.Event) -> tuple[float, int]:
    """What an ordinary user sees meanwhile: the slowest answer, and how many failed."""
    slowest = failed = turn = 0
    while not turn or not done.wait(0.2):
        start = time.perf_counter()
        failed += status_of(port, calls[(turn := turn + 1) % len(calls)]) != 200
        slowest = max(slowest, time.perf_counter() - start)
    return slowest, failed


def measure(work: Path, tiff: bytes, what: str, calls: list[Call]) -> str:
    shutil.rmtree(work / "data", ignore_errors=True)
    search = [Call.to("POST", "/search", files={"file": draw()})]
    writes = [Call.to("PATCH", "/images/2", json={"label": label}) for label in "ab"]
    done = threading.Event()
    with (
        Server(settings_of(work / "data"), "--no-worker") as server,
        ThreadPoolExecutor(len(calls) + 2) as pool,
    ):
        for data in (tiff, draw("stripes")):
            server.api.post("/images", files={"files": data}).raise_for_status()
        status_of(server.port, search[0])
        process = Path(f"/proc/{server.process.pid}")
        (process / "clear_refs").write_text("5")  # the peak starts from here
        psutil.Process(server.process.pid).rlimit(resource.RLIMIT_DATA, (CAP, CAP))
        probes = [pool.submit(probe, server.port, each, done) for each in (search, writes)]
        statuses = Counter(pool.map(lambda call: status_of(server.port, call), calls))
        done.set()
        (searching, writing), failed = zip(*(each.result() for each in probes), strict=True)
        if not server.answers():
            return f"| {what} | **the server stopped answering** | | | | |"
        peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    answers = ", ".join(f"{count} of {status}" for status, count in sorted(statuses.items()))
    figures = f"{peak / 1e6:,.0f} | {searching:.2f} | {writing:.2f} | {sum(failed)}"
    return f"| {what} | {answers or 'none'} | {figures} |"


def main(work: Path, kinds: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    webp, tiff = large_files(work)
    each = loads(webp, tiff)
    everything = [call for _, calls in each.values() for call in calls]
    each = {"idle": ("None", []), **each, "all": ("All of these at once", everything)}
    print(HEADER)
    for kind in kinds or each:
        print(measure(work, tiff, *each[kind]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
