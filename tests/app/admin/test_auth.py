"""Tokens, scopes and the page's cookie."""

import re

import pytest
from fastapi.testclient import TestClient

from tests.drawing import draw
from tests.running import TOKEN

one_backend = pytest.mark.one_backend
OPEN = {"/healthz", "/readyz"}
SEARCHES = {"search", "preview_query", "similar", "thumbnail"}
SESSION = {"get_session", "sign_in", "sign_out"}
POSTS_THAT_READ = ("/classify", "/images/get")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def new_key(api, scope):
    return api.ok("POST", "/admin/keys", json={"name": f"my {scope} key", "scope": scope})


def operations(api):
    """(method, URL, operation id) of every route that needs a token."""
    return [
        (method, "http://testserver" + re.sub(r"{\w+}", "99", path), operation["operationId"])
        for path, methods in api.app.openapi()["paths"].items()
        for method, operation in methods.items()
        if path not in OPEN
    ]


@one_backend
def test_every_route_refuses_a_missing_or_too_weak_token(api):
    tokens = [new_key(api, scope)["token"] for scope in ("search", "read", "write", "admin")]
    del api.headers["authorization"]
    routes = [*operations(api), ("get", "http://testserver/metrics", "")]
    assert len(routes) > 35
    for method, url, name in routes:
        for headers in ({}, bearer(""), bearer("wrong"), {"Authorization": f"Basic {TOKEN}"}):
            api.cookies.clear()
            api.refusal(401, method, url, headers=headers)
        reads = method == "get" or url.endswith(POSTS_THAT_READ)
        needed = 3 if "/admin/" in url else 0 if name in SEARCHES | SESSION else 1 if reads else 2
        statuses = [api.request(method, url, headers=bearer(each)).status_code for each in tokens]
        assert [status == 403 for status in statuses] == [n < needed for n in range(4)], url
        assert max(statuses) < 500
        assert 401 not in statuses


def test_a_key_is_stored_hashed_and_revoked_at_once_everywhere(start):
    api, other = start(), start()
    key = new_key(api, "read")
    assert other.ok("GET", "/session", headers=bearer(key["token"])) == {"scope": "read"}
    with api.collection.database.read() as connection:
        [row] = connection.exec_driver_sql("SELECT * FROM api_keys").all()
    assert key["token"][3:] not in f"{row}{api.ok('GET', '/admin/keys')}"
    other.refusal(401, "GET", "/session", headers=bearer(row.digest))
    api.ok("DELETE", f"/admin/keys/{key['id']}")
    assert "revoked" in other.refusal(401, "GET", "/session", headers=bearer(key["token"]))


@one_backend
def test_the_cookie_works_only_from_our_page(api):
    assert "HttpOnly" in api.post("/session").headers["set-cookie"]
    del api.headers["authorization"]
    api.ok("GET", "/status")
    api.refusal(403, "GET", "/status", headers={"Sec-Fetch-Site": "same-site"})
    api.refusal(403, "POST", "/admin/duplicates")
    api.ok("POST", "/admin/duplicates", headers={"X-Lookalike-Page": "1"})
    api.ok("DELETE", "/session", headers={"X-Lookalike-Page": "1"})
    api.refusal(401, "GET", "/status")


@one_backend
def test_nothing_that_needed_a_token_is_cached(api):
    api.upload(draw())
    image = api.images()["picture.jpg"]
    paths = ["/images", "/export", "/images/1/file", "/images/1/preview"]
    for path in [*paths, f"http://testserver{image['thumbnail_url']}"]:
        assert api.get(path).raise_for_status().headers["cache-control"] == "no-store"


@one_backend
def test_the_cookie_is_secure_behind_any_proxy_and_goes_with_its_key(api):
    assert "Secure" not in api.post("/session").headers["set-cookie"]
    for claim in ({"X-Forwarded-Proto": "https, http"}, {"Origin": "https://find.example"}):
        assert "Secure" in api.post("/session", headers=claim).headers["set-cookie"]
    api.cookies.clear()
    key = new_key(api, "read")
    api.ok("POST", "/session", headers=bearer(key["token"]))
    api.ok("DELETE", f"/admin/keys/{key['id']}")
    del api.headers["authorization"]
    assert api.cookies
    api.refusal(401, "DELETE", "/session", headers={"X-Lookalike-Page": "1"})
    assert not api.cookies


@one_backend
def test_public_search_opens_search_and_thumbnails_alone(start):
    api = start(public_search=True)
    api.upload(draw())
    del api.headers["authorization"]
    assert api.get(f"http://testserver{api.search(draw())['results'][0]['thumbnail_url']}").content
    answered = {name for m, url, name in operations(api) if api.request(m, url).status_code != 401}
    assert {"search", "similar", "thumbnail"} <= answered <= SEARCHES


@one_backend
def test_without_a_token_one_is_made_for_the_owner_alone(start):
    api = start(admin_token="")
    path = api.collection.settings.data_dir / "admin-token"
    api.refusal(401, "GET", "/status", headers=bearer(""))
    assert path.stat().st_mode & 0o077 == 0
    assert start().ok("GET", "/session", headers=bearer(path.read_text())) == {"scope": "admin"}


@one_backend
def test_the_reference_and_thumbnails_work_offline_under_a_sub_path(start):
    api = start(root_path="/pictures")
    api.upload(draw())
    proxied = TestClient(api.app, root_path="/pictures")
    page = proxied.get("/pictures/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(links) >= 4
    assert all(link.startswith("/pictures/") and proxied.get(link).is_success for link in links)
    assert proxied.get("/pictures/openapi.json").json()["servers"] == [{"url": "/pictures"}]
    url = api.images()["picture.jpg"]["thumbnail_url"]
    assert url.startswith("/pictures/")
    assert proxied.get(url).status_code == 401
    assert proxied.get(url, headers=bearer(TOKEN)).is_success
    read = bearer(new_key(api, "read")["token"])
    assert proxied.get("/pictures/api/v1/admin/keys", headers=read).status_code == 403
