"""kill -9 at random moments of upload, scan, training and activation.

    python -m benchmarks.crashes [--kills 50] [--seed 0]

After each restart, every acknowledged write must be there and every job must succeed.
"""

import argparse
import itertools
import json
import random
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import httpx

from tests.drawing import KINDS, draw
from tests.running import TOKEN, Server, wait_until

ACTIVITIES = ("upload", "training", "scan", "activation")
Picture = tuple[str, int]  # what `draw` takes
Upload = tuple[Picture, str | None] | None  # with its label; None once deleted


class Ordeal:
    """A server, and what it has promised. A request that got no answer may count either way."""

    def __init__(self, folder: Path, seed: int, scanned_files: int) -> None:
        self.random, self.serial = random.Random(seed), itertools.count()
        self.photos, self.data = folder / "photos", folder / "data"
        self.photos.mkdir()
        self.scanned_files = scanned_files
        settings = {"DATA_DIR": self.data, "ADMIN_TOKEN": TOKEN, "SCAN_ROOTS": self.photos}
        # The low limit makes activation write index snapshots too.
        settings |= {"JOB_LEASE_SECONDS": 2, "EXACT_LIMIT": 50}
        self.server = Server({f"LOOKALIKE_{name}": str(value) for name, value in settings.items()})
        self.uploads: dict[str, list[Upload]] = {}  # by key: what each may be
        self.files: dict[str, Picture] = {}
        self.ids: dict[Picture, int] = {}  # of scanned pictures, which stay however files move
        self.models: list[int | None] | None = None  # which may be active, if not up to training
        self.acknowledged = 0

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self.server.api.request(method, path, **options)
        assert response.is_success, response.text
        self.acknowledged += method != "GET" and path != "/search"
        return response.content and response.json()

    def picture(self) -> Picture:
        number = next(self.serial)
        return KINDS[number % len(KINDS)], number

    def write(self, key: str, outcome: Upload, method: str, path: str, **options: Any) -> None:
        self.uploads.setdefault(key, [None]).append(outcome)
        self.call(method, path, **options)
        self.uploads[key] = [outcome]

    def send(self, key: str) -> None:
        kind, seed = picture = self.picture()
        fields = {"key": key, "label": kind, "metadata": json.dumps({"seed": seed})}
        self.write(
            key, (picture, kind), "POST", "/images", files={"files": draw(*picture)}, data=fields
        )

    def upload(self) -> None:
        """Add two images, and replace, unlabel or delete the second."""
        for _ in range(2):
            self.send(key := f"key-{next(self.serial)}")
        [image] = self.call("GET", "/images", params={"key": key})["items"]
        path, picture = f"/images/{image['id']}", (image["label"], image["metadata"]["seed"])
        match self.random.randrange(3):
            case 0:
                self.send(key)
            case 1:
                self.write(key, (picture, None), "PATCH", path, json={"label": None})
            case 2:
                self.write(key, None, "DELETE", path)

    def activation(self) -> None:
        model = self.random.choice([each["id"] for each in self.call("GET", "/models")["items"]])
        self.models = [*(self.models or [self.call("GET", "/status")["model"]]), model]
        self.call("POST", f"/admin/models/{model}/activate")
        self.models = [model]

    def training(self) -> Any:
        return self.call("POST", "/admin/retrain", json={"seed": next(self.serial)})

    def scan(self) -> Any:
        """Keep a third of the pictures under other names, and bring new ones for the rest."""
        pictures = self.random.sample(list(self.files.values()), len(self.files) // 3)
        pictures += [self.picture() for _ in range(self.scanned_files - len(pictures))]
        # Kept pictures take the names of others that are kept, which is what renumbering does.
        names = [name for name, picture in self.files.items() if picture in pictures]
        names += [f"{seed}.jpg" for _, seed in pictures[len(names) :]]
        for name in self.files:
            (self.photos / name).unlink()
        self.files = dict(zip(names, pictures, strict=True))
        for name, picture in self.files.items():
            (self.photos / name).write_bytes(draw(*picture))
        return self.call("POST", "/admin/scan", json={"path": str(self.photos)})

    def kill_during(self, activity: str) -> None:
        act: Callable[[], Any] = getattr(self, activity)
        if activity in ("upload", "activation"):
            with ThreadPoolExecutor(1) as pool:
                client = pool.submit(_until_cut_off, act)
                time.sleep(self.random.uniform(0.05, 0.6))
                self.server.kill()
            client.result()
            return
        path, share = f"/jobs/{act()['id']}", self.random.uniform(-0.2, 0.9)

        def far_enough() -> bool:
            job = self.call("GET", path)
            return bool(
                job["status"] not in ("queued", "running")
                or (job["stage"] and job["progress"] > share)
            )

        wait_until(far_enough)
        time.sleep(self.random.uniform(0, 0.15))
        self.server.kill()

    def check(self) -> None:
        for job in self.call("GET", "/jobs")["items"]:
            ended = self.server.finished(job)
            overruled = (ended["kind"], ended["status"]) == ("activate", "cancelled")  # by a later
            assert ended["status"] == "succeeded" or overruled, ended
        images = self.call("GET", "/images", params={"limit": 10_000})["items"]
        self._check_uploads({image["key"]: image for image in images if image["key"]})
        scanned = {image["name"]: image for image in images if not image["key"]}
        assert scanned.keys() == self.files.keys()
        for name, picture in self.files.items():
            assert self.ids.setdefault(picture, scanned[name]["id"]) == scanned[name]["id"]
        for image in images[:3] + self.random.sample(images, 3):
            data = self.server.api.get(f"/images/{image['id']}/file").content
            answer = self.call("POST", "/search", files={"file": data})
            assert answer["results"][0]["id"] == image["id"]
        assert self.models is None or answer["model"] in self.models
        self.models = None
        assert (self.sql("PRAGMA integrity_check"), self.sql("PRAGMA foreign_key_check")) == (
            [("ok",)],
            [],
        )

    def _check_uploads(self, found: dict[str, Any]) -> None:
        assert found.keys() <= self.uploads.keys()
        for key, allowed in self.uploads.items():
            now: Upload = None
            if image := found.get(key):
                seed = image["metadata"]["seed"]
                now = (KINDS[seed % len(KINDS)], seed), image["label"]
                assert self.server.api.get(f"/images/{image['id']}/file").content == draw(*now[0])
            assert now in allowed, (key, now, allowed)
            self.uploads[key] = [now]

    def sql(self, query: str) -> list[Any]:
        with closing(sqlite3.connect(self.data / "lookalike.db")) as connection:
            return connection.execute(query).fetchall()


def _until_cut_off(act: Callable[[], object]) -> None:
    with suppress(httpx.TransportError):
        while True:
            act()


def run(folder: Path, kills: int, seed: int = 0, scanned_files: int = 600) -> dict[str, int]:
    """Raises AssertionError at the first loss, and otherwise gives some counts."""
    ordeal, counts = Ordeal(folder, seed, scanned_files), Counter[str]()
    with ordeal.server:
        for number in range(18):
            ordeal.send(f"first-{number}")
        for activity in itertools.islice(itertools.cycle(ACTIVITIES), kills):
            ordeal.kill_during(activity)
            ordeal.server.start()
            ordeal.check()
            counts[f"kills during {activity}"] += 1
        taken_over = len(ordeal.sql("SELECT id FROM jobs WHERE attempts > 1"))
    return {**counts, "jobs taken over": taken_over, "writes acknowledged": ordeal.acknowledged}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        for name, count in run(Path(scratch), **vars(parser.parse_args())).items():
            print(f"{name}: {count}")
    print("No acknowledged write was lost, and no job was left stuck.")
