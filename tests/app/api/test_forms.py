"""What bodies may hold in memory and in descriptors."""

import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api import bodies, lanes
from app.api.forms import Slice, Spool
from app.search import query as search
from features.image import memory
from tests.drawing import draw
from tests.running import Server, wait_until

pytestmark = pytest.mark.one_backend
MB = 1 << 20
JSON = {"Content-Type": "application/json"}


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(st.lists(st.binary(max_size=9)), min_size=1, max_size=4),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40), st.integers(-1, 40))),
)
def test_slices_read_like_files_of_their_own(files, reads):
    spool = Spool()
    slices = [Slice(spool) for _ in files]
    for each, chunks in zip(slices, files, strict=True):
        for chunk in chunks:
            each.append(chunk)
    models = [io.BytesIO(b"".join(chunks)) for chunks in files]
    for which, place, size in reads:
        ours, model = slices[which % len(files)], models[which % len(files)]
        assert ours.read(size) == model.read(size)
        assert (ours.tell(), ours.readline()) == (model.tell(), model.readline())
        assert ours.seek(place) == model.seek(place)
    for each in slices:
        assert not spool.file.closed
        each.close()
    assert spool.file.closed


def test_many_large_files_take_one_descriptor(environment):
    padding = bytes(MB)
    files = [("files", (f"{n}.jpg", draw(seed=n) + padding)) for n in range(70)]
    with Server(environment, "--no-worker") as server:
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_NOFILE, (64, 64))
        items = server.api.post("/images", files=files).raise_for_status().json()["items"]
        assert [item["status"] for item in items] == ["created"] * 70
        assert server.api.get(f"/images/{items[41]['id']}/file").content == files[41][1][1]


def test_headers_without_end_are_cut_off(environment):
    with Server(environment, "--no-worker") as server:
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
            client.sendall(b"GET /healthz HTTP/1.1\r\n" + b"X: y\r\n" * 22_000)
            assert b"128 KB" in client.makefile("rb").read()
        for _ in range(4):  # on one connection
            assert server.api.get("/status", headers={"X": "y" * 60_000}).is_success


@pytest.mark.parametrize("path", ["/search", "/images", "/labels/import"])
def test_a_form_of_long_or_many_fields_is_refused(api, path):
    for value, count, cause in [
        ("x" * (MB - 1), 21, "20 MB"),
        ("x" * (MB + 1), 1, "maximum size"),
        ("[]," * 300_000, 2, "1,000,000 values"),
        ("", 5_001, "5000"),
    ]:
        assert cause in api.refusal(413, "POST", path, files=[("label", (None, value))] * count)


def test_json_is_bounded_by_its_values_and_is_never_bulky(api):
    body = b'{"items": [' + b"{}," * 600_000 + b"{}]}"
    assert "1,000,000 values" in api.refusal(413, "POST", "/labels", content=body, headers=JSON)
    large = {"Content-Length": str(49 * MB)}
    assert "48 MB" in api.refusal(413, "POST", "/search", content=b"", headers=JSON | large)
    disguised = large | {"Content-Type": "multipart/form-data; boundary=b"}
    assert "16 MB" in api.refusal(413, "PATCH", "/images", content=b"", headers=disguised)


@pytest.fixture
def held_searches(monkeypatch):
    """Searches stop at their decode, and are listed in `inside`, until `go` is set."""
    go, inside, decode = threading.Event(), [], search.decode

    def slow_decode(data, **options):
        inside.append(len(data))
        go.wait(60)
        return decode(data, **options)

    return go, inside, lambda: monkeypatch.setattr(search, "decode", slow_decode)


def test_large_bodies_share_a_budget_and_small_ones_always_pass(api, held_searches, monkeypatch):
    go, inside, hold = held_searches
    monkeypatch.setattr(bodies, "BUDGET", 2 * MB)
    wordy = {"files": {"file": draw()}, "data": {"positive": "0" * 4_000 + "1"}}
    wordy["data"]["positive"] = [wordy["data"]["positive"]] * 100
    labels = {"content": b'{"items": []}' + b" " * (MB // 2), "headers": JSON}
    with api, ThreadPoolExecutor(1) as pool:
        api.upload(draw())
        hold()
        first = pool.submit(api.post, "/search", **wordy)
        wait_until(lambda: inside or first.done())
        assert "try again" in api.refusal(429, "POST", "/labels", **labels)
        api.ok("POST", "/labels", json={"items": [{"id": 1, "label": "a"}]})
        go.set()
        assert first.result().is_success
        api.ok("POST", "/labels", **labels)


def test_large_files_are_read_in_turn_while_small_ones_pass(start, held_searches, monkeypatch):
    go, inside, hold = held_searches
    monkeypatch.setattr(lanes, "UNIT", MB)
    monkeypatch.setattr(lanes, "UNITS", 3)
    api, large = start(threads=4), draw() + bytes(2 * MB)
    with api, ThreadPoolExecutor(4) as pool:
        hold()
        sent = [pool.submit(api.post, "/search", files={"file": large}) for _ in range(3)]
        wait_until(lambda: api.app.state.queries._inside == 3)
        sent.append(pool.submit(api.post, "/search", files={"file": draw()}))
        wait_until(lambda: len(draw()) in inside)
        assert inside.count(len(large)) <= 1
        go.set()
        assert all(each.result().is_success for each in sent)


def test_ordinary_searches_pass_those_that_wait_for_memory(start, monkeypatch):
    api, waiting, decode = start(threads=1), [], search.decode

    def large_decode(data, **options):
        waiting.append(data)
        with memory.admit(memory.BUDGET if data == draw("boxes") else 0):
            return decode(data, **options)

    with api, ThreadPoolExecutor(4) as pool:
        monkeypatch.setattr(search, "decode", large_decode)
        with memory.admit(memory.BUDGET):
            sent = [
                pool.submit(api.post, "/search", files={"file": draw("boxes")}) for _ in range(4)
            ]
            wait_until(lambda: len(waiting) == 4, 30)
            api.search(draw("dots"))
            assert not any(each.done() for each in sent)
        assert all(each.result().is_success for each in sent)
        assert api.app.state.queries._limiter.total_tokens == 2
