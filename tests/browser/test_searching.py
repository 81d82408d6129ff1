"""Searching: matches, and keeping the person's place."""

import io
import re
from urllib.parse import parse_qs

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from tests.browser.driving import (
    PHONE,
    Held,
    button,
    choose_files,
    link,
    settled,
    shown_names,
    slow_double_click,
    visit,
)
from tests.browser.samples import PER_KIND, add, name_of
from tests.drawing import draw

TOTAL = 3 * PER_KIND + 1
TO_THE_FOOT = "scrollTo(0, document.body.scrollHeight)"


def address(page):
    return parse_qs(page.url.partition("?")[2])


def search_with(page, data):
    file = {"name": "query", "mimeType": "", "buffer": data}
    choose_files(page, "Choose a picture", file)
    expect(page.locator(".results .tile").first).to_be_visible()


def saved(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_a_match_stands_apart_with_its_overlap(page):
    original = Image.open(io.BytesIO(draw("boxes", 3, size=(320, 240))))
    query = Image.new("RGB", (480, 240), "grey")
    query.paste(ImageOps.mirror(original), (160, 0))
    visit(page, "#/search")
    search_with(page, saved(query, "JPEG", quality=95))
    expect(page.locator(".match-verdict strong")).to_have_text("1 match")
    expect(page.locator(".gallery li").nth(1)).to_have_text("Look-alikes")
    assert shown_names(page)[0] == name_of("boxes", 3)

    button(page.locator(".tile").first, "Open the large view").click()
    expect(page.locator(".match-note")).to_contain_text("which is mirrored")
    picture = page.locator(".match-note img").bounding_box()
    overlap = page.locator(".match-note polygon").last.bounding_box()
    assert (overlap["x"] - picture["x"]) / picture["width"] == pytest.approx(1 / 3, abs=0.06)
    expect(page.locator(".viewer-picture").get_by_label("The overlap")).to_be_visible()

    visit(page, "#/search")
    search_with(page, draw("boxes", "not held"))
    expect(page.locator(".match-verdict strong")).to_have_text("No match")
    expect(page.locator(".badge.match, .divider")).to_have_count(0)


@pytest.mark.parametrize("format", ["WEBP", "JPEG", "TIFF"])
def test_a_turned_query_is_framed_upright(page, format):
    (exif := Image.Exif())[0x0112] = 6
    visit(page, "#/search")
    search_with(page, saved(Image.open(io.BytesIO(draw())), format, exif=exif))
    page.wait_for_function("() => document.querySelector('.cropper img').naturalWidth > 0")
    frame = page.locator(".cropper").bounding_box()
    assert frame["width"] / frame["height"] == pytest.approx(120 / 160, abs=0.02)


def test_a_double_click_marks_one_result(page):
    visit(page, "#/search?image=1")
    plus = button(page.locator(".tile").first, "More like this")
    slow_double_click(page, plus, lambda: shown_names(page))
    expect(page.locator(".marks img")).to_have_count(1)


def test_a_slow_page_does_not_carry_the_reader_along(page):
    page.set_viewport_size(PHONE)
    held = Held(page, r"search\?.*offset=60", "POST")
    visit(page, "#/search?image=1")
    page.evaluate(TO_THE_FOOT)
    held.wait()
    depth = page.evaluate("scrollY")
    held.release()
    expect(page.locator(".tile")).to_have_count(TOTAL - 1)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("scrollY") == depth


def test_a_picture_is_sent_once_and_reload_keeps_the_place(page, tmp_path):
    (query := tmp_path / "query.jpg").write_bytes(draw("dots", 2))
    page.set_viewport_size(PHONE)
    visit(page, "#/search")
    sent = []
    page.route("**/api/v1/search?*", lambda route: (sent.append(route), route.fallback()))
    choose_files(page, "Choose a picture", query)
    expect(page.locator(".results .tile")).to_have_count(60)
    page.evaluate(TO_THE_FOOT)
    expect(page.locator(".tile")).to_have_count(TOTAL)
    assert len(sent) == 1

    query.unlink()
    page.evaluate(TO_THE_FOOT)
    depth = page.evaluate("scrollY")
    page.reload()
    assert len(shown_names(page)) == TOTAL
    assert page.evaluate("scrollY") == pytest.approx(depth, abs=2)


def test_filters_crop_and_marks_stay_from_one_query_to_the_next(page):
    kept = {"where": ["price<9"], "marks": ["2,-30"], "mode": ["appearance"]}
    visit(
        page, "#/search?picture=theirs&crop=0,0,0.8,0.8&where=price<9&marks=2,-30&mode=appearance"
    )
    search_with(page, draw("dots", 3))
    assert address(page).items() >= (kept | {"crop": ["0,0,0.8,0.8"]}).items()

    button(page, "Uncrop").press("Enter")
    expect(button(page, "Crop")).to_be_focused()
    shown_names(page)
    clicked = page.locator(".tile").nth(2).get_attribute("data-id")
    page.locator(".tile").nth(2).click()
    assert address(page) == kept | {"image": [clicked]}


def test_a_filter_is_refused_in_its_dialog_and_folders_are_offered(page, forgive):
    visit(page, "#/library")
    button(page, "Filter").click()
    expect(page.locator("#folders option")).to_have_count(3)
    page.get_by_label("Metadata").fill("=red")
    button(page, "Apply").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("=red")
    button(page, "Cancel").click()
    assert address(page) == {}
    forgive(422)

    page.get_by_label("Find by words").fill(name_of("dots", 11))
    expect(page.locator(".tile img")).to_have_count(1)


def test_words_search_alone_and_beside_a_picture(page):
    visit(page, "#/search")
    page.get_by_label("Search by words").fill("stripes")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Results")).to_be_visible()
    assert {name.split()[0] for name in shown_names(page)} == {"stripes"}
    expect(page.locator(".match-verdict")).to_contain_text("Only names, labels")
    expect(page.locator(".match-verdict strong")).to_have_count(0)

    query = {"name": "query.jpg", "mimeType": "image/jpeg", "buffer": draw("stripes", 20)}
    choose_files(page, "Add a picture", query)
    expect(page.locator(".tile img").first).to_have_attribute("alt", name_of("stripes", 20))
    page.reload()
    assert len(shown_names(page)) == PER_KIND
    expect(page.get_by_label("Search by words")).to_have_value("stripes")


def test_the_library_lists_the_unknown(page, trained):
    visit(page, "#/library?guessed=false")
    unknown = trained.api.get("/guesses").json()["unknown"]
    expect(page.locator(".total")).to_have_text(re.compile(f"^{unknown} image"))


def test_the_demos_edited_copies_are_offered_first(tab, scratch):
    original = draw("boxes", 5, size=(320, 240))
    grey = saved(Image.open(io.BytesIO(original)).convert("L"), "JPEG")
    files = [("files", ("rocket.jpg", original)), ("files", ("try/grey.jpg", grey))]
    scratch.api.post("/images", files=files, data={"metadata": ["{}", '{"demo": "match"}']})
    visit(tab, "#/search")
    expect(tab.locator(".examples a")).to_have_text(["grey.jpg"])
    expect(tab.locator(".toolbar a.chip")).to_have_text(["rocket"])
    link(tab, "rocket").click()
    expect(link(tab, "rocket.jpg")).to_be_visible()
    tab.go_back()
    link(tab, "grey.jpg").click()
    expect(tab.locator(".match-verdict strong")).to_have_text("1 match")


def test_a_deleted_mark_is_dropped(tab, scratch, forgive):
    query, liked, deleted, _ = add(scratch, dict.fromkeys("abcd")).values()
    scratch.api.delete(f"/images/{deleted}")
    visit(tab, f"#/search?image={query}&marks={liked},-{deleted}")
    expect(tab.locator(".toast")).to_contain_text("Dropped 1 mark")
    expect(link(tab, "d")).to_be_visible()
    assert address(tab)["marks"] == [str(liked)]
    settled(tab)
    forgive(404)


def test_a_search_key_searches_and_signs_out(trained, fresh_page):
    key = trained.api.post("/admin/keys", json={"name": "shop", "scope": "search"}).json()
    fresh_page.goto(f"{trained.url}/#token={key['token']}")
    search_with(fresh_page, draw("dots", 3, format="PNG"))
    button(fresh_page.locator(".tile").first, "Open the large view").click()
    expect(link(fresh_page, "Find similar")).to_be_visible()
    expect(link(fresh_page, "Download")).to_have_count(0)
    button(fresh_page, "Close").click()
    expect(button(fresh_page, "Sign out")).to_be_visible()
