"""How long each view of the page takes to open, on a small collection and on a large one.

A view is open when it is no longer busy and every picture in the window has arrived. Each opening
is a whole page load, with the browser's cache empty, straight after a label has
changed, so that the server has to count again too.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.large import build_collection
from benchmarks.measuring import HEADER, Row, settings_of
from tests.browser.driving import chromium, new_page, sign_in
from tests.running import Server

SIZES = (1_000, 100_000)
VIEWS = {
    "Search, start": "#/search",
    "Search, results": "#/search?image=1",
    "Search, with marks": "#/search?image=1&marks=2,3,-40",
    "Library": "#/library",
    "Library, unlabelled": "#/library?labelled=false",
    "Library, a folder": "#/library?folder=0",
    "Large view": "#/library?view=1",
    "Add images": "#/library/add",
    "Duplicates": "#/library/duplicates",
    "Teach": "#/teach",
    "Doubtful labels": "#/teach/doubts",
    "Model": "#/model",
}
WHEN_OPEN = """() => {
    const pending = (image) => !image.complete && image.checkVisibility()
        && image.getBoundingClientRect().top < innerHeight;
    if (document.querySelector("main").ariaBusy !== "false") return false;
    if (document.querySelector("[role=alert]")) throw new Error(document.body.innerText);
    return ![...document.images].some(pending) && performance.now();
}"""


def milliseconds_to_open(page: Any, server: Server, address: str) -> float:
    page.goto("about:blank")
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    label = server.api.get("/images/1").json()["label"]
    for each in (None, label):
        server.api.patch("/images/1", json={"label": each}).raise_for_status()
    page.goto(f"{server.url}/{address}", wait_until="commit")
    page.wait_for_selector("main", state="attached")
    return float(page.wait_for_function(WHEN_OPEN, polling=10).json_value())


def measure(photos: Path, work: Path, repeats: int) -> list[Row]:
    times = defaultdict(list)
    with ExitStack() as running:
        servers = {}
        for size in SIZES:
            build_collection(work / str(size), photos, size)
            server = servers[size] = running.enter_context(Server(settings_of(work / str(size))))
            server.finished(server.api.post("/admin/duplicates").json())
        page = new_page(running.enter_context(chromium()))
        for server in servers.values():
            sign_in(page, server.url)
        # The sizes take turns, so that a busy spell slows both.
        for view, address in VIEWS.items():
            for _ in range(repeats):
                for size, server in servers.items():
                    times[view, size].append(milliseconds_to_open(page, server, address))
    small, large = ({v: statistics.median(times[v, size]) for v in VIEWS} for size in SIZES)
    beside = f"{SIZES[0]:,} images"
    return [Row(view, large[view], beside, small[view], "ms", at_most=2) for view in VIEWS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with class folders of JPEGs below it")
    parser.add_argument("--work", type=Path, help="keep the collections here, for another run")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(given.photos, given.work or Path(scratch), given.repeats)
    print(HEADER, *rows, sep="\n")


if __name__ == "__main__":
    main()
