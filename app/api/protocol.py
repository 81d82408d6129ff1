"""uvicorn's fast HTTP parser, with a bound on headers, which it would collect without end."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADERS_KB = 128


class BoundedHeaders(HttpToolsProtocol):
    _unfinished = 0  # bytes that have given neither a request nor a part of its body

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > MAX_HEADERS_KB << 10 and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEADERS_KB} KB.")

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)
