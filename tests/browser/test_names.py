"""Teaching by name in the page, with the real model, over a collection that began as `classic`."""

from playwright.sync_api import expect

from tests.app.search.test_semantic import views
from tests.browser.driving import button, sign_in, until, visit
from tests.browser.samples import labels


def test_names_are_typed_corrected_renamed_and_removed(serve, fresh_page, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for number, subject in enumerate(("chelsea", "coffee", "rocket")):
        for view, picture in enumerate(views(subject, 6)):
            (photos / f"{number}-{view}.jpg").write_bytes(picture)
    server, tab = serve(photos, features="semantic"), fresh_page
    sign_in(tab, server.url)
    until(tab, lambda: server.api.get("/status").json()["features"].startswith("semantic"))

    def teach(text, outcome, meanwhile=None):
        button(tab, "Teach by name").click()
        before = tab.get_by_label("Classes, one a line").input_value()
        tab.get_by_label("Classes, one a line").fill(text)
        if meanwhile:
            server.api.post("/labels/rename", json=meanwhile).raise_for_status()
        button(tab.get_by_role("dialog"), "Train").click()
        expect(tab.locator(".training-note")).to_contain_text(outcome)
        return before

    def guesses():
        return {(n[0], guess and guess["label"]) for n, guess in labels(server, "guess").items()}

    visit(tab, "#/teach")
    teach("cat\n\n rocket \ncat", "Version 1 is trained and in use")
    assert guesses() == {("0", "cat"), ("1", None), ("2", "rocket")}
    button(tab, "Rename cat").click()
    tab.get_by_label("New name").fill("Mr Smith")
    button(tab.get_by_role("dialog"), "Rename").click()
    expect(tab.locator(".toast")).to_contain_text("Renamed")
    assert teach("Mr Smith\ncoffee", "Version 2 is trained and in use") == "Mr Smith\nrocket"
    assert guesses() == {("0", "Mr Smith"), ("1", "coffee"), ("2", None)}
    teach("Mr Smith\ncoffee\nrocket", "Version 3", meanwhile={"old": "coffee", "new": "cups"})
    assert guesses() == {("0", "Mr Smith"), ("1", "cups"), ("2", "rocket")}
    assert server.api.get("/labels/names").json()["items"] == ["cups", "Mr Smith", "rocket"]
    teach("", "None is in use")
