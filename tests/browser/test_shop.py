"""Thumbnails as a browser treats them: on a shop's site, and after signing out."""

from tests.browser.driving import new_page
from tests.browser.sites import other_site
from tests.drawing import draw
from tests.running import TOKEN

LOADS = """url => new Promise(done => Object.assign(new Image(), {
    onload: () => done(true), onerror: () => done(false), src: url }))"""


def test_a_signed_thumbnail_shows_on_another_site_until_its_key_is_revoked(browser, serve):
    server = serve("--no-worker")
    server.api.post("/images", files={"files": draw()})
    key = server.api.post("/admin/keys", json={"name": "shop", "scope": "search"}).json()
    headers = {"Authorization": f"Bearer {key['token']}"}
    [found] = server.api.post("/search", files={"file": draw()}, headers=headers).json()["results"]
    url = server.url + found["thumbnail_url"]
    with other_site("<title>Shop</title>") as shop, new_page(browser) as page:
        page.goto(shop.replace("127.0.0.1", "localhost"))
        assert page.evaluate(LOADS, url)
        assert not page.evaluate(LOADS, url.partition("&")[0])
        server.api.delete(f"/admin/keys/{key['id']}")
        page.reload()
        assert not page.evaluate(LOADS, url)


def test_no_thumbnail_comes_from_the_cache_after_signing_out(browser, serve):
    server = serve("--no-worker")
    server.api.post("/images", files={"files": draw()})
    url = server.api.get("/images/1").json()["thumbnail_url"]
    session = """([method, token]) => fetch("/api/v1/session",
        { method, headers: { Authorization: `Bearer ${token}` } }).then(answer => answer.ok)"""
    with new_page(browser) as page:
        page.goto(f"{server.url}/docs")  # of our origin, with no policy against the test's scripts
        assert page.evaluate(session, ["POST", TOKEN])
        assert page.evaluate(LOADS, url)
        assert page.evaluate(session, ["DELETE", TOKEN])
        cached = "url => fetch(url, { cache: 'force-cache' }).then(answer => answer.status)"
        assert page.evaluate(cached, url) == 401
