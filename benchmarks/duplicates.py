"""Duplicates: how many copies are grouped, which is kept, and how long finding them takes.

python -m benchmarks.duplicates copies DATA     copies and edits of photos from DATA's sets
python -m benchmarks.duplicates notes DATA      copies that alone have a faint note
python -m benchmarks.duplicates others DATA     the groups among DATA's own files
"""

import io
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageOps

from app.collection import Collection
from app.images.duplicates.find import find_duplicates
from app.images.duplicates.listing import list_duplicates
from app.settings import Settings
from features.compare.files import File, compare_files
from tests.running import COMMAND

SETS = ("corel1k", "ucmerced", "grocery", "objects", "corel5k", "products")


def saved(picture, format="JPEG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def scaled(picture, factor, resample=Image.Resampling.BICUBIC):
    return picture.resize([int(side * factor) for side in picture.size], resample)


def captioned(picture):
    picture, (width, height) = picture.copy(), picture.size
    font = ImageFont.load_default(width // 12)
    place = width / 2, height * 0.88
    ImageDraw.Draw(picture).text(
        place, "Summer of 1998", "white", font, "mm", stroke_width=1, stroke_fill="black"
    )
    return picture


def noted(picture, chance, levels=30):
    """With a year in small, faint writing."""
    place = chance.uniform(0.1, 0.7) * picture.width, chance.uniform(0.1, 0.8) * picture.height
    font = ImageFont.load_default(max(12, picture.width // 30))
    ImageDraw.Draw(note := Image.new("RGB", picture.size)).text(place, "1962", (levels,) * 3, font)
    is_light = picture.convert("L").getpixel((place[0] + 8, place[1] + 6)) > 100
    return (ImageChops.subtract if is_light else ImageChops.add)(picture, note)


COPIES = {
    "half size": lambda p: saved(scaled(p, 0.5)),
    "quality 60": lambda p: saved(p, quality=60),
    "quality 95": lambda p: saved(p, quality=95),
    "WebP": lambda p: saved(p, "WEBP"),
    "enlarged at quality 30": lambda p: saved(scaled(p, 2), quality=30),
    "enlarged at quality 90": lambda p: saved(scaled(p, 1.5, Image.Resampling.LANCZOS), quality=90),
}
EDITS = {
    "cropped": lambda p: ImageOps.crop(
        p, (p.width // 5, p.height // 8, p.width // 10, p.height // 6)
    ),
    "mirrored": ImageOps.mirror,
    "turned": lambda p: p.rotate(90, expand=True),
    "grey": ImageOps.grayscale,
    "captioned": captioned,
}


def scanned(data_dir, folder):
    environment = os.environ | {"LOOKALIKE_DATA_DIR": str(data_dir)}
    subprocess.run([COMMAND, "add", folder], env=environment, check=False, capture_output=True)
    return Collection(Settings(data_dir=Path(data_dir)))


def timed_find(collection):
    for run in ("first", "again"):
        start = time.process_time()
        found = find_duplicates(collection, edited=True)
        print(f"{run}: {found}, {time.process_time() - start:.1f} s of CPU")


def sample(data, per_set, chance):
    return [
        p for s in SETS for p in chance.sample(sorted(Path(data, s).rglob("*.jpg")), int(per_set))
    ]


def notes(data, per_set="25", seed="7"):
    masters, missed = sample(data, per_set, chance := random.Random(seed)), Counter()
    for master in masters:
        file = File(master.read_bytes(), 10**8)
        picture = noted(Image.fromarray(file.pixels), chance)
        for name, make in COPIES.items():
            found = compare_files(file, File(make(picture), 10**8))
            missed[name] += bool(found and found.safe and found.better >= 0)
    for name, count in missed.items():
        print(f"{name}: {count} of {len(masters)} advised for deletion")


def copies(data, per_set="25", seed="7"):
    masters = sample(data, per_set, random.Random(seed))
    with TemporaryDirectory() as scratch:
        for number, master in enumerate(masters):
            (folder := Path(scratch, "photos", str(number))).mkdir(parents=True)
            picture = Image.open(master).convert("RGB")
            files = {name: make(picture) for name, make in COPIES.items()}
            files |= {name: saved(edit(picture), quality=85) for name, edit in EDITS.items()}
            for name, content in {**files, "the master": master.read_bytes()}.items():
                (folder / name).write_bytes(content)
        collection = scanned(Path(scratch, "data"), Path(scratch, "photos"))
        timed_find(collection)
        counts = Counter()
        for edited in (False, True):
            for group in list_duplicates(collection, edited=edited).items:
                paths = [Path(image.path) for image in group.images]
                counts["mixed", edited] += len({path.parent for path in paths}) > 1
                if "the master" in [path.name for path in paths]:
                    counts["kept", edited] += paths[0].name == "the master"
                    counts.update((path.name, edited) for path in paths)
                    named = zip(paths, group.images, strict=True)
                    counts.update((p.name, "named") for p, i in named if p.name in i.differences)
    share = {key: f"{count / len(masters):.1%}" for key, count in counts.items()}
    print(f"{len(masters)} masters; kept: {share['kept', False]}; mixed: {counts['mixed', False]}")
    for name in COPIES | EDITS:
        safe, edited, named = (share.get((name, each), "0%") for each in (False, True, "named"))
        print(f"{name}: {safe} safe, {edited} edited, {named} under that word")


def others(data):
    with TemporaryDirectory() as scratch:
        collection = scanned(scratch, data)
        timed_find(collection)
        for group in list_duplicates(collection).items:
            print(*(f"{each.name} {each.differences}" for each in group.images), sep=", ")


if __name__ == "__main__":
    {"copies": copies, "notes": notes, "others": others}[sys.argv[1]](*sys.argv[2:])
