"""Whatever an owner does, in any order, they see what a plain model of the collection predicts.

STATEFUL_RUNS=20 STATEFUL_STEPS=300 makes a longer run.
"""

import io
import os
import random
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import count

import pytest
from PIL import Image, ImageEnhance

from app.admin.backup import backup, restore
from app.ingest.scan.left_out import forget
from app.ingest.scan.run import scan
from tests.app.conftest import configure, environment, start  # noqa: F401
from tests.drawing import KINDS, draw
from tests.servers import new_database

RUNS = int(os.environ.get("STATEFUL_RUNS", 1))
STEPS = int(os.environ.get("STATEFUL_STEPS", 110))
FOLDERS = ("oak", "ash", "elm")
LABELS = (*FOLDERS, "fir", None)


@dataclass(eq=False)
class Photo:
    """One photograph, through all its moves and edits."""

    number: int
    file: str | None = None  # where it lies on the disk now
    version: tuple = (0, 0)  # of its comment, and of its pixels
    name: str | None = None  # under which the owner sees it, if they do
    shown_version: tuple = (0, 0)
    id: int | None = None
    label: str | None = None
    taken_off: set = field(default_factory=set)
    uploaded: bool = False
    deleted: bool = False
    erased: bool = False  # whether it must have no thumbnail
    digests: set = field(default_factory=set)

    def data(self, version):
        picture = Image.open(io.BytesIO(draw(KINDS[self.number % 3], self.number)))
        picture = ImageEnhance.Brightness(picture).enhance(1 - version[1] % 3 / 20)
        picture.save(file := io.BytesIO(), "JPEG", quality=90, comment=f"version {version}")
        self.digests.add(sha256(file.getvalue()).hexdigest())
        return file.getvalue()


