"""Searching and browsing, on a collection that stays as it is."""

import re
from urllib.parse import unquote

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.driving import (
    DESKTOP,
    PHONE,
    button,
    choose_files,
    link,
    settled,
    shown_names,
    visit,
)
from tests.browser.samples import LABELS, MARKUP, PER_KIND, VIEWS, name_of
from tests.browser.sites import other_site
from tests.drawing import draw
from tests.running import TOKEN

TOTAL = 3 * PER_KIND + 1
HAND_OVER = """([type, bytes]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "query.jpg", { type: "image/jpeg" }));
    const Kind = type === "paste" ? ClipboardEvent : DragEvent;
    const options = { clipboardData: transfer, dataTransfer: transfer, bubbles: true };
    document.body.dispatchEvent(new Kind(type, options));
}"""


def names_from_api(server, **parameters):
    answer = server.api.get("/images/1/similar", params={"k": 60, **parameters}).json()
    return [result["name"] for result in answer["results"]]


def test_a_dropped_or_pasted_picture_survives_back_and_reload(page):
    for event, kind in (("drop", "dots"), ("paste", "boxes")):
        page.evaluate(HAND_OVER, [event, list(draw(kind, 3))])
        expect(page.locator(".tile img").first).to_have_attribute("alt", name_of(kind, 3))
    link(page, "Model").click()
    page.go_back()
    assert shown_names(page)[0] == name_of("boxes", 3)
    page.reload()
    page.go_back()
    expect(page.locator(".tile img").first).to_have_attribute("alt", name_of("dots", 3))

    visit(page, "#/search?picture=from-another-browser")
    expect(page.get_by_role("heading", name="This search needs its picture")).to_be_visible()


def test_crop_mode_and_filters_give_what_the_api_gives(page, trained):
    visit(page, "#/search?image=1")
    assert shown_names(page) == names_from_api(trained)
    page.wait_for_function("() => document.querySelector('.cropper img').naturalWidth > 0")
    box = page.locator(".cropper").bounding_box()
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + 0.1 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] + 2 * box["height"])
    page.mouse.up()
    page.wait_for_url(lambda url: "crop=" in url)
    crop = unquote(page.url).partition("crop=")[2]
    assert [*map(float, crop.split(","))] == pytest.approx([0.25, 0.1, 0.75, 1], abs=0.01)
    assert shown_names(page) == names_from_api(trained, crop=crop) != names_from_api(trained)

    button(page, "Uncrop").click()
    link(page, "Appearance").click()
    button(page, "Filter").click()
    page.get_by_label("Metadata").fill("price>=2\nprice<5")
    button(page, "Apply").click()
    expect(page.locator(".tile")).to_have_count(9)
    wanted = {"mode": "appearance", "where": ["price>=2", "price<5"]}
    assert shown_names(page) == names_from_api(trained, **wanted)
    link(page, "Remove filter price>=2").click()
    expect(page.locator(".tile")).to_have_count(14)


def test_scrolling_loads_the_rest_and_back_returns_to_the_place(page):
    page.set_viewport_size(PHONE)
    visit(page, "#/library")
    assert len(shown_names(page)) < TOTAL
    page.locator(".gallery-foot").scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(TOTAL)
    assert len(set(shown_names(page))) == TOTAL

    page.locator(".tile").last.click()
    depth = page.evaluate("scrollY")
    link(page, "Find similar").click()
    expect(page.get_by_role("heading", name="Similar images")).to_be_attached()
    page.go_back()
    expect(page.get_by_role("dialog", name="Large view")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.evaluate("scrollY") == depth > 1000


def test_the_keyboard_reaches_results_marks_and_the_large_view(page):
    visit(page, "#/search?image=1")
    names = shown_names(page)
    button(page, "Search").focus()
    for key in ("Tab", "ArrowRight", "v", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".viewer h2")).to_have_text(names[2].split("/")[-1])
    page.keyboard.press("Escape")
    expect(link(page, names[2])).to_be_focused()
    page.keyboard.press("-")
    assert names[2] not in shown_names(page)
    expect(page.locator(".tile > a").nth(2)).to_be_focused()


