import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from app.images.duplicates import comparison, find, places
from app.images.duplicates.candidates import similar_fingerprints
from app.progress import silent
from app.store.pictures import digest_of
from tests.features.compare.drawing import form, photo, saved, scaled

one_backend = pytest.mark.one_backend
MASTER, HALF = saved(photo(), quality=92), saved(scaled(photo(), 0.5))


def listed(api, **parameters):
    page = api.ok("GET", "/duplicates", params=parameters)
    assert page["total"] >= len(page["items"])
    return [[image["name"] for image in group["images"]] for group in page["items"]]


def found(api, **parameters):
    job = api.run_job("/admin/duplicates")
    assert job["status"] == "succeeded", job
    return listed(api, **parameters)


def resolve(api, keep, *delete):
    return api.post("/duplicates/resolve", json={"keep": keep, "delete": delete})


@pytest.fixture
def scan(api, cli, tmp_path):
    """Writes and scans files, and gives their ids by name."""

    def scan(files):
        for name, data in files.items():
            (path := tmp_path / "p" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        cli("add", tmp_path / "p")
        return {name.removeprefix("p/"): image["id"] for name, image in api.images().items()}

    return scan


def tails(groups):
    return [[name.removeprefix("p/") for name in group] for group in groups]


def test_copies_are_grouped_behind_their_master(api):
    assert found(api) == []
    api.upload(saved(scaled(photo(), 2), quality=30), "larger.jpg")
    api.upload(MASTER, "700 copy.jpg", key="again")
    master = api.upload(MASTER, "700.jpg", key="first")["id"]
    half = api.upload(HALF, "smaller.jpg")["id"]
    api.upload(saved(photo(1)), "other.jpg")
    assert api.ok("GET", "/duplicates")["stale"]
    assert found(api) == [["700.jpg", "700 copy.jpg", "larger.jpg", "smaller.jpg"]]
    page = api.ok("GET", "/duplicates")
    [group] = page["items"]
    assert (page["stale"], group["exact"], "enlarged" in group["reason"]) == (False, False, True)
    assert [(each["keep"], each["differences"]) for each in group["images"]] == [
        (True, []),
        (False, ["identical"]),
        (False, ["enlarged"]),
        (False, ["smaller"]),
    ]
    assert (group["images"][3]["size"], group["images"][3]["erases_upload"]) == (len(HALF), True)
    assert listed(api, offset=1) == listed(api, edited=True) == []

    api.ok("DELETE", f"/images/{master}")
    assert listed(api) == [["700 copy.jpg", "larger.jpg", "smaller.jpg"]]
    api.ok("POST", "/images/delete", json={"keys": ["again"]})
    assert (listed(api), api.ok("GET", "/duplicates")["stale"]) == ([], True)
    assert found(api) == [["larger.jpg", "smaller.jpg"]]
    api.ok("DELETE", f"/images/{half}")
    assert (listed(api), api.ok("GET", "/duplicates")["stale"]) == ([], False)


@one_backend
def test_edited_versions_are_listed_apart_and_forms_not_at_all(api, cli):
    captioned = photo()
    ImageDraw.Draw(captioned).text((60, 250), "Summer of 1998", "white", ImageFont.load_default(32))
    versions = {
        "cropped": photo().crop((60, 30, 360, 260)),
        "mirrored": ImageOps.mirror(photo()),
        "turned": photo().rotate(90, expand=True),
        "grey": photo().convert("L"),
        "captioned": captioned,
        "changed": photo(blink=True),
    }
    api.upload(MASTER, "master")
    for name, picture in (versions | {"a": form("138.00"), "b": form("972.41")}).items():
        api.upload(saved(picture, quality=90), name)
    assert found(api) == []
    [group] = api.ok("GET", "/duplicates", params={"edited": True})["items"]
    assert {each["name"]: each["differences"] for each in group["images"]} == {"master": []} | {
        name: [name] for name in versions
    }
    assert {each["keep"] for each in group["images"]} == {None}
    assert json.loads(cli("duplicates", "--edited", "--json"))["items"] == [group]


@one_backend
def test_small_steps_make_no_chain(api):
    for step in range(6):
        brighter = (np.asarray(photo()) * 0.9 + 1.3 * step).round().astype(np.uint8)
        api.upload(saved(Image.fromarray(brighter), quality=98 - step), str(step))
    groups = found(api)
    assert groups and all(abs(int(name) - int(group[0])) <= 1 for group in groups for name in group)


@one_backend
def test_a_pair_is_compared_once_and_a_long_search_is_a_second_job(api, monkeypatch):
    monkeypatch.setattr(find, "SEARCHED_AT_ONCE", 1)
    for name, data in {"a": MASTER, "b": HALF, "c": saved(ImageOps.mirror(photo()))}.items():
        api.upload(data, name)
    assert (found(api), listed(api, edited=True)) == ([["a", "b"]], [["a", "c"]])
    monkeypatch.delattr(comparison.Comparer, "_compare")
    assert (found(api), listed(api, edited=True)) == ([["a", "b"]], [["a", "c"]])


def test_resolving_merges_all_and_survives_a_second_click_and_a_second_tab(api):
    said = [{"price": 1, "by": {"a": 1}}, {"price": 2, "by": {"b": 2}, "shelf": "x"}]
    keep = api.upload(MASTER, label="mare", metadata=json.dumps(said[0]))["id"]
    copy = api.upload(HALF, label="stallion", key="sku", metadata=json.dumps(said[1]))["id"]
    stranger = api.upload(saved(photo(1)))["id"]
    found(api)
    assert resolve(api, keep, copy, stranger).status_code == 409
    assert resolve(api, keep, keep).status_code == 422
    first, second = (resolve(api, keep, copy).json() for _ in range(2))
    assert (first["deleted"], second["deleted"], first["kept"]) == (1, 0, second["kept"])
    assert (first["kept"]["labels"], first["kept"]["key"]) == (["mare", "stallion"], "sku")
    assert first["kept"]["metadata"] == {"price": [1, 2], "by": {"a": 1, "b": 2}, "shelf": "x"}
    assert api.ok("GET", "/images", params={"where": "price=2"})["total"] == 1
    assert resolve(api, copy, keep).status_code == 409
    assert api.get(f"/images/{keep}/file").content == MASTER


@one_backend
def test_the_command_says_that_a_copy_has_labels_to_hand_on(api, cli):
    api.upload(MASTER, label="mare")
    api.upload(HALF, label="mare")
    assert "hand those on" not in cli("duplicates")
    api.upload(saved(photo(), quality=50), label="stallion")
    assert "of their own: 1." in cli("duplicates")


def leftovers(cli):
    return sorted(map(os.path.basename, cli("duplicates", "--print0").split("\0")[:-1]))


def test_the_command_resolves_groups_and_prints_only_the_copies(api, cli, scan, tmp_path):
    other, odd = saved(photo(1)), '-a "b"\nc.jpg'
    files = {"a.jpg": MASTER, odd: HALF, "b.jpg": other, "b copy.jpg": other}
    ids = scan(files | {"private.jpg": saved(photo(2))})
    api.ok("DELETE", f"/images/{ids['private.jpg']}")
    api.ok("PATCH", f"/images/{ids['b copy.jpg']}", json={"label": "mare"})
    assert leftovers(cli) == []
    assert "do not go with" in cli("duplicates", "--resolve", "--edited", fails=True)
    assert "No group" in cli("duplicates", "--resolve", "--keep", ids["b copy.jpg"], fails=True)
    assert "collection: 1." in cli("duplicates", "--resolve", "--keep", ids["b.jpg"])
    assert (leftovers(cli), list(api.images(label="mare"))) == (["b copy.jpg"], ["b.jpg"])
    for count in (1, 0):
        assert f"collection: {count}." in cli("duplicates", "--resolve")
        assert leftovers(cli) == [odd, "b copy.jpg"]
    (tmp_path / "p" / odd).unlink()
    assert leftovers(cli) == ["b copy.jpg"]
    assert "since the last scan: 1." in cli("duplicates", "--print0")


def test_an_image_that_was_only_deleted_is_no_resolved_copy(api, cli, scan, tmp_path):
    ids = scan({"a.jpg": MASTER, "a copy.jpg": MASTER})
    cli("duplicates", "--resolve")
    cli("left-out", "--restore", tmp_path / "p/a copy.jpg")
    assert set(api.images()) == set(ids)
    api.ok("DELETE", f"/images/{api.images()['a copy.jpg']['id']}")
    assert leftovers(cli) == []


@one_backend
@pytest.mark.parametrize(
    "event", ["gone", "deleted", "linked", "rotten", "sidecar", "overwritten", "toned"]
)
def test_no_path_is_printed_once_deleting_it_would_lose_something(
    api, cli, scan, tmp_path, event, monkeypatch
):
    ids = scan({"a.jpg": MASTER, "a copy.jpg": MASTER})
    kept, copy = tmp_path / "p/a.jpg", tmp_path / "p/a copy.jpg"
    cli("duplicates", "--resolve")
    assert leftovers(cli) == ["a copy.jpg"]
    if event in ("gone", "linked"):
        kept.unlink()
    match event:
        case "deleted":
            api.ok("DELETE", f"/images/{ids['a.jpg']}")
        case "linked":
            kept.symlink_to(copy)
        case "rotten":  # which leaves the size and the times as they were
            stamps = {path.stat().st_ino: places.stamp_of(path.stat()) for path in (kept, copy)}
            monkeypatch.setattr(places, "stamp_of", lambda status: stamps[status.st_ino])
            kept.write_bytes(MASTER[:-9] + bytes(9))
        case "sidecar":
            copy.with_suffix(".txt").write_text("Grandmother, on the left")
        case "overwritten":
            copy.write_bytes(saved(photo(1)))
        case "toned":
            copy.write_bytes(saved(photo().convert("L")))
            assert list(scan({})) == ["a.jpg"]
    assert leftovers(cli) == []


def test_two_tabs_at_once_cannot_delete_both(api, start):
    one, other = (api.upload(MASTER, key=key)["id"] for key in "ab")
    found(api)
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(resolve, (api, start()), (one, other), (other, one)))
    assert sorted(each.status_code for each in answers) == [200, 409]
    [left] = api.images().values()
    assert api.get(f"/images/{left['id']}/file").content == MASTER


