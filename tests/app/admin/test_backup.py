import tarfile
from contextlib import closing

import pytest

from app.admin.archive import tar_header
from app.admin.auth import create_key, list_keys
from app.admin.backup import backup, restore
from app.collection import Collection
from app.errors import Invalid
from app.ingest.pipeline import prepare
from app.ingest.upload import Upload, upload
from app.settings import Settings
from app.store.blobs import KINDS
from app.store.pictures import digest_of, sweep_blobs
from tests.drawing import draw, fill_folder


@pytest.mark.one_backend
def test_uploads_deleted_or_replaced_during_a_backup_are_not_restored_without_a_file(
    start, tmp_path
):
    api = start()
    deleted = api.upload(draw(seed=1))["id"]
    api.upload(draw(seed=2), key="sku")
    changes = [
        lambda: api.upload(draw(seed=3), key="sku"),
        lambda: api.ok("DELETE", f"/images/{deleted}"),
    ]

    def change(share, stage):
        while changes and stage == "Copying pictures":
            changes.pop()()

    backup(api.collection, tmp_path / "backup.tar", change)
    assert not changes
    restored = start(data_dir=tmp_path / "restored")
    restore(restored.collection, tmp_path / "backup.tar")
    items = restored.ok("GET", "/images")["items"]
    assert "sku" in [image["key"] for image in items]
    assert all(restored.get(f"/images/{image['id']}/file").is_success for image in items)


def stored(api):
    return {kind: set(api.collection.blobs.digests(kind)) for kind in KINDS}


@pytest.fixture
def saved(start, tmp_path):
    """A backup of an embedded collection with three uploads and a key."""
    settings = Settings(data_dir=tmp_path / "source", database_url=None, s3_url=None)
    with closing(Collection(settings)) as source:
        files = [draw(seed=n) for n in range(3)]
        upload(source, [Upload(f"{n}.jpg", len(f), lambda f=f: f) for n, f in enumerate(files)])
        create_key(source, "old", "read")
        backup(source, tmp_path / "backup.tar")
    return tmp_path / "backup.tar"


def zeroed(path, name, header=False):
    with tarfile.open(path) as archive:
        member = next(each for each in archive if each.name.startswith(name))
    data = bytearray(path.read_bytes())
    at = member.offset if header else member.offset_data + member.size // 2
    data[at : at + 16] = bytes(16) if any(data[at : at + 16]) else b"x" * 16
    (copy := path.with_name("damaged.tar")).write_bytes(data)
    return copy


def test_any_damage_is_refused_and_leaves_nothing(api, saved):
    for name in ("originals", "thumbnails", "lookalike.db", "checksums"):
        for header in (False, True):
            with pytest.raises(Invalid, match="damaged"):
                restore(api.collection, zeroed(saved, name, header))
            assert stored(api) == {"originals": set(), "thumbnails": set()}
    assert api.images() == {}
    assert restore(api.collection, zeroed(saved, "originals"), skip_damaged=True).lost_uploads == 1
    assert sorted(api.get(f"/images/{n}/file").status_code for n in (1, 2, 3)) == [200, 200, 409]


def test_a_running_server_sees_a_restore_and_keeps_its_keys(api, start, saved):
    token = create_key(api.collection, "new", "read").token
    assert api.images() == {} and api.search(draw())["results"] == []
    assert restore(start().collection, saved).kept_keys == 1
    assert len(api.images()) == len(api.search(draw())["results"]) == 3
    assert [key.name for key in list_keys(api.collection)] == ["old", "new"]
    assert api.get("/images", headers={"Authorization": f"Bearer {token}"}).is_success


def test_commands_that_read_create_nothing(cli, tmp_path):
    for command in (["backup", tmp_path / "b.tar"], ["status"], ["check"], ["keys"]):
        assert "There is no collection" in cli(*command, fails=True)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_upload_is_neither_served_nor_saved_until_sent_again(api, cli, tmp_path):
    api.upload(data := draw())
    api.collection.blobs.put("originals", digest_of(data), data[:-9])
    assert "damaged" in api.refusal(409, "GET", "/images/1/file")
    assert "image 1 is damaged" in cli("backup", tmp_path / "b.tar", fails=True)
    assert "uploaded file of image 1" in cli("check", "--repair", fails=True)
    api.upload(data)
    assert "is sound" in cli("check")


def test_check_repairs_thumbnails_and_leftovers(api, cli):
    blobs = api.collection.blobs
    blobs.put("originals", "ab" * 32, b"from elsewhere")
    assert "right database" in cli("check", "--repair", fails=True)
    api.upload(data := draw())
    blobs.put("thumbnails", digest_of(data), b"")
    (left := api.collection.settings.data_dir / ".lookalike-abcd1234").mkdir()
    (left / "lookalike.db").touch()
    assert "Problems left: 3" in cli("check", fails=True)
    assert cli("check", "--repair").count("Repaired") == 3
    assert stored(api) == {kind: {digest_of(data)} for kind in KINDS} and not left.exists()
    assert cli("check") == "The collection is sound.\n"


def test_the_sweep_erases_what_a_crash_left_and_nothing_else(api, monkeypatch):
    monkeypatch.setattr("app.store.loose_blobs.GRACE_SECONDS", 0)
    api.upload(draw(seed=1))
    api.collection.blobs.put("originals", "ab" * 32, b"of another collection")
    before = stored(api)
    prepare(api.collection, {digest_of(draw(seed=2)): draw(seed=2)}, keep_originals=True)
    assert stored(api) != before
    sweep_blobs(api.collection.database, api.collection.blobs)
    assert stored(api) == before


def test_deleted_and_forgotten_pictures_leave_no_thumbnail(api, cli, tmp_path):
    cli("add", photos := fill_folder(tmp_path / "photos", 1))
    api.ok("DELETE", f"/images/{api.images()['boxes/0.jpg']['id']}")
    cli("forget", photos / "dots")
    cli("backup", tmp_path / "b.tar")
    with tarfile.open(tmp_path / "b.tar") as archive:
        kept = {name.split("/")[1] for name in archive.getnames() if "/" in name}
    assert kept == stored(api)["thumbnails"] == {digest_of((photos / "stripes/0.jpg").read_bytes())}


@pytest.mark.parametrize("size", [0, 18_328, 8**11 - 1, 8**11, 2**50])
@pytest.mark.parametrize("name", ["lookalike.db", f"thumbnails/{'f' * 64}"])
def test_headers_are_those_of_tarfile(name, size):
    member = tarfile.TarInfo(name)
    member.size = size
    assert tar_header(name, size) == member.tobuf(tarfile.GNU_FORMAT)
