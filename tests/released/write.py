"""Keep an untidy collection as this release stores it, with the answers that it gives.

    python -m tests.servers BIN python -m tests.released.write

This makes a folder named after the version, with four archives: the scanned `drive`, a data
`folder`, a `postgres` dump with its bucket, and a `backup` of the folder. The answers lie beside
the drive's files.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tomllib
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from obstore.store import S3Store

from tests.drawing import KINDS, draw
from tests.running import COMMAND, TOKEN, Server, process_environment
from tests.servers import new_database

DRIVE = Path("/tmp/lookalike-released")
MISSING, DELETED, BROKEN = "dots/3.jpg", "stripes/3.jpg", "dots/broken.jpg"
IDENTICAL = ("loose0.jpg", "loose0 copy.jpg")
DISMISSED = ("loose2.jpg", "loose2 too.jpg")
RENAMED = ("boxes", "boîtes")  # after the first model was trained
# The last stays active, the one before it ready, and the first loses its vectors.
METHODS = ("cgp", "kdem", "cfs-em")
FILTERS = (
    "label=boîtes",
    "guess=dots",
    "guess=boîtes&labelled=false",
    "folder=stripes",
    "name=LOOSE",
    "key=sku-dots-0",
    "where=price<=1&where=size.width>10",
    "where=tags=sale",
    "not_label=dots",
    "skipped=true",
    "q=harbour",
    "taken_to=1959",
)
READS = (
    *("/status", "/labels", "/guesses", "/folders", "/admin/keys", "/models"),
    *("/keywords", "/admin/left-out", "/admin/ignore", "/admin/skipped"),
    *(f"/models/{number}{part}" for number in (1, 2, 3) for part in ("", "/map")),
)
SEARCHES = ("", "mode=appearance", "group_by=product", "crop=0,0,0.7,1", *FILTERS)
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:DateTimeOriginal="1955-06-01T12:00:00">
<dc:subject><rdf:Bag><rdf:li>harbour</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def small(kind, seed, size=(48, 36)):
    return draw(kind, seed, size=size, quality=60, optimize=True)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def get(api, path):
    return api.get(path).raise_for_status().json()


def post(api, path, **options):
    return api.post(path, **options).raise_for_status().json()


def listing(api, options=""):
    return get(api, f"/images?limit=100&{options}")["items"]


def contents(api):
    """What is stored. A scanned file gives only a status while its drive is unplugged."""
    found = {path: get(api, path) for path in READS}
    found |= {options: [image["id"] for image in listing(api, options)] for options in FILTERS}
    found["images"] = [get(api, f"/images/{image['id']}") for image in listing(api)]
    for image in found["images"]:
        for part in ("thumbnail", "file"):
            response = api.get(f"/images/{image['id']}/{part}")
            image[part] = sha256(response.content) if response.is_success else response.status_code
    return found


def searches(api, query):
    """What depends on the active model. Each search is long enough to list all that it finds."""
    files = {"file": query}
    found = {options: post(api, f"/search?k=100&{options}", files=files) for options in SEARCHES}
    found["marks"] = post(api, "/search?k=100", data={"positive": [1, 2], "negative": 9})
    found["similar"] = get(api, "/images/2/similar?k=100")
    guesses = {image["name"]: image["guess"] for image in listing(api)}
    return {"searches": found, "guesses": guesses}


def bucket(settings):
    return S3Store.from_url(
        settings["LOOKALIKE_S3_URL"],
        endpoint=settings["LOOKALIKE_S3_ENDPOINT"],
        access_key_id=settings["LOOKALIKE_S3_ACCESS_KEY"],
        secret_access_key=settings["LOOKALIKE_S3_SECRET_KEY"],
        client_options={"allow_http": True},
    )


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def draw_drive(folder):
    files = {f"{kind}/{seed}.jpg": small(kind, seed) for kind in KINDS for seed in range(4)}
    files |= {f"loose{seed}.jpg": small(kind, 10 + seed) for seed, kind in enumerate(KINDS)}
    files[IDENTICAL[1]] = files[IDENTICAL[0]]
    files["saved again.jpg"] = draw("stripes", 11, size=(48, 36), quality=62)
    files[os.fsdecode(b"stripes/old/caf\xe9.jpg")] = small("stripes", 20)
    files[BROKEN] = small("dots", 21)[:200]
    files["notes.txt"] = b"No picture."
    files["loose2.xmp"] = XMP
    files["private/0.jpg"], files["dots/0_thumb.jpg"] = small("dots", 22), small("dots", 23)
    files[DISMISSED[1]] = files[DISMISSED[0]]
    for name, data in files.items():
        put(folder / name, data)


def command(settings, *arguments):
    subprocess.run([COMMAND, *arguments], env=process_environment(settings), check=True)


def upload(api, kind, number, label):
    metadata = {"price": number, "product": kind, "size": {"width": 10 + number}}
    metadata["tags"] = ["new", "sale"][: number + 1]
    fields = {"key": f"sku-{kind}-{number}", "label": label, "metadata": json.dumps(metadata)}
    files = {"files": (f"shop/é {kind} {number}.jpg", small(kind, 30 + number))}
    return post(api, "/images", files=files, data=fields)["items"][0]["id"]


def decide(api, ids):
    """One of each thing that a person can say about an image."""
    statements = {
        "loose1.jpg": {"no_class": True},
        "loose2.jpg": {"not_labels": ["dots"], "skipped": True},
        "boxes/0.jpg": {"confirmed": True},
        "dots/1.jpg": {"add_labels": ["stripes"]},
        "dots/2.jpg": {"label": None},
    }
    for name, said in statements.items():
        api.patch(f"/images/{ids[name]}", json=said).raise_for_status()
    post(api, "/admin/forget", json={"path": str(DRIVE / "private")})
    post(api, "/duplicates/dismissals", json={"ids": [ids[name] for name in DISMISSED]})


def fill(settings, server):
    """Use the collection as its owner might. Gives what the API will not tell again."""
    api = server.api

    def run(path, **body):
        job = server.finished(post(api, path, json=body or None))
        assert job["status"] == "succeeded", job
        return job

    command(settings, "ignore", "*_thumb.jpg")
    command(settings, "add", DRIVE, "--labels", "folders")
    scanned = {image["name"]: image for image in listing(api)}
    decide(api, {name: image["id"] for name, image in scanned.items()})
    for kind in KINDS:
        upload(api, kind, 0, kind)
        upload(api, kind, 1, "")
    for number, method in enumerate(METHODS, 1):
        job = run("/admin/retrain", method=method)
        post(api, f"/admin/models/{number}/activate")
        if number == 1:
            post(api, "/labels/rename", json=dict(zip(("old", "new"), RENAMED, strict=True)))

    # The index's snapshot knows nothing of these changes.
    (DRIVE / MISSING).unlink()
    command(settings, "add", DRIVE)
    api.delete(f"/images/{scanned[DELETED]['id']}").raise_for_status()
    upload(api, "boxes", 2, "")
    last_id = upload(api, "dots", 2, "")
    api.delete(f"/images/{last_id}").raise_for_status()

    run("/admin/duplicates")
    keys = [post(api, "/admin/keys", json={"name": name}) for name in ("shop", "revoked")]
    api.delete(f"/admin/keys/{keys[1]['id']}").raise_for_status()
    tokens = {key["name"]: key["token"] for key in keys}
    told = {"tokens": tokens, "job": job, "missing": scanned[MISSING], "last_id": last_id}
    return told | {"duplicates": get(api, "/duplicates")}


def record(settings, given, keep):
    """Fill a collection, `keep` it, and give its answers with the drive unplugged."""
    settings = settings | {"LOOKALIKE_ADMIN_TOKEN": TOKEN, "LOOKALIKE_EXACT_LIMIT": "8"}
    shutil.copytree(given / "drive", DRIVE)
    try:
        with Server(settings) as server:
            answers = fill(settings, server)
            server.process.terminate()
            server.process.wait()
    finally:
        shutil.rmtree(DRIVE)
    keep(settings)
    with Server(settings) as server:
        answers["contents"] = contents(server.api)
        for number in (3, 2, 1):
            job = post(server.api, f"/admin/models/{number}/activate")
            if "status" in job:
                server.finished(job)
            answers[f"model {number}"] = searches(server.api, (given / "query.jpg").read_bytes())
    return json.dumps(answers)


def write_folder(scratch):
    def keep(settings):
        shutil.copytree(scratch / "live", scratch / "folder/data")
        (scratch / "backup").mkdir()
        command(settings, "backup", scratch / "backup/backup.tar")

    answers = record({"LOOKALIKE_DATA_DIR": str(scratch / "live")}, scratch / "drive", keep)
    (scratch / "drive/folder.json").write_text(answers)


def write_postgres(scratch):
    def keep(settings):
        store = bucket(settings)
        for name in (each["path"] for each in store.list().collect()):
            put(scratch / "postgres/bucket" / name, store.get(name).bytes())
        dump = Path(os.environ["TEST_SERVERS_BIN"], "pg_dump")
        subprocess.run([dump, "--no-owner", "-f", scratch / "postgres/dump.sql", url], check=True)

    s3 = {k.replace("TEST", "LOOKALIKE"): v for k, v in os.environ.items() if "TEST_S3_" in k}
    s3["LOOKALIKE_S3_URL"] += f"/{uuid.uuid4().hex}"
    with new_database(os.environ["TEST_DATABASE_URL"]) as url:
        settings = {"LOOKALIKE_DATA_DIR": str(scratch / "unused"), "LOOKALIKE_DATABASE_URL": url}
        # This covers a second feature set, and keeps the graphs' axes small.
        settings["LOOKALIKE_FEATURES"] = "paper"
        answers = record(settings | s3, scratch / "drive", keep)
    (scratch / "drive/postgres.json").write_text(answers)


def write(scratch, target):
    draw_drive(scratch / "drive/drive")
    put(scratch / "drive/query.jpg", small("boxes", 99))
    write_folder(scratch)
    write_postgres(scratch)
    target.mkdir()
    for name in ("drive", "folder", "postgres", "backup"):
        with tarfile.open(target / f"{name}.tar.xz", "w:xz", format=tarfile.GNU_FORMAT) as tar:
            tar.add(scratch / name, ".")


if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    with TemporaryDirectory() as scratch:
        write(Path(scratch), Path(__file__).with_name(project["version"]))
