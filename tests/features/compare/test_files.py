import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageEnhance

from features.compare.files import File, compare_files
from tests.features.compare.drawing import form, opened, photo, saved, scaled


def compare(first, second):
    found, reverse = (
        compare_files(*(File(d, 10**8) for d in p)) for p in ((first, second), (second, first))
    )
    assert found == (reverse and reverse.swapped())
    return found


def safe(first, second):
    return bool((found := compare(first, second)) and found.safe)


def taken(moment):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2020:01:01 {moment}"
    return exif


@pytest.mark.parametrize(
    ("word", "make"),
    [
        ("smaller", lambda p: saved(scaled(p, 0.5))),
        ("smaller", lambda p: saved(scaled(p, 0.5), "PNG")),
        ("resaved", lambda p: saved(p, quality=60)),
        ("resaved", lambda p: saved(p, quality=98)),
        ("resaved", lambda p: saved(p, "PNG")),
        ("resaved", lambda p: saved(p, "WEBP")),
        ("resaved", lambda p: saved(opened(saved(p, quality=40)), quality=95)),
        ("enlarged", lambda p: saved(scaled(p, 2), quality=30)),
        ("enlarged", lambda p: saved(scaled(p, 1.5), "PNG")),
        ("enlarged", lambda p: saved(scaled(opened(saved(p, quality=30)), 2), quality=90)),
    ],
)
def test_the_master_is_kept_whatever_pixels_and_bytes_say(word, make):
    master = saved(photo(), quality=88)
    assert compare(master, make(opened(master))) == (True, 1, (word,))


@pytest.mark.parametrize(
    "make",
    [lambda p: saved(p, "PNG"), lambda p: saved(p, quality=60), lambda p: saved(scaled(p, 0.5))],
)
def test_one_digit_or_a_closed_eye_makes_another_picture(make):
    for one, other in ((form("138.00"), form("188.00")), (photo(), photo(blink=True))):
        assert safe(saved(one, "PNG"), make(one))
        assert not safe(saved(one, "PNG"), make(other))


def test_dark_frames_and_changed_tones_get_no_benefit_of_the_doubt():
    noise = np.random.default_rng(0).integers(0, 4, (2, 200, 200), np.uint8)
    assert not safe(*(saved(Image.fromarray(each), "PNG") for each in noise))
    assert not safe(saved(photo()), saved(ImageEnhance.Brightness(photo()).enhance(1.08)))


def test_a_copy_that_lost_its_colour_profile_is_the_lesser():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    master = saved(photo(), quality=90, icc_profile=swapped)
    assert compare(master, saved(opened(master), quality=60)) == (True, 1, ("resaved",))


def test_every_page_counts():
    def document(last, **options):
        return saved(
            photo(), "TIFF", save_all=True, append_images=[photo(1), form(last)], **options
        )

    assert safe(document("1"), document("1", compression="tiff_lzw"))
    assert not safe(document("1"), document("7"))
    assert not safe(document("1"), saved(photo(), "PNG"))


def test_a_whole_copy_beats_one_that_was_cut_short():
    whole = saved(photo(), quality=90)
    assert compare(whole, whole[:-600]) == (True, 1, ("incomplete",))


def test_what_only_one_file_records_is_not_lost():
    plain, dated = saved(photo()), saved(photo(), exif=taken("10:00:00"))
    assert compare(dated, plain) == (True, 1, ("resaved",))
    assert compare(dated, saved(photo(), exif=taken("10:00:01"))) == (False, 0, ("changed",))
    small = saved(scaled(photo(), 0.5), exif=taken("10:00:00"))
    assert compare(plain, small) == (False, 1, ("metadata",))
    assert compare(plain + b"\0\0\0\x18ftypmp42" + bytes(99), plain)[:2] == (True, 1)


def test_deep_samples_that_only_look_the_same_both_stay():
    samples = np.asarray(photo().convert("L"), np.uint16)
    assert not safe(*(saved(Image.fromarray(samples * gain), "TIFF") for gain in (100, 101)))
