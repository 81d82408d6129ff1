"""A real server under a crowd, backed up, killed and started again."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from app.admin.backup import backup, restore
from app.collection import Collection
from app.images.files import read_file
from app.search.query import Query, search
from app.settings import Settings
from tests.drawing import KINDS, draw
from tests.running import TOKEN, Server, wait_until

CLIENTS = 32


class Crowd:
    """Clients that search, upload, label and delete, all at the same instant, in bursts."""

    def __init__(self, api):
        self.api, self.ids, self.deleted, self.answered = api, [], set(), Counter()
        self.together = threading.Barrier(CLIENTS)
        for seed in range(45):
            self.upload(seed, label=KINDS[seed % 3])
        del self.ids[:12]  # enough labels to train on stay out of harm's way

    def call(self, method, path, **options):
        response = self.api.request(method, path, **options)
        # An image may be deleted by one client just as another uses it.
        assert response.is_success or response.status_code == 404, (path, response.text)
        self.answered[method] += 1
        return response

    def upload(self, seed, **fields):
        files = {"files": draw(KINDS[seed % 3], seed)}
        self.ids.append(
            self.call("POST", "/images", files=files, data=fields).json()["items"][0]["id"]
        )

    def act(self, seed):
        rng, gone = random.Random(seed), set(self.deleted)
        image_id = rng.choice(self.ids[-30:])
        path = f"/images/{image_id}"
        match rng.randrange(8):
            case 0 | 1:
                self.upload(rng.choice([seed, seed - seed % 4]))  # now and then, the same at once
            case 2:
                self.call("PATCH", path, json={"label": rng.choice(KINDS)})
            case 3:
                self.call("DELETE", path)
                self.deleted.add(image_id)
            case 4:
                ending = rng.choice(["", "/file", "/thumbnail", "/preview", "/similar"])
                assert not (self.call("GET", path + ending).is_success and image_id in gone)
            case 5:
                assert not gone & {i["id"] for i in self.call("GET", "/images").json()["items"]}
            case _:
                answer = self.call("POST", "/search?k=100", files={"file": draw(seed=seed)}).json()
                assert answer["results"]
                assert not gone & {result["id"] for result in answer["results"]}

    def keep_on(self, going, pause=0.4):
        def client(seed):
            self.together.wait()
            self.act(seed)

        with ThreadPoolExecutor(CLIENTS) as pool:
            while going():
                first = 100 + self.answered.total() * CLIENTS
                list(pool.map(client, range(first, first + CLIENTS)))
                time.sleep(pause)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def check_restored(archive, folder, kept):
    restored = Collection(Settings(data_dir=folder, database_url=None))
    restore(restored, archive)
    results = search(restored, Query(picture=draw, k=1_000)).results
    assert kept <= {result.id for result in results}
    for result in results:
        _, data = read_file(restored, result.id)
        assert data.startswith(b"\xff\xd8")
    restored.close()


def test_a_crowd_during_a_retrain_and_a_backup_then_kill_9(tmp_path):
    settings = {"LOOKALIKE_DATA_DIR": str(tmp_path / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN}
    with Server(settings) as server, ThreadPoolExecutor(1) as pool:
        api, crowd = server.api, Crowd(server.api)
        before, path = set(crowd.ids), f"/jobs/{api.post('/admin/retrain').json()['id']}"
        wait_until(lambda: api.get(path).json()["status"] != "queued")
        live = Collection(Settings(data_dir=tmp_path / "data", database_url=None))
        saving = pool.submit(lambda: (time.sleep(0.1), backup(live, tmp_path / "backup.tar")))
        crowd.keep_on(lambda: api.get(path).json()["status"] == "running" or not saving.done())
        saving.result()
        live.close()
        assert api.get(path).json()["status"] == "succeeded"
        assert crowd.deleted
        check_restored(tmp_path / "backup.tar", tmp_path / "restored", before - crowd.deleted)

        def answers():
            return api.post("/search?k=1000", files={"file": draw()}).json()

        answer = answers()
        assert {r["id"] for r in answer["results"]} == {*range(1, 13), *crowd.ids} - crowd.deleted
        children = psutil.Process(server.process.pid).children()
        assert children
        server.process.kill()  # the server alone: its worker has to notice
        server.process.wait()
        wait_until(lambda: all(map(is_gone, children)))
        server.command.append("--no-worker")
        server.start()
        assert answers() == answer
