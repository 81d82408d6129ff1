import errno
import io
import json
import shutil
import threading

import pytest
from PIL import Image, ImageOps
from sqlalchemy import delete, insert, select, update

from app.index import keypoints as indexing
from app.jobs.worker import Upkeep
from app.search.query import Query, search
from app.store.filters import PUBLIC
from app.store.jobs import list_jobs
from app.store.keypoints import awaiting_keypoints, keypoints
from app.store.tables import pictures
from benchmarks.matching_edits import jpeg
from tests.features.local.pictures import scene


def edited(seed):
    """Grey, mirrored and cut: nothing that descriptors would find."""
    return jpeg(ImageOps.mirror(scene(seed).crop((0, 0, 288, 192))).convert("L"))


def hold(api, *seeds):
    return [api.upload(jpeg(scene(seed), 90))["id"] for seed in seeds]


def matched(api, data, **parameters):
    return [each["id"] for each in api.search(data, mode="match", **parameters)["results"]]


def test_the_original_comes_first_and_says_where(api):
    ids = hold(api, *range(5))
    answer = api.search(edited(3))
    first, *others = answer["results"]
    assert (first["id"], answer["matching"], len(others)) == (ids[3], True, 4)
    assert (first["match"]["mirrored"], first["match"]["rotation"]) == (True, 0)
    assert max(first["match"]["image"], key=sum) == pytest.approx([0.75, 0.75], abs=0.01)
    assert all(each["match"] is None and each["score"] <= first["score"] for each in others)
    assert matched(api, edited(3)) == [ids[3]]
    assert matched(api, edited(9)) == []
    plain = api.search(edited(3), match=False)
    assert not plain["matching"] and not any(each["match"] for each in plain["results"])


@pytest.mark.one_backend
@pytest.mark.parametrize("upright", [False, True])
def test_a_panorama_matches_its_copy(api, upright):
    def panorama(first):
        strip = Image.new("RGB", (6 * 360, 270))
        for n in range(6):
            strip.paste(scene(first + n).resize((360, 270)), (360 * n, 0))
        return strip.rotate(90, expand=True) if upright else strip

    ids = [api.upload(jpeg(panorama(first), 90))["id"] for first in (10, 20)]
    [found] = api.search(jpeg(panorama(10).reduce(2)), mode="match")["results"]
    assert found["id"] == ids[0]
    across, down = zip(*found["match"]["image"], strict=True)
    assert min(max(across) - min(across), max(down) - min(down)) > 0.9
    copy = api.upload(jpeg(panorama(10), 60))["id"]
    similar = api.ok("GET", f"/images/{ids[0]}/similar?mode=match")["results"]
    assert [each["id"] for each in similar] == [copy]


def test_a_crop_s_overlap_is_in_fractions_of_the_whole_query(api):
    _, second = hold(api, 0, 1)
    pair = Image.new("RGB", (768, 256))
    for seed in (0, 1):
        pair.paste(scene(seed), (384 * seed, 0))
    assert len(matched(api, jpeg(pair))) == 2
    [found] = api.search(jpeg(pair), mode="match", crop="0.5,0,1,1")["results"]
    assert found["id"] == second
    assert min(found["match"]["query"], key=sum) == pytest.approx([0.5, 0], abs=0.01)


def test_many_copies_are_paged_filtered_grouped_and_deleted(start):
    api, other = start(), start()
    hold(api, 1, 2)
    assert matched(other, edited(0)) == []
    copies = [
        api.upload(jpeg(scene(0), 60 + n), metadata=json.dumps({"n": n, "odd": n % 2}))["id"]
        for n in range(30)
    ]
    whole = other.search(edited(0), k=40)["results"]
    assert {each["id"] for each in whole[:30] if each["match"]} == set(copies)
    scores = [each["score"] for each in whole]
    assert scores == sorted(scores, reverse=True)
    pages = [other.search(edited(0), k=11, offset=at)["results"] for at in (0, 11, 22)]
    assert [each for page in pages for each in page] == whole
    assert matched(other, edited(0), where="n=17") == [copies[17]]
    assert len(matched(other, edited(0), group_by="odd")) == 2
    assert matched(other, edited(0), min_score=0.9999) == []
    similar = f"/images/{copies[0]}/similar?mode=match&k=40&exclude_same=odd"
    assert {each["id"] for each in other.ok("GET", similar)["results"]} == set(copies[1::2])
    api.ok("POST", "/images/delete", json={"ids": copies[:-1]})
    assert matched(other, edited(0)) == copies[-1:]


@pytest.mark.one_backend
def test_a_picture_without_keypoints_finds_its_copy(api):
    skies = [
        ImageOps.colorize(Image.linear_gradient("L"), top, "white") for top in ("#36c", "#c63")
    ]
    blue = api.upload(jpeg(skies[0], 90))["id"]
    assert matched(api, jpeg(skies[0].reduce(2))) == [blue]
    assert matched(api, jpeg(skies[1])) == []
    assert api.search(jpeg(skies[0], 90))["results"][0]["score"] == 1


