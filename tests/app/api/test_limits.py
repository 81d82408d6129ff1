"""Each stated limit, and the one shape of its refusal."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from app.search import query as search
from app.store import jobs
from tests.drawing import draw
from tests.running import TOKEN, wait_until

pytestmark = pytest.mark.one_backend
MB = 1 << 20
PART = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
FORM, JSON = "multipart/form-data; boundary=b", "application/json"


def stream(api, path, kind, token=TOKEN, **headers):
    """Sends a body of 64 MB. Gives the response, and the megabytes that the server took."""
    taken = []

    async def body():
        yield PART
        for n in range(64):
            taken.append(n)
            yield bytes(MB)

    async def send():
        headers.update({"Authorization": f"Bearer {token}", "Content-Type": kind})
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api.app)) as client:
            return await client.post(f"{api.base_url}{path}", content=body(), headers=headers)

    return asyncio.run(send()), len(taken)


@pytest.mark.parametrize(("path", "kind", "limit"), [("images", FORM, 20), ("labels", JSON, 16)])
def test_a_large_body_is_refused_without_being_read(start, path, kind, limit):
    api = start(max_body_mb=20)
    message = f"The request is larger than the limit of {limit} MB."
    for headers, most in (({}, limit), ({"Content-Length": str(64 * MB)}, 0)):
        response, taken = stream(api, path, kind, **headers)
        assert (response.status_code, taken) == (413, most)
        assert response.json() == {"error": {"code": "too_large", "message": message}}
    response, taken = stream(api, path, kind, token="wrong")
    assert (response.status_code, taken) == (401, 0)


def test_batches_files_and_pixels(start):
    api = start(max_batch=3, max_pixels=30_000, max_file_mb=1)
    for count, limit in ((4, "3"), (1_001, "1000")):
        files = [("files", ("a.jpg", b"x"))] * count
        assert f"is {limit}." in api.refusal(413, "POST", "/images", files=files)
    assert "1 MB" in api.refusal(413, "POST", "/images", files={"files": draw() + bytes(MB)})
    for path, field in (("/images", "files"), ("/search", "file")):
        assert "30,000" in api.refusal(422, "POST", path, files={field: draw(size=(200, 151))})
    assert api.upload(draw(size=(200, 150)))["id"] == 1


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def test_metadata_and_text(api):
    path = f"/images/{api.upload(draw(), metadata=nested(8))['id']}"
    for text, cause in {
        json.dumps({"a": "x" * 16_384}): "16384",
        nested(9): "nested",
        '{"a": NaN}': "NaN",
        '{"a": "\\u0000"}': "NUL",
        "[1]": "",
        "{": "not JSON",
    }.items():
        form = {"files": {"files": draw()}, "data": {"metadata": text}}
        patch = {"content": f'{{"metadata": {text}}}', "headers": {"Content-Type": JSON}}
        assert cause in api.refusal(422, "POST", "/images", **form)
        assert cause in api.refusal(422, "PATCH", path, **patch)
    deep = {"content": nested(100_000), "headers": {"Content-Type": JSON}}
    assert "nested" in api.refusal(422, "PATCH", path, **deep)
    api.ok("PATCH", path, json={"metadata": {"b": "x" * 9_000}})
    assert "16384" in api.refusal(422, "PATCH", path, json={"metadata": {"c": "x" * 9_000}})
    for field, limit in (("label", 200), ("key", 500)):
        form = {"files": {"files": draw()}, "data": {field: "x" * (limit + 1)}}
        assert f"limit is {limit}" in api.refusal(422, "POST", "/images", **form)


def test_decodes_beyond_the_queue_are_refused_while_the_rest_is_answered(start, monkeypatch):
    api, go, inside, decode = start(threads=1, max_waiting=1), threading.Event(), [], search.decode

    def slow_decode(data, **options):
        inside.append(data)
        go.wait()
        return decode(data, **options)

    with api, ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(search, "decode", slow_decode)
        sent = [pool.submit(api.post, "/search", files={"file": draw()}) for _ in range(4)]
        try:
            [refused] = wait_until(lambda: len(inside) > 1 and [s for s in sent if s.done()])
            assert api.upload(draw())["status"] == "created"
            assert len(inside) == 2
        finally:
            go.set()
    assert refused.result().headers["retry-after"] == "1"
    assert refused.result().json()["error"]["code"] == "too_many_requests"
    assert sorted(each.result().status_code for each in sent) == [200, 200, 200, 429]


def test_the_job_queue_is_bounded(api):
    api.fill(per_kind=2)
    for seed in range(jobs.MAX_QUEUED):
        jobs.enqueue(api.collection.database, "retrain", seed=seed)
    assert "worker" in api.refusal(429, "POST", "/admin/retrain")


def test_requests_that_fit_no_route_get_the_same_shape(api):
    api.refusal(404, "GET", "/nothing")
    api.refusal(404, "GET", "http://testserver/static/nothing.js")
    api.refusal(405, "PUT", "/images")
    assert "image_id" in api.refusal(422, "GET", f"/images/{2**64}")
    assert "files" in api.refusal(422, "POST", "/images", content=draw())
    api.refusal(400, "POST", "/images", content=b"junk", headers={"Content-Type": FORM})
