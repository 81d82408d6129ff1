"""A release's archives, opened as the collection that the API and the commands then use."""

import io
import json
import os
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from app.admin.archive import CHECKSUMS, MARKER
from tests.app.conftest import cli, configure, start  # noqa: F401
from tests.released.write import DRIVE, bucket
from tests.running import TOKEN
from tests.servers import new_database

HERE = Path(__file__).parent


def unpack(path, folder):
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture
def environment(tmp_path):
    return {"LOOKALIKE_DATA_DIR": str(tmp_path / "data"), "LOOKALIKE_ADMIN_TOKEN": TOKEN}


@pytest.fixture(params=[path.parent.name for path in sorted(HERE.glob("*/drive.tar.xz"))])
def release(request):
    return HERE / request.param


@pytest.fixture(params=["folder", "postgres", "backup", "backup-into-postgres"])
def source(request):
    return request.param


@pytest.fixture
def recorded(release, source, tmp_path):
    """The release's answers. Beside them in `tmp_path` lie query.jpg and the drive's files."""
    unpack(release / "drive.tar.xz", tmp_path)
    name = "postgres" if source == "postgres" else "folder"
    return json.loads((tmp_path / f"{name}.json").read_text())


@pytest.fixture
def open_release(release, source, tmp_path, request, configure, start, cli):  # noqa: F811
    """Gives the API. `drive` is a path as long as DRIVE, which takes its place in the store."""

    def open_release(drive=DRIVE):
        unpack(release / f"{source.partition('-')[0]}.tar.xz", tmp_path)
        for name in ("data/lookalike.db", "dump.sql", "backup.tar"):
            if (tmp_path / name).exists():
                _replace(tmp_path / name, os.fsencode(DRIVE), os.fsencode(drive))
        if source.startswith("backup") and drive != DRIVE:
            _drop_checksums(tmp_path / "backup.tar")
        configure(exact_limit=8)
        if source == "postgres":
            configure(**_load_dump(request.getfixturevalue("servers"), tmp_path, cleanup))
        if source == "backup-into-postgres":
            stores = request.getfixturevalue("shared_stores")
            configure(**{k.removeprefix("LOOKALIKE_"): v for k, v in stores.items()})
        if source.startswith("backup"):
            cli("restore", tmp_path / "backup.tar")
        return start()

    with ExitStack() as cleanup:
        yield open_release


def _replace(path, old, new):
    """A dump spells paths in hexadecimal."""
    assert len(old) == len(new)
    path.write_bytes(
        path.read_bytes().replace(old, new).replace(old.hex().encode(), new.hex().encode())
    )


def _drop_checksums(path):
    """Which the changed paths no longer fit."""
    with tarfile.open(fileobj=io.BytesIO(path.read_bytes())) as old, tarfile.open(path, "w") as new:
        for member in old:
            if member.name not in (MARKER, CHECKSUMS):
                new.addfile(member, old.extractfile(member))


def _load_dump(servers, folder, cleanup):
    url = cleanup.enter_context(new_database(servers["DATABASE_URL"]))
    psql = [Path(servers["SERVERS_BIN"], "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, "-f", folder / "dump.sql", url], check=True, stdout=subprocess.DEVNULL)
    s3 = {name: value for name, value in servers.items() if name.startswith("S3_")}
    s3["S3_URL"] += f"/{url.rpartition('/')[2]}"
    store = bucket({f"LOOKALIKE_{name}": value for name, value in s3.items()})
    for path in (folder / "bucket").glob("*/*/*"):
        store.put(path.relative_to(folder / "bucket").as_posix(), path.read_bytes())
    return {"database_url": url, **s3}