def test_not_duplicates_lasts_and_can_be_undone(api):
    ids = [
        api.upload(data, name, key=name)["id"]
        for name, data in zip("abc", (MASTER, MASTER, HALF), strict=True)
    ]
    assert found(api) == [["a", "b", "c"]]
    body = {"ids": ids[2:], "others": ids[:2]}
    first, again = (api.ok("POST", "/duplicates/dismissals", json=body) for _ in range(2))
    assert (first, listed(api)) == (again, [["a", "b"]])
    assert resolve(api, ids[0], ids[2]).status_code == 409
    api.ok("DELETE", f"/images/{ids[2]}")
    api.upload(HALF, "c")
    assert found(api) == [["a", "b"]]
    both = api.ok("POST", "/duplicates/dismissals", json={"ids": ids[:2]})
    assert listed(api) == found(api) == []
    for each in (first, both):
        api.ok("DELETE", f"/duplicates/dismissals/{each['id']}")
    assert found(api) == [["a", "b", "c"]]
    api.refusal(404, "DELETE", f"/duplicates/dismissals/{both['id']}")
    api.refusal(422, "POST", "/duplicates/dismissals", json={"ids": ids[:1]})


@one_backend
def test_links_are_one_file_and_libraries_are_left_alone(api, scan, tmp_path):
    library = "Photos.photoslibrary/originals/0/"
    scan({"originals/a.jpg": MASTER, f"{library}b.jpg": saved(scaled(photo(1), 0.5))})
    os.symlink(tmp_path / "p/originals/a.jpg", tmp_path / "p/0.jpg")
    os.link(tmp_path / "p/originals/a.jpg", tmp_path / "p/hard link.jpg")
    scan({"b.jpg": saved(photo(1), quality=92)})
    assert found(api) == []
    scan({"c.jpg": MASTER, f"{library}d.jpg": saved(photo(2)), "d.jpg": saved(photo(2))})
    assert sorted(tails(found(api))) == [[f"{library}d.jpg", "d.jpg"], ["originals/a.jpg", "c.jpg"]]


