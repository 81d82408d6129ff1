"""Changing a collection: uploads, scans, selections, duplicates, corrections and versions."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import button, choose_files, drop, link, shown_names, sign_in, visit
from tests.browser.samples import LABELS, MARKUP, labels, name_of, train, upload
from tests.drawing import draw, fill_folder
from tests.running import wait_until


def upload_folder(page, folder):
    fill_folder(folder, 3, ["dots", "boxes"])
    (folder / "dots" / f"{MARKUP}.jpg").write_bytes(b"not a picture")
    (folder / "dots" / "notes.txt").write_text("not meant to be sent")
    page.get_by_label("Label the new images").select_option("folders")
    drop(page, folder)
    expect(page.get_by_text("6 added, 1 skipped (not pictures), 1 failed")).to_be_visible()
    expect(page.get_by_text("Labelled: 3")).to_contain_text("3 “dots”")
    expect(page.locator(".failures .path")).to_have_text([f"sent/dots/{MARKUP}.jpg"])


def scan_folder(page, folder):
    (folder / "small.jpg").write_bytes(draw("dots", 0, quality=60))
    (folder / "cut.jpg").write_bytes(draw()[:100])
    button(page, "Scan").click()
    expect(page.locator(".scan-report")).to_contain_text("1 added, 1 failed")
    expect(page.locator(".scan-report .failures")).to_contain_text("cut.jpg")


def label_and_delete_a_range(page, server):
    before, names = labels(server), shown_names(page)
    button(page.locator(".tile").nth(1), "Select").click()
    page.locator(".tile").nth(3).click(modifiers=["Shift"])
    button(page, "Label").click()
    page.keyboard.type("chosen\n")
    wait_until(lambda: labels(server) == before | dict.fromkeys(names[1:4], "chosen"))
    expect(page.locator(".tile", has_text="chosen")).to_have_count(3)
    button(page, "Undo").click()
    expect(page.locator(".tile", has_text="chosen")).to_have_count(0)
    assert labels(server) == before

    button(page.locator(".tile").nth(0), "Select").click()
    button(page, "Select all").click()
    expect(page.get_by_text(f"{len(names)} selected")).to_be_visible()
    page.locator(".tile").nth(0).click()
    page.keyboard.press("Delete")
    button(page, "Cancel").click()
    assert labels(server) == before
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator(".tile")).to_have_count(1)
    assert list(labels(server)) == names[:1]


def test_an_archivist_adds_tidies_and_deletes(serve, fresh_page, tmp_path, forgive):
    (scanned := tmp_path / "scanned").mkdir()
    # A batch limit below the page's own makes it fall back to one file a request.
    server = serve(scan_roots=scanned, max_batch=4)
    page = fresh_page
    sign_in(page, server.url)
    visit(page, "#/library/add")
    upload_folder(page, tmp_path / "sent")
    assert labels(server) == {f"sent/{k}/{n}.jpg": k for k in ("dots", "boxes") for n in range(3)}
    forgive(413, 422)
    scan_folder(page, scanned)
    server.api.patch("/images/7", json={"label": "spots"}).raise_for_status()

    sheet = b"image,label\nsent/boxes/1.jpg,crates\nabsent.jpg,crates\n"
    choose_files(page, "Import labels", {"name": "a.csv", "mimeType": "text/csv", "buffer": sheet})
    expect(page.get_by_text("Line 3: absent.jpg")).to_be_visible()
    assert labels(server)["sent/boxes/1.jpg"] == "boxes"
    button(page, "Apply 1 label").click()
    wait_until(lambda: labels(server)["sent/boxes/1.jpg"] == "crates")
    button(page, "Undo").click()
    wait_until(lambda: labels(server)["sent/boxes/1.jpg"] == "boxes")

    # The better copy is kept, and inherits the label of the one that goes.
    visit(page, "#/library/duplicates")
    button(page, "Not duplicates").click()
    expect(page.get_by_role("heading", name="No duplicates")).to_be_visible()
    button(page, "Undo").click()
    button(page, "Delete 1").click()
    button(page, "Delete").click()
    expect(page.get_by_role("heading", name="No duplicates")).to_be_visible()
    assert "small.jpg" not in labels(server)
    assert labels(server, "labels")["sent/dots/0.jpg"] == ["dots", "spots"]

    visit(page, "#/library")
    label_and_delete_a_range(page, server)


def test_a_lab_corrects_labels_rolls_back_and_opens_search(serve, fresh_page, forgive):
    server = serve(public_search=True)
    upload(server, 8, labelled=8)
    first, second = train(server), train(server)
    server.api.patch("/images/9", json={"label": LABELS["dots"]})
    page = fresh_page
    sign_in(page, server.url)

    visit(page, "#/teach/doubts")
    doubt = page.locator(".suspects li", has=page.get_by_alt_text(name_of("stripes", 0)))
    button(doubt, "Change").click()
    expect(button(page, "Undo")).to_be_visible()
    assert labels(server)[name_of("stripes", 0)] == LABELS["stripes"]
    button(page, f"Rename {LABELS['dots']}").click()
    page.get_by_label("New name").fill("spots")
    button(page, "Rename").click()
    wait_until(lambda: labels(server)[name_of("dots", 0)] == "spots")
    expect(page.get_by_role("dialog")).to_have_count(0)

    server.api.post(f"/admin/models/{second}/activate").raise_for_status()
    link(page, "Model").click()
    report = server.api.get(f"/models/{second}").json()
    expect(page.locator(".versions a").first).to_contain_text(report["verdict"], ignore_case=True)
    recalls = [each["recall"]["value"] for each in report["per_class"]]
    shown = page.locator(".per-class td:last-child strong").all_inner_texts()
    assert [int(text[:-1]) / 100 for text in shown] == pytest.approx(recalls, abs=0.006)
    page.get_by_role("link", name=f"Version {first}").click()
    button(page, "Roll back to this").click()
    expect(page.locator(".versions a", has_text="Active")).to_contain_text(f"Version {first}")
    assert server.api.get("/status").json()["model"] == first

    button(page, "Sign out").click()
    expect(link(page, "Sign in")).to_be_visible()
    query = {"name": "query.jpg", "mimeType": "image/jpeg", "buffer": draw("boxes", 2)}
    choose_files(page, "Choose a picture", query)
    expect(page.locator(".tile img").first).to_have_attribute("alt", name_of("boxes", 2))
    button(page.locator(".tile").first, "Open the large view").click()
    link(page, "Find similar").click()
    assert len(shown_names(page)) == 23
    expect(page.locator(".sections")).to_have_count(0)
    forgive(401, 404)  # how the page finds out that it is a visitor's
