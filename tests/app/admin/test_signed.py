"""The search scope, and thumbnails on another site."""

import io
import time

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from tests.drawing import draw

one_backend = pytest.mark.one_backend


def shop(api, scope="search"):
    key = api.ok("POST", "/admin/keys", json={"name": "storefront", "scope": scope})
    return key["id"], {"Authorization": f"Bearer {key['token']}"}


def address(api, headers):
    found = api.ok("POST", "/search", files={"file": draw()}, headers=headers)
    return found["results"][0]["thumbnail_url"]


def test_a_signed_address_opens_one_thumbnail_until_it_is_deleted_or_revoked(start):
    api, visitor = start(), TestClient(start().app)
    first, second = (api.upload(draw(seed=seed))["id"] for seed in (0, 1))
    (key, headers), (_, other_headers) = shop(api), shop(api, "read")
    url, other_url = address(api, headers), address(api, other_headers)
    shown = visitor.get(url, headers={"Sec-Fetch-Site": "cross-site"})
    assert shown.content == api.get(f"/images/{first}/thumbnail").content
    assert shown.headers["cross-origin-resource-policy"] == "cross-origin"
    assert shown.headers["cache-control"] == "private, no-cache"
    kept = {"If-None-Match": shown.headers["etag"]}
    assert visitor.get(url, headers=kept).status_code == 304

    signer, expires, code = url.partition("signature=")[2].split(".")
    for changed in [
        url.replace(f"/images/{first}/", f"/images/{second}/"),
        *(url.replace("/thumbnail", part) for part in ("", "/file", "/preview", "/similar")),
        url.replace(expires, str(int(expires) + 1)),
        url.replace(f"={signer}.", f"={int(signer) + 1}."),
        url.replace(code, "é" * 32),
        url[:-1],
        url.partition("&")[0],
    ]:
        assert visitor.get(changed).status_code == 401, changed
    assert visitor.delete(url).status_code == 401

    api.ok("DELETE", f"/admin/keys/{key}")
    assert "revoked" in visitor.get(url, headers=kept).json()["error"]["message"]
    assert visitor.get(other_url).is_success
    api.ok("DELETE", f"/images/{first}")
    assert visitor.get(other_url, headers=kept).status_code == 404


@one_backend
def test_a_signed_address_expires_but_still_works_with_a_token(start, monkeypatch):
    api, now = start(signed_url_seconds=800), time.time()
    api.upload(draw())
    url, visitor = address(api, headers := shop(api)[1]), TestClient(api.app)
    monkeypatch.setattr(time, "time", lambda: now + 799)
    assert visitor.get(url).is_success
    monkeypatch.setattr(time, "time", lambda: now + 1_000)
    assert "expired" in visitor.get(url).json()["error"]["message"]
    assert visitor.get(url, headers=headers).is_success


@one_backend
def test_the_owner_and_the_page_get_no_signed_addresses(api):
    api.upload(draw())
    _, headers = shop(api)
    assert "signature" in address(api, headers)
    assert "signature" not in address(api, {})
    api.ok("POST", "/session", headers=headers)
    del api.headers["authorization"]
    assert "signature" not in address(api, {"X-Lookalike-Page": "1"})


@one_backend
def test_a_search_key_learns_no_path_and_no_position(api, cli, tmp_path, monkeypatch, caplog):
    (folder := tmp_path / "private-place").mkdir()
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 0.0), 3: "E", 4: (7.0, 15.0, 0.0)})
    Image.open(io.BytesIO(draw())).save(folder / "a.jpg", exif=exif)
    cli("add", folder)
    api.headers["authorization"] = "Bearer " + cli("keys", "create", "s", "--scope=search").strip()
    answer = api.search(draw())
    assert not any(secret in str(answer) for secret in (folder.name, "51.5", "7.25"))
    assert not Image.open(io.BytesIO(api.get("/images/1/thumbnail").content)).getexif()
    for guess in ({"folder": str(folder)}, {"folder": folder.name}, {"name": folder.name}):
        assert api.search(draw(), **guess)["results"] == []

    (folder / "a.jpg").unlink()
    cropped = api.get("/images/1/similar", params={"crop": "0,0,0.5,0.5"})
    assert (cropped.status_code, folder.name in cropped.text) == (409, False)

    def unreadable(*_):
        raise PermissionError(13, "Permission denied", str(folder))

    monkeypatch.setattr(api.collection.index, "view", unreadable)
    for path in ("/images/1/similar", "http://testserver/readyz"):
        assert folder.name not in api.refusal(503, "GET", path)
    assert folder.name in caplog.text