class Owner:
    """Each step acts on the product and on the model. One that does not apply gives False."""

    def __init__(self, seed, folder, start, empty_stores):  # noqa: F811
        self.classes, self.renamed = set(), {}
        self.rng, self.folder, self.numbers = random.Random(seed), folder, count(1000 * seed)
        self.start, self.empty_stores, self.api = start, empty_stores, start()
        self.photos, self.forgotten, self.root = [], set(), folder / "disk/photos"
        for name in FOLDERS:
            (self.root / name).mkdir(parents=True)
            (self.root / name / "notes.txt").write_text(name)
        # It stays, since a folder that loses every picture is taken for an absent drive.
        self.anchor = self.save_new("anchor.jpg")
        for _ in range(6):
            self.save_new()
        self.scan()

    def pick(self, test):
        fitting = [each for each in self.photos if each is not self.anchor and test(each)]
        return self.rng.choice(fitting) if fitting else None

    def put(self, photo, file):
        for other in self.photos:
            if file and other.file == file:
                other.file = None
        if photo.file:
            (self.root / photo.file).unlink()
        if file:
            (self.root / file).write_bytes(photo.data(photo.version))
        photo.file = file

    def place(self, basename):
        return f"{self.rng.choice(FOLDERS)}/{basename}"

    def is_altered(self, photo):
        renamed = photo.file and photo.file[4:] != photo.name[4:]
        return renamed or photo.version[1] != photo.shown_version[1]

    def save_new(self, file=None):
        self.photos.append(photo := Photo(next(self.numbers)))
        self.put(photo, file or self.place(f"{photo.number}.jpg"))
        return photo

    def overwrite(self):
        return (old := self.pick(lambda p: p.file)) and self.save_new(old.file)

    def move(self):
        if photo := self.pick(lambda p: p.file):
            renamed = photo.name and self.rng.random() < 0.5
            basename = f"{next(self.numbers)}.jpg" if renamed else photo.file[4:]
            self.put(photo, self.place(basename))
        return photo

    def swap(self):
        one, other = (self.pick(lambda p: p.file and p.name) for _ in range(2))
        if one is not other:
            files = one.file, other.file
            self.put(one, files[1])
            self.put(other, files[0])
        return one is not other

    def edit(self, pixels=True):
        """With no thumbnail left, a file is known again only while its pixels stay the same."""
        if photo := self.pick(lambda p: p.file):
            photo.version = photo.version[0] + 1, photo.version[1] + (pixels and not photo.erased)
            self.put(photo, photo.file)
        return photo

    def take_away(self):
        """For one scan."""
        self.scan()
        if photo := self.pick(lambda p: p.file):
            file = photo.file
            self.put(photo, None)
            self.scan()
            self.check()
            self.put(photo, file)
        return photo

    def scan(self, label_folders=False):
        scan(self.api.collection, self.root, label_folders=label_folders)
        for photo in self.photos:
            if not photo.uploaded:
                shown = photo.file and photo.file[:3] not in self.forgotten and not photo.deleted
                photo.name, photo.shown_version = photo.file if shown else None, photo.version
                photo.erased &= not shown
                if shown and label_folders and photo is not self.anchor:
                    self.label_by_folder(photo, photo.file[:3])
        if label_folders and sum(bool(p.name and not p.uploaded) for p in self.photos) == 1:
            self.label_by_folder(self.anchor, self.root.name)  # a flat folder is one class
        return True

    def label_by_folder(self, photo, folder):
        renamed = self.renamed.get(folder, folder)
        if not photo.label and photo.taken_off.isdisjoint((folder, renamed)):
            photo.label = folder if folder in self.classes else renamed
            self.classes.add(photo.label)

    def scan_with_labels(self):
        return self.scan(label_folders=True)

    def change_disk(self):
        self.scan()
        new = self.folder / f"disk-{next(self.numbers)}/photos"
        if self.rng.random() < 0.5:
            shutil.move(self.root, new)
        else:
            shutil.copytree(self.root, new)
            forget(self.api.collection, self.root)
        self.root = new
        if self.rng.random() < 0.5:
            self.edit(pixels=False)
        return self.scan()

    def forget(self):
        self.scan()
        folder = self.rng.choice(FOLDERS)
        self.api.ok("POST", "/admin/forget", json={"path": str(self.root / folder)})
        self.forgotten.add(folder)
        for photo in self.photos:
            if photo.name and not photo.uploaded and photo.name[:3] == folder:
                photo.name, photo.erased = None, True
        return True

    def take_in_again(self):
        self.scan()
        folder = self.rng.choice(sorted(self.forgotten) or FOLDERS)
        if folder not in self.forgotten:
            for photo in self.photos:
                photo.deleted &= not (photo.file and photo.file[:3] == folder)
        self.forgotten.discard(folder)
        self.api.ok("POST", "/admin/left-out/restore", json={"paths": [str(self.root / folder)]})
        self.api.work()
        return self.scan()

    def upload(self):
        photo = self.rng.random() < 0.5 and self.pick(lambda p: p.uploaded and p.name)
        if not photo:
            self.photos.append(photo := Photo(number := next(self.numbers), uploaded=True))
            photo.name = self.place(f"up-{number}.jpg")
        files = {"files": (photo.name, photo.data(photo.version))}
        self.api.ok("POST", "/images", files=files, data={"label_folders": "true"})
        self.label_by_folder(photo, photo.name[:3])
        return True

    def label(self):
        if photo := self.pick(lambda p: p.name):
            old, photo.label = photo.label, self.rng.choice(LABELS)
            photo.taken_off |= {old} - {photo.label}
            self.classes.add(photo.label)
            self.api.ok("PATCH", f"/images/{photo.id}", json={"label": photo.label})
        return photo

    def rename_class(self):
        if photo := self.pick(lambda p: p.name and p.label):
            old, new = photo.label, self.rng.choice(LABELS[:-1])
            self.api.ok("POST", "/labels/rename", json={"old": old, "new": new})
            for each in self.photos:
                each.label = new if each.label == old else each.label
                each.taken_off = {new if name == old else name for name in each.taken_off}
            if new != old:
                back = new not in self.classes and self.renamed.get(new) == old
                self.renamed = {a: new if b == old else b for a, b in self.renamed.items()}
                self.renamed |= {old: old if back else new}
                self.classes = self.classes - {old} | {new}
        return photo

    def delete(self):
        if photo := self.pick(lambda p: p.name and not self.is_altered(p)):
            self.api.ok("DELETE", f"/images/{photo.id}")
            photo.name, photo.label, photo.deleted, photo.erased = None, None, True, True
            photo.taken_off = set()
        return photo

    def train(self):
        labels = [photo.label for photo in self.photos if photo.name and photo.label]
        if enough := sum(labels.count(name) >= 2 for name in set(labels)) >= 2:
            job = self.api.run_job("/admin/retrain", method="em")
            assert job["status"] == "succeeded", job
        return enough

    def restart(self):
        self.api.collection.close()
        self.api = self.start()
        return True

    def back_up_and_restore(self):
        number = next(self.numbers)
        backup(self.api.collection, archive := self.folder / f"{number}.tar")
        self.api.collection.close()
        self.api = self.start(data_dir=self.folder / f"data-{number}", **self.empty_stores())
        restore(self.api.collection, archive)
        return True

    def check(self):
        shown = {photo.name: photo for photo in self.photos if photo.name}
        images = self.api.images()
        assert {n: i["label"] for n, i in images.items()} == {n: p.label for n, p in shown.items()}
        known = {photo.id for photo in self.photos}
        for name, photo in shown.items():
            assert photo.id == images[name]["id"] if photo.id else images[name]["id"] not in known
            photo.id = images[name]["id"]
        status = self.api.ok("GET", "/status")
        assert (status["images"], status["folders"]) == (len(shown), [str(self.root)])
        assert status["labelled"] == sum(bool(photo.label) for photo in shown.values())

        sought = self.rng.choice(list(shown.values()))
        data = sought.data(sought.shown_version)
        assert self.api.ok("GET", f"/images/{sought.id}")["sha256"] == sha256(data).hexdigest()
        found = self.api.search(data, k=200, mode="appearance", match=False)["results"]
        assert found[0]["id"] == sought.id
        assert sorted(each["name"] for each in found) == sorted(shown)

        blobs = self.api.collection.blobs
        thumbnails, uploads = set(blobs.digests("thumbnails")), set(blobs.digests("originals"))
        assert uploads == {d for photo in shown.values() if photo.uploaded for d in photo.digests}
        assert all(len(photo.digests & thumbnails) == 1 for photo in shown.values())
        assert not any(photo.digests & thumbnails for photo in self.photos if photo.erased)