@one_backend
def test_nothing_goes_while_the_kept_file_is_away_or_changed(api, scan, tmp_path):
    keep = scan({"a.jpg": MASTER})["a.jpg"]
    copy = api.upload(HALF, "b.jpg")["id"]
    assert tails(found(api)) == [["a.jpg", "b.jpg"]]
    path = tmp_path / "p/a.jpg"
    for spoil in (path.unlink, lambda: path.write_bytes(MASTER[:-9] + bytes(9))):
        spoil()
        page = api.ok("GET", "/duplicates")
        assert (page["items"], page["total"], page["unchecked"]) == ([], 0, 1)
        assert "nothing was deleted" in resolve(api, keep, copy).json()["error"]["message"]
    assert found(api) == []
    path.write_bytes(MASTER)
    assert tails(found(api)) == [["a.jpg", "b.jpg"]]
    assert resolve(api, keep, copy).json()["deleted"] == 1


@one_backend
def test_a_copy_with_a_sidecar_of_its_own_stays(api, scan, tmp_path):
    scan({"a.jpg": MASTER, "b copy.jpg": MASTER, "b copy.MOV": b"live", "c.jpg": HALF})
    assert tails(found(api)) == [["b copy.jpg", "a.jpg", "c.jpg"]]
    (tmp_path / "p/c.jpg.xmp").write_text("Aunt May")
    assert tails(listed(api)) == tails(found(api)) == [["b copy.jpg", "a.jpg"]]
    [group] = api.ok("GET", "/duplicates", params={"edited": True})["items"]
    assert [each["differences"] for each in group["images"]] == [[], ["metadata"]]
    (tmp_path / "p/b copy.xmp").write_text("Aunt May")
    assert tails(found(api)) == [["b copy.jpg", "a.jpg", "c.jpg"]]