def test_the_library_browses_by_label_guess_folder_and_name(page, trained):
    visit(page, "#/library")
    label, folder = LABELS["boxes"], name_of("boxes", 0).split("/")[0]
    side = page.get_by_role("navigation", name="Browse")
    for kind, value in (("label", label), ("guess", label), ("folder", folder)):
        side.locator(f"a[href*='{kind}=boxes']").click()
        order = "probability" if kind == "guess" else "newest"
        listed = trained.api.get("/images", params={kind: value, "order": order}).json()["items"]
        assert shown_names(page) == [image["name"] for image in listed] != []
    page.get_by_label("Find by words").fill("24 ")
    expect(page.locator(".tile")).to_have_count(1)
    page.get_by_label("Find by words").fill("no such file")
    link(page, "Clear filters").click()
    expect(page.get_by_text(f"{TOTAL} images")).to_be_visible()


def test_failures_say_what_to_do_next(page, forgive, complaints):
    visit(page, "#/search")
    choose_files(page, "Choose a picture", {"name": "a.jpg", "mimeType": "", "buffer": b"text"})
    expect(page.get_by_role("alert")).to_contain_text("picture")
    link(page, "Start over").click()
    assert shown_names(page)
    forgive(422)

    page.route("**/api/v1/status", lambda route: route.abort(), times=1)
    link(page, "Library").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    button(page, "Try again").click()
    assert shown_names(page)
    assert "net::ERR_FAILED" in complaints.pop()


def test_a_search_may_be_left_before_its_answer(page):
    visit(page, "#/search")
    page.route("**/api/v1/search*", lambda route: None)
    with page.expect_request("**/api/v1/search*"):
        page.locator(".tile").first.click()
    link(page, "Add images").click()
    expect(button(page, "Choose files")).to_be_visible()


def serious_violations(page):
    options = {"resultTypes": ["violations"], "preload": False}
    return [
        (page.url, violation["id"], [node["html"] for node in violation["nodes"]][:3])
        for violation in Axe().run(page, options=options).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]


@pytest.mark.parametrize(
    ("size", "theme"), [(DESKTOP, "light"), (PHONE, "dark")], ids=["desktop", "phone"]
)
def test_every_view_is_accessible_fits_and_keeps_markup_as_text(page, size, theme):
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=theme)
    violations = []
    for address in VIEWS:
        visit(page, address)
        if not address.endswith(("/add", "/left-out", "edited=true")):
            shown = page.locator(".viewer-details" if "view=" in address else "main")
            expect(shown).to_contain_text(MARKUP)
        assert page.locator(".injected").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], address
        violations += serious_violations(page)
    assert violations == []


def test_the_policy_stops_markup_that_did_get_in(page, complaints):
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("""() => {
            document.body.insertAdjacentHTML("beforeend", "<b onclick='window.ran = 1'></b>");
            document.body.lastChild.click();
        }""")
    assert page.evaluate("window.ran") is None
    complaints.clear()


def test_another_sites_page_cannot_use_the_cookie(page, trained, complaints):
    """Another port counts as the same site, so the browser does send the cookie along."""
    api = f"{trained.url}/api/v1"
    html = f"""
        <img src="{api}/images/1/thumbnail">
        <form method="post" action="{api}/admin/models/deactivate"><button>Go</button></form>"""
    with other_site(html) as url:
        page.goto(url)
        assert page.evaluate("document.images[0].naturalWidth") == 0
        with page.expect_response(f"{api}/admin/models/deactivate") as sent:
            button(page, "Go").click()
        assert sent.value.status == 403
        assert TOKEN in sent.value.request.all_headers()["cookie"]
        page.goto("about:blank")
    assert trained.api.get("/status").json()["model"] is not None
    complaints.clear()


def test_signing_in_and_out_with_a_read_key(trained, fresh_page, forgive):
    key = trained.api.post("/admin/keys", json={"name": "reader", "scope": "read"}).json()
    page = fresh_page
    page.goto(f"{trained.url}/#/library?view=1")
    expect(page.get_by_text("admin-token")).to_be_visible()
    assert serious_violations(page) == []
    page.get_by_label("Token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text(re.compile("wrong or revoked"))

    page.get_by_label("Token").fill(f" {trained.url}/#token={key['token']} ")
    button(page, "Sign in").click()
    expect(link(page, "Download")).to_be_visible()
    expect(button(page, "Delete")).to_have_count(0)
    button(page, "Close").click()
    expect(page.locator(".sections a")).to_have_text(["Search", "Library", "Model"])
    visit(page, "#/model")
    expect(button(page, "Deactivate")).to_have_count(0)

    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []
    settled(page)
    forgive(401)
