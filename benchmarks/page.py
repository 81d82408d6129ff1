"""How long each view of the page takes to open, as the collection grows.

The clock runs from following a link until the view is filled and every picture in the window has
arrived. A label changes before each opening, so that the server has to count again. The page's own
files stay cached: they cost the same at any size, and would hide a difference.
"""

import argparse
import statistics
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.growth import SIZES, print_table
from benchmarks.large import build_collection
from benchmarks.measuring import command, settings_of
from tests.browser.driving import chromium, new_page, sign_in, visit
from tests.running import Server

REPEATS = 5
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
    "Confirm a class": "#/teach/grid",
    "Doubtful labels": "#/teach/doubts",
    "Model": "#/model",
}
SECONDS_TO_OPEN = """async (address) => {
    const [main, start] = [document.querySelector("main"), performance.now()];
    const pending = (image) => !image.complete && image.checkVisibility()
        && image.getBoundingClientRect().top < innerHeight;
    location.hash = address;
    do await new Promise(requestAnimationFrame);
    while (main.ariaBusy !== "false" || [...document.images].some(pending));
    if (document.querySelector("[role=alert]")) throw new Error(document.body.innerText);
    return (performance.now() - start) / 1000;
}"""


def seconds_to_open(page: Any, server: Server, address: str) -> float:
    page.bring_to_front()
    label = server.api.get("/images/1").json()["label"]
    for each in (None, label):
        server.api.patch("/images/1", json={"label": each}).raise_for_status()
    seconds = float(page.evaluate(SECONDS_TO_OPEN, address))
    visit(page, "#/nowhere")
    return seconds


def measure(photos: Path, work: Path, sizes: list[int]) -> dict[str, dict[str, str]]:
    times = defaultdict(list)
    with ExitStack() as running:
        servers = {}
        for size in sizes:
            build_collection(work / str(size), photos, size)
            command(work / str(size), "duplicates")
            server = Server(settings_of(work / str(size)), "--no-worker")
            servers[size] = running.enter_context(server)
        browser = running.enter_context(chromium())
        pages = {size: new_page(browser) for size in sizes}
        for size, page in pages.items():
            sign_in(page, servers[size].url)
            visit(page, "#/nowhere")
        # The sizes take turns, so that a busy spell slows both.
        for view, address in VIEWS.items():
            for _ in range(REPEATS):
                for size, server in servers.items():
                    times[view, size].append(seconds_to_open(pages[size], server, address))
    return {
        f"{size:,}": {view: f"{1000 * statistics.median(times[view, size]):,.0f}" for view in VIEWS}
        for size in sizes
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "work"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES)
    given = parser.parse_args()
    print_table(measure(given.data, given.work, given.sizes))
