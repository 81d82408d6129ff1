"""S3 servers that misbehave, played by a mock on the loopback address."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from app.settings import Settings
from app.store.bucket import BucketBlobs

DIGEST = "ab" * 32


class Handler(BaseHTTPRequestHandler):
    """Knows GET and DELETE, and so no bulk delete."""

    def do_GET(self):
        self.server.seen.append(self.command)
        self.server.awake.wait()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_DELETE = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.awake = [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.awake.set()
        server.shutdown()


def bucket(server):
    keys = {"s3_access_key": "key", "s3_secret_key": "secret"}
    return BucketBlobs(Settings(s3_url="s3://test/a", s3_endpoint=server.url, **keys))


def test_deleting_needs_no_bulk_delete_and_our_endpoint_wins(server, monkeypatch):
    paths = []
    monkeypatch.setattr(Handler, "log_request", lambda self, *_: paths.append(self.path))
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"{server.url}/other")
    bucket(server).delete("originals", DIGEST)
    assert (server.seen, paths) == (["DELETE"], [f"/test/a/originals/ab/{DIGEST}"])


def test_one_call_waits_for_a_silent_server_and_the_rest_fail_at_once(server, monkeypatch):
    monkeypatch.setattr("app.store.bucket.SILENCE_SECONDS", 0.5)
    server.awake.clear()
    blobs = bucket(server)
    for _ in range(20):
        with pytest.raises(OSError, match="does not answer"):
            blobs.get("thumbnails", DIGEST)
    assert len(server.seen) <= 2
    server.awake.set()
    time.sleep(0.6)
    assert blobs.get("thumbnails", DIGEST) == b""
