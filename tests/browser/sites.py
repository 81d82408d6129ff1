"""Small servers on loopback: a proxy that strips a prefix, and a page on another origin."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def _serving(answer):
    """`answer(request)` gives a status, headers and a body. Yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, headers, body = answer(self)
            with suppress(ConnectionError):  # the page abandons requests when it moves on
                self.send_response_only(status)
                for header in headers:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_DELETE = respond

    class Site(ThreadingHTTPServer):
        request_queue_size = 64

    with Site(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}"
        finally:
            site.shutdown()


def proxy(prefix, port):
    """Passes PREFIX/x on as /x, and knows no other path."""

    def forward(request):
        if not request.path.startswith(f"{prefix}/"):
            return 404, [], b""
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
            path = request.path.removeprefix(prefix)
            upstream.request(request.command, path, body, dict(request.headers))
            response = upstream.getresponse()
            headers = [each for each in response.getheaders() if each[0] != "transfer-encoding"]
            return response.status, headers, response.read()

    return _serving(forward)


def other_site(html):
    return _serving(lambda request: (200, [("Content-Type", "text/html")], html.encode()))
