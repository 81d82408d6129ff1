"""Second taps, second tabs and changes of mind."""

import io

from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import (
    PHONE,
    button,
    new_page,
    sign_in,
    slow_double_click,
    until,
    visit,
)
from tests.browser.samples import add, labels, listed
from tests.drawing import draw, fill_folder

ONE_LABEL = {"known.jpg": "boat"} | dict.fromkeys(f"{n}.jpg" for n in range(3))


def test_the_grids_ticks_outlast_a_double_click_a_failure_and_an_undo(tab, scratch, forgive):
    add(scratch, ONE_LABEL)
    visit(tab, "#/teach/grid")
    slow_double_click(tab, tab.get_by_alt_text("1.jpg"), lambda: None)
    expect(tab.get_by_text("2 “boat”, 1 not")).to_be_visible()
    tab.route("**/api/v1/guesses", lambda route: route.abort(), times=1)
    button(tab, "Confirm").click()
    expect(button(tab, "Try again")).to_be_visible()
    assert set(labels(scratch, not_label="boat")) == {"1.jpg"}
    button(tab, "Undo").click()
    expect(tab.get_by_text("2 “boat”, 1 not")).to_be_visible()
    assert set(labels(scratch, labelled=True)) == {"known.jpg"}
    forgive(0)


def test_a_double_tap_counts_once_where_taps_are_not_counted(browser, scratch):
    add(scratch, ONE_LABEL)
    tap = """target => { for (const _ of [1, 2]) document.querySelector(target).dispatchEvent(
        new MouseEvent("click", { detail: 1, bubbles: true, cancelable: true })) }"""
    with new_page(browser, viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        sign_in(phone, scratch.url)
        visit(phone, "#/teach/grid")
        phone.get_by_alt_text("0.jpg").tap()
        expect(phone.get_by_text("2 “boat”, 1 not")).to_be_visible()
        phone.evaluate(tap, "img[alt='1.jpg']")
        expect(phone.get_by_text("1 “boat”, 2 not")).to_be_visible()
        visit(phone, "#/teach")
        phone.wait_for_timeout(400)
        expect(button(phone, "Skip")).to_be_visible()
        phone.evaluate(tap, ".choices button")
        expect(phone.locator(".last .hint")).to_have_text("Labelled")
    assert len(labels(scratch, label="boat")) == 2


def test_what_was_typed_does_not_pass_to_the_next_picture(tab, scratch):
    add(scratch, ONE_LABEL)
    visit(tab, "#/teach")
    tab.keyboard.type("ship")
    button(tab, "Skip").click()
    expect(tab.locator(".last .hint")).to_have_text("Skipped")
    assert tab.get_by_label("Type a label").input_value() == ""


def test_look_for_follows_a_class_that_another_tab_renames(tab, scratch):
    add(scratch, ONE_LABEL)
    visit(tab, "#/teach")
    with tab.expect_response("**/labels/suggestions?*seek=boat*") as asked:
        tab.get_by_label("Look for").select_option("boat")
    first = asked.value.json()["items"][0]["name"]
    expect(tab.locator(".lesson-picture img").first).to_have_attribute("alt", first)
    scratch.api.post("/labels/rename", json={"old": "boat", "new": "barge"}).raise_for_status()
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))")
    expect(tab.get_by_label("Look for")).to_have_value("barge")
    expect(tab.locator(".choices .name")).to_have_text(["barge"])


def test_the_end_of_a_job_leaves_an_undo_in_place(tab, scratch):
    add(scratch, ONE_LABEL)
    visit(tab, "#/teach/grid")
    button(tab, "Confirm").click()
    expect(button(tab, "Undo")).to_be_visible()
    visit(tab, "#/library")
    job = {"kind": "retrain", "status": "succeeded", "result": {"activated": True, "model": 7}}
    tab.evaluate("async job => (await import('./static/js/events.js')).emit('job', job)", job)
    expect(tab.get_by_text("Search now uses version 7.")).to_be_visible()
    button(tab, "Undo").click()
    until(tab, lambda: set(labels(scratch, labelled=True)) == {"known.jpg"})


