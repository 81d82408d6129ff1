"""Teach: an answer reaches only the picture in view, and the page says what is stored."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import (
    PHONE,
    Held,
    button,
    link,
    settled,
    slow_double_click,
    until,
    visit,
)
from tests.browser.samples import LABELS, add, labels, listed, name_of, train, upload

LONG = "Correspondence of the harbour authority, box"


def in_view(tab):
    return tab.locator(".lesson-picture img").first.get_attribute("alt")


def expect_saved(tab):
    expect(tab.locator(".last .hint")).not_to_contain_text("…")


def expect_in_view(tab, name):
    expect(tab.locator(".lesson-picture img").first).to_have_attribute("alt", name)


@pytest.fixture
def unlabelled(scratch):
    return add(scratch, dict.fromkeys(f"{n}.jpg" for n in range(12)))


@pytest.fixture
def learned(scratch):
    """Five labels for each of three kinds, five more pictures of each, and a model."""
    upload(scratch, 10, labelled=5)
    scratch.api.post(f"/admin/models/{(model := train(scratch))}/activate")
    return model


def test_typing_only_types_and_a_class_keeps_its_key(tab, scratch, unlabelled):
    given = {f"class {n}.jpg": f"class {n}" for n in range(21)}
    add(scratch, given)
    visit(tab, "#/teach")
    keyed = tab.locator(".choices button:has(kbd)").first
    owner, key = keyed.locator(".name").inner_text(), keyed.locator("kbd").inner_text()
    for label in ("beach", "2024 trip", "église", "кошки", "7", "aardvark"):
        given[in_view(tab)] = label
        tab.keyboard.type(f"{label}\n")
    given[in_view(tab)] = "from anywhere"
    tab.get_by_role("heading", name="Classes").click()
    tab.keyboard.type("from anywhere\n")
    given[in_view(tab)] = "class 20"
    tab.keyboard.type("ss 20")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    expect_saved(tab)

    tab.reload()
    given[in_view(tab)] = owner
    tab.keyboard.press(key.replace(" ", "+"))
    expect_saved(tab)
    assert labels(scratch, labelled=True) == given


def test_a_double_click_answers_one_question(tab, scratch, learned):
    visit(tab, "#/teach")
    before = labels(scratch, labelled=True)
    slow_double_click(tab, button(tab, "Yes"), lambda: expect_saved(tab))
    assert len(labels(scratch, labelled=True)) == len(before) + 1


def test_no_none_and_skip_are_stored_and_undone(tab, scratch, learned):
    visit(tab, "#/teach")
    guess, answered = tab.locator(".lesson h2 strong").inner_text(), []
    for key in ("Shift+Enter", "Alt+Enter", "ArrowRight"):
        answered.append(in_view(tab))
        tab.keyboard.press(key)
    expect_saved(tab)
    assert labels(scratch, "not_labels")[answered[0]] == [guess]
    assert labels(scratch, "no_class")[answered[1]]
    assert list(labels(scratch, skipped=True)) == answered[2:]
    tab.keyboard.press("ArrowLeft")
    expect_in_view(tab, answered[2])
    assert not listed(scratch, skipped=True)


def test_skips_outlast_a_reload_until_they_are_asked_for(tab, scratch):
    add(scratch, {"only.jpg": None})
    visit(tab, "#/teach")
    button(tab, "Skip").click()
    expect_saved(tab)
    tab.reload()
    button(tab, "Show the 1 skipped").click()
    expect_in_view(tab, "only.jpg")


def test_a_new_model_leaves_the_picture_in_view_and_a_rollback_is_told(tab, scratch, learned):
    visit(tab, "#/teach")
    button(tab, "Skip").click()
    name = in_view(tab)
    held = Held(tab, r"jobs/\d+")
    button(tab, "Retrain").click()
    tab.keyboard.type("half a ")
    held.wait()
    job = scratch.finished(scratch.api.get("/jobs").json()["items"][0])
    scratch.api.post(f"/admin/models/{job['result']['model']}/activate").raise_for_status()
    with tab.expect_response("**/labels/suggestions*"):
        held.release()
    expect(tab.locator(".training-note")).to_contain_text("in use")
    tab.keyboard.type("word\n")
    expect_saved(tab)
    assert list(labels(scratch, label="half a word")) == [name]

    visit(tab, f"#/model?version={learned}")
    button(tab, "Roll back to this").click()
    expect(button(tab, "Deactivate")).to_be_visible()
    visit(tab, "#/teach")
    expect(tab.locator(".training-note")).to_contain_text(f"Version {learned} is in use")


def test_answers_on_a_slow_link_are_not_called_saved(tab, scratch, unlabelled, complaints):
    visit(tab, "#/teach")
    held = Held(tab, "images$", "PATCH")
    for _ in range(8):
        in_view(tab)
        tab.keyboard.type("slow\n")
    held.wait(8)  # none waits for another
    expect(tab.locator(".last")).to_contain_text("Saving 8 answers")
    leaving = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert tab.evaluate(leaving)
    held.release()
    expect_saved(tab)
    assert len(listed(scratch, label="slow")) == 8
    assert not tab.evaluate(leaving)


def test_a_failed_answer_or_undo_says_so(tab, scratch, unlabelled, forgive):
    visit(tab, "#/teach")
    first = in_view(tab)
    held = Held(tab, "images$", "PATCH")
    tab.keyboard.type("lost\n")
    second = in_view(tab)
    held.wait()
    held.release("abort")
    expect(tab.locator(".toast")).to_contain_text(f"Your answer for {first} was not saved")
    tab.keyboard.type("kept\n")
    expect_saved(tab)
    assert labels(scratch, labelled=True) == {second: "kept"}

    tab.route("**/api/v1/images", lambda route: route.abort(), times=1)
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator(".toast p")).to_have_text(
        "The server cannot be reached. Check that it is running, and try again."
    )
    expect(tab.locator(".last")).to_contain_text("Labelledkept")
    assert in_view(tab) == first
    forgive(0)


def test_a_job_says_when_the_server_is_gone(tab, scratch, learned, forgive):
    visit(tab, "#/teach")
    tab.route("**/api/v1/jobs/*", lambda route: route.abort())
    button(tab, "Retrain").click()
    expect(tab.locator(".progress")).to_contain_text("The server does not answer")
    expect(tab.locator(".activity")).to_contain_text("No connection")
    tab.unroute_all()
    expect(link(tab, "See what it learned")).to_be_visible()
    forgive(0)


@pytest.mark.parametrize("with_model", [True, False], ids=["trained", "untrained"])
def test_the_grid_confirms_the_ticked_and_denies_the_rest(tab, scratch, learned, with_model):
    if not with_model:
        scratch.api.post("/admin/models/deactivate").raise_for_status()
    before, stripes = listed(scratch), LABELS["stripes"]
    visit(tab, "#/teach/grid")
    tab.locator(".picker select").select_option(stripes)
    expect(tab.locator("h2 strong")).to_have_text(stripes)
    offered = tab.locator(".candidates img").evaluate_all("all => all.map(each => each.alt)")
    right = {name_of("stripes", seed) for seed in range(5, 10)}
    assert len(offered) == 15
    assert len(right & set(offered[:5])) >= 4

    guesses = labels(scratch, "guess")
    likely = [n for n in offered if not with_model or (guesses[n] or {}).get("label") == stripes]
    ticked = tab.locator(".candidates label:has(:checked) img")
    assert ticked.evaluate_all("all => all.map(each => each.alt)") == likely
    assert (len(likely) < 15) == with_model

    button(tab, "Invert").click()
    expect(ticked).to_have_count(15 - len(likely))
    for name in offered:
        tab.get_by_role("checkbox", name=name).set_checked(name in right)
    button(tab, "Confirm").click()
    expect(tab.get_by_role("heading", name="Nothing left to confirm")).to_be_visible()
    assert set(labels(scratch, label=stripes)) == {name_of("stripes", n) for n in range(10)}
    assert set(labels(scratch, not_label=stripes)) == set(offered) - right

    button(tab, "Undo").click()
    expect(tab.locator(".candidates li")).to_have_count(15)
    assert listed(scratch) == before


def test_a_doubt_is_answered_once_and_on_the_server(tab, scratch):
    upload(scratch, 10, labelled=10)
    wrong = [name_of("stripes", 0), name_of("stripes", 1)]
    for name, kind in zip(wrong, ("dots", "boxes"), strict=True):
        scratch.api.patch(f"/images/{labels(scratch, 'id')[name]}", json={"label": LABELS[kind]})
    visit(tab, "#/teach/doubts")
    before = labels(scratch)
    kept, changed = (tab.locator(".suspects li", has=tab.get_by_alt_text(n)) for n in wrong)
    for card, answer, outcome in ((kept, "Keep", "Kept"), (changed, "Change", "Changed")):
        done = expect(card.get_by_text(outcome, exact=True)).to_be_visible
        slow_double_click(tab, button(card, answer), done)
    assert labels(scratch) == before | {wrong[1]: LABELS["stripes"]}
    assert [name for name, sure in labels(scratch, "confirmed").items() if sure] == wrong[:1]
    tab.reload()
    settled(tab)
    expect(kept).to_have_count(0)


def test_a_rename_and_a_merge_can_be_undone(tab, scratch):
    add(scratch, before := {"a.jpg": "mare", "b.jpg": "stallion", "c.jpg": "stallion"})
    visit(tab, "#/teach")
    for name, confirm in (("steed", None), ("mare", "Merge")):
        button(tab, "Rename stallion").click()
        tab.get_by_label("New name").fill(name)
        button(tab, "Rename").click()
        if confirm:
            button(tab, confirm).click()
        until(tab, lambda name=name: labels(scratch)["c.jpg"] == name)
        button(tab, "Undo").click()
        expect(tab.locator(".toast")).to_contain_text("Undone")
        assert labels(scratch) == before


def test_teaching_by_name_is_offered_with_the_semantic_features(tab, scratch, unlabelled, forgive):
    visit(tab, "#/teach")
    expect(button(tab, "Teach by name")).to_have_count(0)
    # The text model is a large download, so this is as far as it goes: the server refuses.
    status = scratch.api.get("/status").json() | {"wanted_features": "semantic-1"}
    tab.route("**/api/v1/status", lambda route: route.fulfill(json=status))
    visit(tab, "#/teach/grid")
    button(tab, "Teach by name").click()
    tab.get_by_label("Classes, one a line").fill(" horse\n\nred bus")
    with tab.expect_request("**/admin/names") as sent:
        button(tab.get_by_role("dialog"), "Train").click()
    assert sent.value.post_data_json == {"names": ["horse", "red bus"], "remove": []}
    expect(tab.get_by_role("dialog").get_by_role("alert")).to_contain_text("semantic")
    forgive(409)


def test_a_phone_shows_every_class_and_whole_names(tab, scratch):
    add(scratch, {f"{n}.jpg": f"{LONG} {n // 3}" for n in range(63)} | {"open.jpg": None})
    model = train(scratch)
    tab.set_viewport_size(PHONE)
    cut = """() => [...document.querySelectorAll("main *")].filter((each) =>
        !each.children.length && each.textContent.includes("harbour") && each.localName !== "option"
        && each.scrollWidth > each.clientWidth + 1).length"""
    for address in ("#/teach", "#/library", f"#/model?version={model}"):
        visit(tab, address)
        expect(tab.locator("main")).to_contain_text(f"{LONG} 20")
        assert tab.evaluate(cut) == 0, address
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address
    expect(tab.locator(".confusion tbody tr")).to_have_count(21)


def test_a_wrong_guess_is_denied_in_the_large_view(tab, scratch, learned):
    image = next(each for each in listed(scratch) if each["guess"] and not each["labels"])
    guess = image["guess"]["label"]
    visit(tab, f"#/library?view={image['id']}")
    button(tab, f"Not {guess}").click()
    expect(button(tab, f"Remove not {guess}")).to_be_visible()
    expect(button(tab, f"Not {guess}")).to_have_count(0)
    expect(tab.locator("dialog .facts").get_by_text("Guess", exact=True)).to_have_count(0)
    expect(tab.locator("dialog .facts").get_by_text("Size", exact=True)).to_be_visible()
    assert scratch.api.get(f"/images/{image['id']}").json()["not_labels"] == [guess]
