"""The library: selections, files that come in, and saying what became of them."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import (
    PHONE,
    Held,
    button,
    choose_files,
    drop,
    link,
    shown_names,
    until,
    visit,
)
from tests.browser.samples import add, labels, listed
from tests.drawing import draw, fill_folder
from tests.features.image.tagging import tagged, xmp


@pytest.fixture
def folder(scratch, scan_root, request):
    """A folder of the test's own that may be scanned."""
    yield (folder := scan_root / request.node.name[5:25])
    scratch.api.post("/admin/forget", json={"path": str(folder)})


def select(tab, *names):
    for name in names:
        button(tab.locator(".tile", has=tab.get_by_alt_text(name, exact=True)), "Select").click()


def label_selection(tab, label, way="set"):
    button(tab, "Label").click()
    tab.get_by_label("What to do").select_option(way)
    tab.get_by_role("dialog").get_by_label("Label", exact=True).fill(label)
    button(tab, "Save").click()
    expect(tab.locator(".selection-bar")).to_be_hidden()


def scan(tab, path, by_folder=False):
    tab.get_by_label("Folder", exact=True).fill(str(path))
    tab.get_by_label("Label unlabelled images").set_checked(by_folder)
    button(tab, "Scan").click()


def test_a_selection_drops_what_has_left_the_listing(tab, scratch):
    ids = add(scratch, dict.fromkeys(["a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "b/5.jpg"]))
    visit(tab, "#/library?labelled=false")
    select(tab, "a/1.jpg", "a/2.jpg", "a/3.jpg")
    scratch.api.delete(f"/images/{ids['a/1.jpg']}")
    link(tab, "a/2.jpg").press("v")
    tab.locator(".viewer").get_by_label("Label", exact=True).fill("gone")
    button(tab, "Set").click()
    expect(tab.get_by_text("Saved.")).to_be_visible()
    button(tab, "Close").click()
    expect(tab.get_by_text("1 selected")).to_be_visible()

    # The last folder's images can still be clicked while the next one loads.
    held = Held(tab, r"images\?folder=b")
    tab.locator(".facets a[href*='folder=b']").click()
    select(tab, "a/4.jpg")
    held.release()
    assert shown_names(tab) == ["b/5.jpg"]
    expect(tab.locator(".selection-bar")).to_be_hidden()


def test_a_phone_selects_a_range_and_every_change_can_be_undone(tab, scratch, forgive):
    add(scratch, {f"{n}.jpg": "old" for n in range(6)})
    before = listed(scratch)
    tab.set_viewport_size(PHONE)
    visit(tab, "#/library")
    for way, field, outcome in (
        ("add", "labels", ["old", "new"]),
        ("not", "not_labels", ["new"]),
        ("set", "labels", ["new"]),
    ):
        select(tab, "1.jpg", "4.jpg")
        button(tab, "Range").click()
        assert tab.locator(".selection-bar").bounding_box()["width"] <= PHONE["width"]
        label_selection(tab, "new", way)
        changed = {name for name, value in labels(scratch, field).items() if value == outcome}
        assert changed == {f"{n}.jpg" for n in range(1, 5)}
        if way == "set":
            tab.route("**/api/v1/images", lambda route: route.abort(), times=1)
            button(tab, "Undo").click()
            expect(tab.locator(".toast")).to_contain_text("That was not undone")
        button(tab, "Undo").click()
        expect(tab.locator(".toast")).to_contain_text("Undone")
        assert listed(scratch) == before
    forgive(0)


def test_what_the_files_say_is_found_shown_and_made_into_labels(tab, scratch):
    said = {"a.jpg": ("2021", ["harbour", "fog"]), "b.jpg": ("2019", ["harbour"])}
    for name, (year, keywords) in said.items():
        data = tagged(name, taken=f"{year}:05:01 10:00:00", xmp=xmp(subject=keywords))
        scratch.api.post("/images", files={"files": (name, data)}).raise_for_status()
    visit(tab, "#/library")
    tab.get_by_label("Order").select_option("taken")
    assert shown_names(tab) == ["a.jpg", "b.jpg"]
    button(tab, "Filter").click()
    tab.get_by_label("Until").fill("2020")
    button(tab, "Apply").click()
    expect(tab.locator(".tile")).to_have_count(1)
    link(tab, "b.jpg").click()
    expect(tab.locator(".viewer-details")).to_contain_text("KeywordsharbourTaken2019-05-01 10:00")

    visit(tab, "#/library/add")
    button(tab, "Choose keywords").click()
    tab.get_by_label("fog").check()
    button(tab, "Label").click()
    until(tab, lambda: labels(scratch) == {"a.jpg": "fog", "b.jpg": None})
    button(tab, "Undo").click()
    until(tab, lambda: not listed(scratch, labelled=True))


def test_deleting_keeps_the_shuffled_order(tab, scratch):
    add(scratch, dict.fromkeys(f"{n}.jpg" for n in range(12)))
    visit(tab, "#/library?order=mixed")
    names = shown_names(tab)
    select(tab, names.pop(3))
    button(tab, "Delete").click()
    button(tab.get_by_role("dialog"), "Delete").click()
    expect(tab.locator(".tile")).to_have_count(11)
    assert shown_names(tab) == names


@pytest.mark.parametrize("address", ["#/search", "#/library/mistyped"])
def test_a_picture_dropped_outside_the_library_is_never_added(tab, scratch, tmp_path, address):
    (query := tmp_path / "query.jpg").write_bytes(draw())
    visit(tab, address)
    drop(tab, query)
    expect(tab.get_by_role("heading", name="Nothing to show")).to_be_visible()
    assert listed(scratch) == []


def test_a_cancelled_upload_says_what_was_not_sent(tab, scratch, tmp_path):
    photos = fill_folder(tmp_path / "photos", 39, ["dots"])
    fill_folder(photos / "@eaDir", 1, ["boxes"])
    (photos / "@home.jpg").write_bytes(draw("stripes"))
    visit(tab, "#/library/add")
    held = Held(tab, "images$", "POST")
    choose_files(tab, "Choose a folder", photos)
    held.wait(2)
    button(tab, "Cancel").click()
    held.release()
    told = "32 added, 1 skipped (not pictures), 8 not sent (cancelled)"
    expect(tab.get_by_text(told)).to_be_visible()
    button(tab, "Send the rest").click()
    expect(tab.get_by_text("40 added, 1 skipped (not pictures)", exact=True)).to_be_visible()
    assert "photos/@home.jpg" in labels(scratch)


def test_a_file_that_changed_after_it_was_chosen_is_named(tab, scratch, tmp_path, forgive):
    add(scratch, {"a.jpg": None})
    (sheet := tmp_path / "labels.csv").write_text("image,label\na.jpg,cat\n")
    visit(tab, "#/library/add")
    choose_files(tab, "Import labels", sheet)
    expect(button(tab, "Apply 1 label")).to_be_visible()
    sheet.unlink()
    button(tab, "Apply 1 label").click()
    expect(tab.locator(".toast")).to_contain_text("labels.csv was changed or moved")
    forgive(0)


def test_a_sheet_with_other_headers_and_an_old_name_is_imported(tab, scratch, tmp_path, forgive):
    add(scratch, {"a.jpg": "coccus", "b.jpg": None})
    scratch.api.post("/labels/rename", json={"old": "coccus", "new": "cocci"}).raise_for_status()
    (sheet := tmp_path / "labels.csv").write_text("File name,Species\nb.jpg,coccus\n")
    visit(tab, "#/library/add")
    choose_files(tab, "Import labels", sheet)
    expect(tab.locator(".toast")).to_contain_text("It has File name, Species.")
    forgive(422)
    tab.get_by_label("Label column").fill("Species")
    choose_files(tab, "Import labels", sheet)
    expect(tab.get_by_text("“coccus” counts as “cocci”")).to_be_visible()
    button(tab, "Apply 1 label").click()
    expect(tab.locator(".toast")).to_contain_text("Changed the labels of 1 image")
    assert labels(scratch) == {"a.jpg": "cocci", "b.jpg": "cocci"}


def test_scanning_again_keeps_names_and_labels(tab, scratch, folder):
    fill_folder(folder, 2, ["dots", "boxes"])
    visit(tab, "#/library/add")
    scan(tab, folder, by_folder=True)
    expect(tab.locator(".scan-report").first).to_contain_text("4 added")
    before = labels(scratch)
    (folder / "dots/new.jpg").write_bytes(draw("dots", 9))
    tab.reload()
    expect(tab.get_by_label("Folder", exact=True)).to_have_value("")
    button(tab, f"Scan again: {folder}").click()
    expect(tab.locator(".scan-report").first).to_contain_text("1 added, 4 unchanged")
    assert labels(scratch) == before | {"dots/new.jpg": "dots"}
    button(tab.locator(".scan-report").first, "Take them off").click()
    until(tab, lambda: labels(scratch) == before | {"dots/new.jpg": None})


def test_a_cancelled_scan_says_what_was_done(tab, scratch, folder):
    folder.mkdir()
    picture = draw(size=(800, 600))
    for number in range(total := 2000):
        (folder / f"{number}.jpg").write_bytes(picture + b"%d" % number)
    visit(tab, "#/library/add")
    scan(tab, folder)
    until(tab, lambda: listed(scratch, limit=1))
    button(tab, "Cancel").click()
    report = tab.locator(".scan-report", has_text=str(folder))
    expect(report).to_contain_text(re.compile(r"Cancelled: .* not read yet"))
    added = scratch.api.get("/status").json()["images"]
    expect(report).to_contain_text(f"{added:,} added, {total - added:,} not read yet")


def test_what_was_left_out_is_listed_and_restored(tab, scratch, folder):
    fill_folder(folder, 2, ["stripes"])
    (folder / "film.mp4").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(64))
    scratch.finished(scratch.api.post("/admin/scan", json={"path": str(folder)}).json())
    scratch.api.delete(f"/images/{labels(scratch, 'id')['stripes/0.jpg']}")
    visit(tab, "#/library/left-out")
    link(tab, "video 1").click()
    expect(tab.get_by_text("film.mp4")).to_be_visible()
    button(tab, f"Restore {folder}/stripes/0.jpg").click()
    until(tab, lambda: "stripes/0.jpg" in labels(scratch))
    tab.get_by_label("Patterns").fill("drafts/\n")
    button(tab, "Save").click()
    until(tab, lambda: scratch.api.get("/admin/ignore").json()["patterns"] == ["drafts/"])


def test_a_missing_original_is_explained_not_downloaded(tab, scratch, folder, forgive):
    folder.mkdir()
    (folder / "0.jpg").write_bytes(picture := draw(seed="to download"))
    scratch.finished(scratch.api.post("/admin/scan", json={"path": str(folder)}).json())
    visit(tab, f"#/library?view={listed(scratch)[0]['id']}")
    with tab.expect_download() as saving:
        link(tab, "Download").click()
    assert saving.value.suggested_filename == "0.jpg"
    assert saving.value.path().read_bytes() == picture
    (folder / "0.jpg").unlink()
    link(tab, "Download").click()
    expect(tab.locator(".toast")).to_contain_text("cannot be read")
    forgive(409)