@one_backend
def test_a_real_file_is_kept_before_an_upload_or_a_link(api, scan, tmp_path):
    api.upload(MASTER, "a.jpg")
    scan({"IMG_0001.jpg": MASTER})
    (tmp_path / "outside.jpg").write_bytes(MASTER)
    os.symlink(tmp_path / "outside.jpg", tmp_path / "p/b.jpg")
    scan({})
    assert tails(found(api)) == [["IMG_0001.jpg", "a.jpg", "b.jpg"]]


@one_backend
def test_no_file_is_given_up_for_an_upload_that_is_lost(api, scan):
    api.upload(MASTER, "a.jpg")
    scan({"b.jpg": HALF})
    assert tails(found(api)) == [["a.jpg", "b.jpg"]]
    api.collection.blobs.delete("originals", digest_of(MASTER))
    assert (found(api), api.ok("GET", "/duplicates")["unchecked"]) == ([], 1)


@one_backend
def test_the_kept_file_may_move_after_its_twin_was_deleted(api, scan, tmp_path):
    ids = scan({"a.jpg": MASTER, "b.jpg": MASTER, "other.jpg": saved(photo(1))})
    found(api)
    assert resolve(api, ids["a.jpg"], ids["b.jpg"]).json()["deleted"] == 1
    os.replace(tmp_path / "p/a.jpg", tmp_path / "p/c.jpg")
    (tmp_path / "p/b.jpg").unlink()
    assert scan({}) == {"c.jpg": ids["a.jpg"], "other.jpg": ids["other.jpg"]}


def test_close_fingerprints_are_found_among_many_without_comparing_all_pairs():
    random = np.random.default_rng(0)
    prints = random.integers(0, 2**64, 20_000, np.uint64)
    for row in range(500):
        flipped = sum(1 << int(bit) for bit in random.choice(64, row % 8, replace=False))
        prints[row + 500] = prints[row] ^ np.uint64(flipped)
    prints[10_000:] = 0  # blank pages
    pairs = similar_fingerprints(prints, silent)
    assert sum(other == one + 500 for one, other in pairs[pairs[:, 0] < 500]) >= 495
    assert len(pairs) < 15 * len(prints)