WEIGHTS = {
    **dict.fromkeys(("scan", "label", "move", "edit"), 6),
    **dict.fromkeys(("save_new", "upload", "delete"), 4),
    **dict.fromkeys(("overwrite", "swap", "take_away", "scan_with_labels", "rename_class"), 2),
    **dict.fromkeys(("change_disk", "forget", "take_in_again"), 2),
    **dict.fromkeys(("train", "restart", "back_up_and_restore"), 1),
}


@pytest.mark.parametrize("run", range(RUNS))
@pytest.mark.parametrize("backend", ["embedded", "postgres"])
def test_the_collection_agrees_with_a_model(backend, run, start, environment, tmp_path, request):  # noqa: F811
    def empty_stores():
        if backend == "embedded":
            return {}
        server = request.getfixturevalue("servers")["DATABASE_URL"]
        bucket = f"{environment['LOOKALIKE_S3_URL']}-{next(owner.numbers)}"
        return {"database_url": stack.enter_context(new_database(server)), "s3_url": bucket}

    with ExitStack() as stack:
        owner = Owner(2 * run + (backend == "postgres"), tmp_path, start, empty_stores)
        # Dealt like cards, so that even a short run takes every kind of step.
        deck = [name for name, weight in WEIGHTS.items() for _ in range(weight)]
        steps = [
            name
            for _ in range(STEPS // len(deck) + 1)
            for name in owner.rng.sample(deck, len(deck))
        ]
        for name in steps[:STEPS]:
            owner.check()
            print(name, getattr(owner, name)())  # shown on a failure
        owner.check()
