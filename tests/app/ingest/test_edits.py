"""An edited file keeps its image wherever it lies, and another photo never takes it over."""

import io

import pytest
from PIL import Image, ImageEnhance, ImageOps

from tests.drawing import draw

pytestmark = pytest.mark.one_backend
EDITS = {
    "darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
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