@pytest.mark.one_backend
def test_all_copies_without_keypoints_match_whatever_is_marked(api):
    sky = ImageOps.colorize(Image.linear_gradient("L"), "#36c", "white")
    copies = {api.upload(jpeg(sky, 80 + n))["id"] for n in range(11)}
    liked, query = hold(api, *range(8)), jpeg(sky.reduce(2))
    assert set(matched(api, query)) == copies
    for marks in ({"positive": liked[:3]}, {"negative": [min(copies)]}):
        answer = api.ok("POST", "/search?mode=match", files={"file": query}, data=marks)
        assert {each["id"] for each in answer["results"]} == copies - {*marks.get("negative", [])}


@pytest.mark.one_backend
def test_an_index_file_that_is_overwritten_in_use_is_written_again(api, monkeypatch):
    monkeypatch.setattr(indexing, "UNSAVED_LIMIT", 2)
    ids = hold(api, *range(4))
    assert matched(api, edited(2)) == [ids[2]]
    [file] = api.collection.keypoints.folder.glob("*.*")
    file.write_bytes(bytes(file.stat().st_size))
    assert matched(api, edited(2)) == [ids[2]]


@pytest.mark.one_backend
def test_lost_thumbnails_are_drawn_again_and_a_silent_store_is_no_verdict(api, monkeypatch):
    ids = hold(api, 0, 1)
    shutil.rmtree(api.collection.settings.data_dir / "thumbnails")
    assert matched(api, edited(0)) == ids[:1]

    def fail(*_):
        raise OSError(errno.EIO, "the server does not answer")

    monkeypatch.setattr(api.collection.blobs, "get", fail)
    answer = api.search(edited(0))
    assert len(answer["results"]) == 2 and "does not answer" in answer["warning"]
    public = search(api.collection, Query(lambda: edited(0), filter=PUBLIC))
    assert public.warning == "Matches may be missing. A thumbnail cannot be read."
    query = {"files": {"file": edited(0)}}
    assert "cannot be told" in api.refusal(503, "POST", "/search?mode=match", **query)


@pytest.mark.parametrize("damage", ["none", "lost", "cut short", "zeros"])
def test_the_index_s_file_is_only_a_cache(start, monkeypatch, damage):
    monkeypatch.setattr(indexing, "UNSAVED_LIMIT", 2)
    ids = hold(api := start(), *range(4))
    assert matched(api, edited(2)) == [ids[2]]
    [file] = api.collection.keypoints.folder.glob("*.*")
    whole = file.read_bytes()
    if damage in ("lost", "zeros"):
        file.unlink()
    if damage in ("cut short", "zeros"):
        file.write_bytes(whole[:200].ljust(len(whole) * (damage == "zeros"), b"\0"))
    ids += hold(api, 4)
    for process in (api, start()):
        assert [matched(process, edited(n)) for n in (1, 4)] == [[ids[1]], [ids[4]]]


@pytest.mark.one_backend
def test_stored_pictures_are_related_by_their_keypoints(api):
    hold(api, 0, 1)
    api.upload(edited(1))
    with api.collection.database.read() as connection:
        related = [api.collection.keypoints.related(connection, n) for n in (1, 2, 3)]
    assert related == [[], [3], [2]]


def test_a_job_fills_in_keypoints_and_an_unplugged_drive_only_delays_it(cli, start, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    scene(0).save(drive / "0.jpg")
    scene(1).save(drive / "1.png")
    cli("add", drive)
    api = start()
    with api.collection.database.write() as (connection, _):  # as released, with the PNG misread
        connection.execute(delete(keypoints))
        connection.execute(
            insert(awaiting_keypoints).from_select(["picture_id"], select(pictures.c.id))
        )
        connection.execute(
            update(pictures).where(pictures.c.media_type == "image/png").values(width=9)
        )
    assert api.search(edited(0))["awaiting_keypoints"] == 2
    drive.rename(away := tmp_path / "away")
    Upkeep(api.collection, threading.Event()).upgrade()
    api.work()
    [job] = list_jobs(api.collection.database, "keypoints")
    assert (job.status, job.result["filled"], job.result["waiting"]) == ("succeeded", 1, 1)
    assert len(matched(api, edited(0))) == 1 and matched(api, edited(1)) == []
    away.rename(drive)
    cli("add", drive)
    answer = api.search(edited(1))
    assert (answer["awaiting_keypoints"], answer["results"][0]["width"]) == (0, 384)
    assert answer["results"][0]["match"] and len(answer["results"]) == 2


@pytest.mark.one_backend
def test_the_command_marks_matches(cli, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for seed in (0, 1):
        scene(seed).save(folder / f"{seed}.jpg")
    cli("add", folder)
    Image.open(io.BytesIO(edited(1))).rotate(-90, expand=True).save(query := tmp_path / "query.png")
    _, first, second = cli("search", query).splitlines()
    assert "match, mirrored, turned 90°" in first and first.endswith("1.jpg")
    assert "match," not in second
    query.write_bytes(edited(5))
    assert "No image shows this very picture" in cli("search", query)
    assert cli("search", query, "--mode", "match") == "No images match.\n"


@pytest.mark.one_backend
def test_of_two_sizes_of_a_picture_the_larger_comes_first(api):
    for seed in range(3):
        large = scene(seed).resize((1536, 1024))
        ids = [api.upload(jpeg(each, 95))["id"] for each in (large.reduce(3), large)]
        assert matched(api, edited(seed)) == ids[::-1]
