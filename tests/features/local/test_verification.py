from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from benchmarks.matching_edits import COMMON, FURTHER, SHARED, Scene, jpeg
from features.compare.edits import find_edits
from features.compare.verdict import UNRELATED
from features.image.decode import decode
from features.image.thumbnail import thumbnail
from features.local.canvas import Pixels
from features.local.pairs import match_pictures, match_pixels
from tests.features.local.pictures import on_a_shelf, scene, studio_shot


def match(query, image):
    stored = Pixels.of_thumbnail(thumbnail(decode(jpeg(image, 90))))
    return match_pixels(Pixels.of_rgb(decode(jpeg(query)).pixels), stored)


def setting(seed=0):
    return Scene(np.random.default_rng(seed), lambda: scene(99))


@pytest.mark.parametrize("kind", [*COMMON, *FURTHER])
def test_an_edit_matches_its_original_and_no_other(kind):
    edited = (COMMON | FURTHER)[kind](scene(1), setting())
    assert match(edited, scene(1))
    assert match(edited, scene(2)) is None


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 12, 90, 180, -90])
def test_a_match_says_how_the_query_is_turned(mirrored, rotation):
    query = ImageOps.mirror(scene(1)) if mirrored else scene(1)
    found = match(query.rotate(-rotation, expand=True), scene(1))
    assert (found.mirrored, found.rotation) == (mirrored, rotation)


def test_a_match_says_where_the_two_overlap():
    found = match(scene(1).crop((96, 64, 384, 192)), scene(1))
    box = [*found.image.min(axis=0), *found.image.max(axis=0)]
    assert box == pytest.approx([0.25, 0.25, 1, 0.75], abs=0.01)
    assert found.query == pytest.approx((found.image - 0.25) / (0.75, 0.5), abs=0.01)


@pytest.mark.parametrize("kind", SHARED)
def test_what_pictures_merely_share_makes_no_match(kind):
    first, *others = (SHARED[kind](scene(seed), setting(seed)) for seed in range(4))
    assert match(first.reduce(2), first)
    assert not any(match(first, other) for other in others)


def test_a_watermark_does_not_match_a_studio_shot_to_a_photo():
    shot, photo = (
        SHARED["a watermark"](each, None) for each in (studio_shot("navy"), scene(3, (280, 280)))
    )
    assert match(photo, shot) is None
    assert match(shot, photo) is None


def test_forms_that_differ_in_a_few_words_do_not_match():
    def form(seed):
        pen, words = (
            ImageDraw.Draw(page := Image.new("RGB", (620, 880), "white")),
            setting(seed).words,
        )
        pen.text((50, 50), "INVOICE", "black", ImageFont.load_default(44))
        for top in range(150, 700, 50):
            pen.rectangle((50, top, 570, top + 50), outline="black", width=2)
            for left, text in ((60, setting(top).words(3)), (320, words(2))):
                pen.text((left, top + 15), text, "black", ImageFont.load_default(18))
        return page

    assert match(form(0).resize((465, 660)), form(0))
    assert match(form(1), form(0)) is None


def test_a_photographed_letter_matches_no_other_on_its_letterhead():
    letters = [SHARED["a letterhead"](None, setting(seed)) for seed in range(8)]
    photos = [COMMON["a print on a table"](each, setting(1)) for each in letters]
    found = np.array([[bool(match(photo, each)) for each in letters] for photo in photos])
    assert found.sum() == found.trace() >= 5


def test_a_longer_letter_on_one_letterhead_is_no_edit_of_a_short_one():
    letters = [SHARED["a letterhead"](None, setting(seed)) for seed in range(8)]
    small = [decode(thumbnail(decode(jpeg(each, 90))), side=320).pixels for each in letters]
    assert {find_edits(*pair) for pair in combinations(small, 2)} == {UNRELATED}


def receipt(name="Mara Lindqvist", amount="845.13"):
    pen = ImageDraw.Draw(page := Image.new("RGB", (856, 540), "#fafafa"))
    pen.rectangle((0, 0, 856, 80), "navy")
    pen.text((30, 20), "PAYMENT SENT", "white", ImageFont.load_default(40))
    rows = {"To": name, "Amount": amount, "Date": "14 March", "Reference": "Harbour dues"}
    for top, row in zip(range(130, 500, 90), rows.items(), strict=False):
        for left, text in zip((60, 440), row, strict=True):
            pen.text((left, top), text, "black", ImageFont.load_default(30))
        pen.line((40, top + 55, 816, top + 55), "grey")
    return page


@pytest.mark.parametrize("field", [{"name": "Owen Whitlock"}, {"amount": "192.67"}])
def test_forms_that_differ_in_one_field_do_not_match(field):
    assert match(receipt(**field), receipt()) is None
    assert match(receipt(**field).resize((600, 378)), receipt()) is None


@pytest.mark.parametrize("kind", ["faded sepia", "inside a screenshot", "a print on a table"])
def test_a_stamped_copy_of_a_form_matches(kind):
    pen = ImageDraw.Draw(stamped := receipt())
    pen.text((620, 390), "PAID", "red", ImageFont.load_default(60))
    assert match(stamped, receipt()) and match(receipt(), stamped)
    assert match(COMMON[kind](stamped, setting()), receipt())


@pytest.mark.parametrize(("fill", "ink"), [("white", "black"), ("navy", "white")])
def test_logos_that_differ_in_a_letter_do_not_match(fill, ink):
    def logo(text):
        pen = ImageDraw.Draw(picture := Image.new("RGB", (400, 400), "white"))
        pen.ellipse((20, 20, 380, 380), fill, "black", 14)
        pen.text((200, 200), text, ink, ImageFont.load_default(110), "mm")
        return picture

    assert match(logo("ABE").reduce(2).rotate(10, fillcolor="white"), logo("ABE"))
    assert match(COMMON["a print on a table"](logo("ABE"), setting()), logo("ABE"))
    for pair in ("ACE ABE", "AXE ABE", "ABS ABE", "ABF ABE", "ABC ABG", "ABO ABQ", "APE ARE"):
        first, second = map(logo, pair.split())
        assert match(first, second) is None and match(second, first) is None, pair


def test_colour_decides_between_flavours():
    shots = [studio_shot(ink) for ink in ("#701010", "#704010", "#105020", "#102070")]
    for right, shot in enumerate(shots):
        found = [match(on_a_shelf(shot), each) for each in shots]
        assert np.argmax([each.similarity if each else 0 for each in found]) == right
        assert found[right]


def test_pictures_without_keypoints_match_only_their_copies():
    skies = [
        ImageOps.colorize(Image.linear_gradient("L"), top, "white") for top in ("#36c", "#c63")
    ]
    assert match(skies[0].reduce(3), skies[0])
    assert match(skies[0], skies[1]) is None


def test_pictures_of_odd_shapes_are_compared_without_error():
    sizes = [(1, 1), (1, 300), (900, 3), (14, 14), (1200, 40), (40, 30)]
    pictures = [np.array(scene(1).resize(size)) for size in sizes]
    for first in pictures:
        for second in pictures:
            found = match_pictures(first, second)
            assert found is None or np.isfinite([*found.query.flat, found.similarity]).all()
    assert match_pictures(pictures[0], pictures[0]) and match_pictures(pictures[-1], pictures[-1])
