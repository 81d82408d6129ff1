import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import (
    ExifTags,
    Image,
    ImageChops,
    ImageCms,
    ImageDraw,
    ImageEnhance,
    PngImagePlugin,
)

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


def test_differences_that_no_encoding_explains_make_another_picture():
    noise = np.random.default_rng(0).normal(0, 3, (2, 300, 400, 3))
    exposures = [Image.fromarray(each.clip(0, 255).astype("u1")) for each in noise + photo()]
    for format in ("PNG", "JPEG"):
        files = [saved(each, format, quality=92) for each in exposures]
        assert not safe(*files)
        assert safe(files[0], saved(opened(files[0]), format, quality=92, optimize=True))
    mask = np.zeros((300, 400), "u1")
    mask[50:200, 50:300] = 255
    assert not safe(*(saved(Image.fromarray(each), "PNG") for each in (mask, mask.clip(1))))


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


def test_a_shared_cover_does_not_decide_which_document_is_kept():
    pages = photo(1), opened(saved(photo(1), quality=50))
    options = {"save_all": True, "compression": "jpeg", "quality": 95}
    documents = (saved(photo(), "TIFF", append_images=[each], **options) for each in pages)
    assert compare(*documents) == (True, 1, ("resaved",))


def test_a_file_that_was_cut_short_is_compared_as_far_as_it_goes():
    def headed(total):
        pen = ImageDraw.Draw(page := form(""))
        pen.rectangle((0, 0, 500, 12), "navy")
        pen.text((400, 200), total, 0)
        return saved(page, "PNG")

    assert safe(headed("138"), headed("138")[:-200])
    assert not safe(headed("138"), headed("972")[:-200])


def test_print_that_is_too_small_to_read_proves_nothing():
    large = scaled(form("138.00"), 1.5)
    assert not safe(saved(large), saved(scaled(scaled(form("138,00"), 1.5), 0.33), quality=40))


def test_a_note_on_an_enlargement_is_not_lost():
    master, large = saved(photo(), "PNG"), scaled(photo(), 4)
    assert safe(master, saved(large, quality=92))
    pen = ImageDraw.Draw(large)
    for x in range(800, 812, 2):  # which blur into the face's own colour when shrunk
        pen.line((x, 620, x, 632), (255, 205, 170) if x % 4 else (195, 145, 110))
    assert not safe(master, saved(large, quality=92))


@pytest.mark.parametrize("turn", [1, 6])
@pytest.mark.parametrize(("scale", "quality"), [(0.5, 75), (1, 60), (2, 60)])
def test_a_faint_note_that_only_the_copy_has_is_not_lost(scale, quality, turn):
    def copy(picture):
        (exif := Image.Exif())[ExifTags.Base.Orientation] = turn
        stored = scaled(picture, scale).rotate(90 * (turn == 6), expand=True)
        return saved(stored, quality=quality, exif=exif)

    master = saved(photo(), quality=92)
    ImageDraw.Draw(note := Image.new("RGB", (400, 300))).text(
        (60, 200), "1962", (30, 30, 30), font_size=13
    )
    assert safe(master, copy(opened(master)))
    assert not safe(master, copy(ImageChops.subtract(opened(master), note)))


COPIES = {
    "half size": lambda picture: saved(scaled(picture, 0.5)),
    "WebP": lambda picture: saved(picture, "WEBP"),
    "small WebP": lambda picture: saved(scaled(picture, 0.6), "WEBP", quality=85),
    "OpenCV": lambda picture: saved(
        Image.fromarray(cv2.resize(np.asarray(picture), (300, 225), interpolation=cv2.INTER_CUBIC))
    ),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_faint_note_is_seen_among_strong_edges_and_burnt_out_colours(how):
    for seed in range(6):
        master = saved(ImageEnhance.Contrast(photo(seed)).enhance(1.8), quality=92)
        note = Image.new("RGB", (400, 300))
        ImageDraw.Draw(note).text((170, 150), "1962", (24, 24, 24), font_size=12)
        assert safe(master, COPIES[how](opened(master))), seed
        assert not safe(master, COPIES[how](ImageChops.subtract(opened(master), note))), seed


def test_a_white_fill_is_no_hole():
    def logo(fill):
        picture = Image.new("RGBA", (300, 300))
        ImageDraw.Draw(picture).ellipse((20, 20, 280, 280), fill, "red", 30)
        return picture

    filled = saved(logo("white"), "PNG")
    assert safe(filled, saved(scaled(logo("white"), 0.5), "PNG"))
    assert compare(filled, saved(logo(None), "PNG"))[::2] == (False, ("transparency",))


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, photometric="rgb", metadata=None, **options)
    return file.getvalue()


def test_bands_and_layers_that_are_not_shown_are_not_lost():
    bands = (np.dstack([photo(), photo(seed).convert("L")]) for seed in (1, 2))
    assert not safe(*(tiff(each, extrasamples=["unspecified"]) for each in bands))
    layered = tiff(np.asarray(scaled(photo(), 0.5)), extratags=[(37724, 7, 8, b"8BIMLayr")])
    assert compare(saved(photo()), layered) == (False, 1, ("layers",))


def test_an_animation_at_another_speed_stays():
    def animation(duration, format):
        more = {"append_images": [photo(1)], "duration": duration, "lossless": True}
        return saved(photo(), format, save_all=True, **more)

    assert safe(animation(50, "PNG"), animation(50, "WEBP"))
    assert not safe(animation(50, "PNG"), animation(900, "WEBP"))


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


def noted(name, text):
    (chunks := PngImagePlugin.PngInfo()).add_text(name, text)
    return {"format": "PNG", "pnginfo": chunks}


def xmp(attribute):
    spaces = 'xmlns:rdf="rdf" xmlns:xmp="http://ns.adobe.com/xap/1.0/"'
    return {"xmp": f"<rdf:RDF {spaces}><rdf:Description {attribute}/></rdf:RDF>".encode()}


def at(latitude):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (latitude, 0, 0), 3: "E", 4: (9, 0, 0)})
    return {"exif": exif}


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ({"comment": "Aunt May"}, True),
        ({"comment": "CREATOR: gd-jpeg v1.0"}, False),
        (noted("Description", "Aunt May"), True),
        (noted("Software", "An editor"), False),
        (xmp('xmp:CreateDate="1931-05-01"'), True),
        (xmp('xmp:Rating="5"'), True),
        (xmp('xmp:Rating="0"'), False),
        (at(20), True),
        (at(50), False),
    ],
)
def test_what_a_person_noted_in_a_copy_is_not_lost(options, lost):
    found = compare(saved(photo(), quality=92, **at(50)), saved(scaled(photo(), 0.5), **options))
    assert found == ((False, 1, ("metadata",)) if lost else (True, 1, ("smaller",)))


def test_two_motion_photos_keep_their_own_videos():
    assert not safe(*(saved(photo()) + b"\0\0\0\x18ftypmp42" + end for end in (b"a", b"b")))


def test_deep_samples_that_only_look_the_same_both_stay():
    samples = np.asarray(photo().convert("L"), np.uint16)
    assert not safe(*(saved(Image.fromarray(samples * gain), "TIFF") for gain in (100, 101)))
