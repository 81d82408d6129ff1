"""An edited file keeps its image wherever it lies, and another photo never takes it over."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from app.ingest.scan.left_out import forget
from tests.drawing import draw
from tests.features.compare.drawing import photo

pytestmark = pytest.mark.one_backend
EDITS = {
    "darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
    "brighter": lambda picture: ImageEnhance.Brightness(picture).enhance(1.3),
    "grey": ImageOps.grayscale,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "cropped": lambda picture: picture.crop((20, 10, 150, 110)),
}


def edit(source, target, how):
    picture = EDITS[how](Image.open(io.BytesIO(source.read_bytes())))
    source.unlink()
    picture.save(target, quality=90)


@pytest.fixture
def first(api, add, photos):
    add(photos, label_folders=True)
    return api.images()["boxes/0.jpg"]["id"]


@pytest.mark.parametrize("how", EDITS)
def test_an_edit_keeps_id_and_label_in_place_or_moved(api, add, photos, first, how):
    edit(photos / "boxes/1.jpg", photos / "boxes/1.jpg", how)
    edit(photos / "boxes/0.jpg", photos / "dots/final.png", how)
    (photos / "dots/new.jpg").write_bytes(draw("boxes", 9))
    assert add(photos) == {"changed": 1, "moved": 1, "added": 1, "unchanged": 4}
    assert set(api.images(label="boxes")) == {"boxes/1.jpg", "dots/final.png"}
    assert api.images()["dots/final.png"]["id"] == first


@pytest.mark.parametrize("how", sorted(EDITS.keys() - {"cropped"}))
def test_a_deleted_image_stays_out_when_it_is_edited_in_place(api, add, photos, how):
    save(photo(), path := photos / "a.jpg")
    add(photos)
    api.ok("DELETE", f"/images/{api.images()['a.jpg']['id']}")
    for _ in range(2):
        edit(path, path, how)
        assert add(photos) == {"left_out": 1, "unchanged": 6}
    save(photo(1), path)
    assert add(photos) == {"added": 1, "unchanged": 6}


def test_an_edit_is_followed_after_an_absence_and_into_another_root(api, add, photos, first):
    (other := photos.with_name("other")).mkdir()
    edit(photos / "boxes/0.jpg", other / "final.jpg", "darker")
    add(photos)
    edit(photos / "boxes/1.jpg", other / "1.jpg", "darker")
    assert add(other) == {"moved": 2}
    assert set(api.images(label="boxes")) == {"final.jpg", "1.jpg"}


def test_another_photo_under_an_old_name_is_a_new_image(api, add, photos, first):
    (photos / "boxes/0.jpg").write_bytes(draw("boxes", 9))
    assert add(photos) == {"added": 1, "removed": 1, "unchanged": 5}
    assert api.images()["boxes/0.jpg"]["label"] is None
    (photos / "found.jpg").write_bytes(draw("boxes", 0))
    add(photos)
    assert api.images(label="boxes")["found.jpg"]["id"] == first


def test_an_edited_copy_is_a_new_image_while_the_original_stays(api, add, photos, first):
    (photos / "0.jpg").write_bytes(draw("boxes", 0, quality=50))
    assert add(photos) == {"added": 1, "unchanged": 6}


def form(number):
    picture = Image.new("RGB", (620, 877), "white")
    pen = ImageDraw.Draw(picture)
    for line in range(12):
        pen.text((50, 50 + 55 * line), f"Item {line}, delivered whole", "black", font_size=16)
    pen.text((450, 750), f"Total 1{number}0", "black", font_size=16)
    return picture


def frame(number):
    picture = Image.open(io.BytesIO(draw("dots", 50, (640, 480))))
    ground = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    picture = Image.blend(picture, Image.fromarray(ground).resize(picture.size), 0.3)
    ImageDraw.Draw(picture).ellipse((300 + 40 * number, 200, 330 + 40 * number, 230), "black")
    return picture


def blink(number):
    return photo(blink=number)


def save(picture, path, taken=None):
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = f"2020:05:01 {taken}"
    picture.save(path, quality=90, exif=exif)


@pytest.mark.parametrize("picture", [form, frame, blink])
@pytest.mark.parametrize("fate", ["overwritten", "gone", "deleted", "forgotten"])
def test_a_lookalike_neither_stays_out_nor_takes_a_label(api, add, photos, picture, fate):
    save(picture(0), path := photos / "dots/scan.jpg")
    add(photos, label_folders=True)
    old = api.images()["dots/scan.jpg"]["id"]
    if fate == "deleted":
        api.ok("DELETE", f"/images/{old}")
    elif fate == "forgotten":
        forget(api.collection, photos)
    elif fate == "gone":
        path.unlink()
        path = path.with_name("next.jpg")
    save(picture(1), path)
    add(photos)
    new = api.images()[f"dots/{path.name}"]
    assert new["id"] != old and new["label"] is None


def test_a_caption_bar_makes_no_new_image(api, add, photos):
    save(picture := frame(0), path := photos / "a.jpg")
    add(photos)
    ImageDraw.Draw(picture).rectangle((0, 410, 640, 480), "white")
    ImageDraw.Draw(picture).text((20, 420), "Summer 1999", "black", font_size=40)
    save(picture, path)
    assert add(photos) == {"changed": 1, "unchanged": 6}


def test_the_time_of_capture_tells_a_retouch_from_another_frame(api, add, photos):
    save(frame(0), path := photos / "dots/a.jpg", "12:00:00")
    add(photos)
    save(frame(1), path, "12:00:00")
    assert add(photos) == {"changed": 1, "unchanged": 6}
    save(frame(1), path, "13:00:00")  # only the clock is corrected
    assert add(photos) == {"changed": 1, "unchanged": 6}
    save(ImageEnhance.Brightness(frame(1)).enhance(0.9), path, "13:05:00")
    assert add(photos) == {"added": 1, "removed": 1, "unchanged": 6}