def test_undo_leaves_what_another_tab_has_changed(tab, scratch):
    add(scratch, ONE_LABEL)
    visit(tab, "#/teach/grid")
    button(tab, "Confirm").click()
    expect(tab.get_by_text("Labelled 3 images")).to_be_visible()
    scratch.api.patch(f"/images/{labels(scratch, 'id')['1.jpg']}", json={"label": "ship"})
    button(tab, "Undo").click()
    expect(tab.get_by_text("Undone, except where 1 image had been changed since.")).to_be_visible()
    assert labels(scratch) == ONE_LABEL | {"1.jpg": "ship"}


def test_an_answer_goes_to_the_class_that_another_tab_has_merged_it_into(tab, scratch):
    add(scratch, ONE_LABEL | {"ship.jpg": "ship"})
    visit(tab, "#/teach/grid?class=boat")
    expect(tab.get_by_text("“boat”, ")).to_be_visible()
    scratch.api.post("/labels/rename", json={"old": "boat", "new": "ship"}).raise_for_status()
    button(tab, "Confirm").click()
    expect(tab.get_by_text("and marked")).to_be_visible()
    assert set(labels(scratch, labelled=True).values()) == {"ship"}
    assert labels(scratch)["0.jpg"] == "ship"


def test_a_warning_shows_while_it_holds(tab, scratch):
    warning = "The model cannot be read."
    status = scratch.api.get("/status").json() | {"warning": warning}
    tab.route("**/api/v1/status", lambda route: route.fulfill(json=status))
    visit(tab, "#/library")
    expect(tab.get_by_text(warning)).to_be_visible()
    tab.unroute_all()
    visit(tab, "#/search")
    expect(tab.locator("p.warning")).to_be_hidden()


def test_one_picture_is_taken_out_of_a_group_and_put_back(fresh_page, scratch):
    picture = Image.open(io.BytesIO(draw("boxes", 77, size=(320, 240))))
    files = []
    for level in (1, 5, 9):
        picture.save(file := io.BytesIO(), "PNG", compress_level=level)
        files.append(("files", (f"{level}.png", file.getvalue() + bytes(level))))
    scratch.api.post("/images", files=files).raise_for_status()
    scratch.finished(scratch.api.post("/admin/duplicates").json())
    key = scratch.api.post("/admin/keys", json={"name": "editor", "scope": "write"}).json()
    sign_in(tab := fresh_page, scratch.url, key["token"])
    visit(tab, "#/library/duplicates")
    copies = tab.locator(".copies li")
    button(copies.filter(has_text="5.png"), "Not one of these").click()
    expect(copies).to_have_count(2)
    expect(copies.filter(has_text="5.png")).to_have_count(0)
    button(tab, "Undo").click()
    expect(copies).to_have_count(3)


def test_a_forgotten_folder_is_restored_with_its_labels(fresh_page, serve, tmp_path):
    tab, root = fresh_page, (tmp_path / "photos").resolve()
    fill_folder(root, 2, ["stripes", "dots"])
    server = serve(scan_roots=root)
    server.finished(server.api.post("/admin/scan", json={"path": str(root)}).json())
    server.api.patch(f"/images/{listed(server)[0]['id']}", json={"label": "kept"})
    before = labels(server)
    sign_in(tab, server.url)
    visit(tab, "#/library/add")
    button(tab, f"Forget {root}").click()
    button(tab, "Forget").click()
    expect(button(tab, f"Forget {root}")).to_have_count(0)
    assert listed(server) == []
    button(tab, "Undo").click()
    expect(tab.get_by_text("4 images", exact=True)).to_be_visible()
    assert labels(server) == before

    for kind in ("stripes", "dots"):
        server.api.post("/admin/forget", json={"path": str(root / kind)}).raise_for_status()
    visit(tab, "#/library/left-out")
    button(tab, "Restore all").click()
    button(tab, "Restore").click()
    until(tab, lambda: len(listed(server)) == 4)
    assert labels(server) == before
