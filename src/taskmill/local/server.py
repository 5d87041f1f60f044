"""The HTTP server: the API, and signed blob URLs.

h11 speaks the protocol, on the standard library's threads. A whole server does not fit: waitress
and cheroot have a fixed number of threads for waiting clients to use up, and hold a body or a chunk
whole; werkzeug's closes each connection; uvicorn needs as much code as this to reach a
thread from its event loop, and that slows each request.
"""

import os
import re
import socket
import socketserver
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qsl

import h11

from taskmill import bounds
from taskmill.local import console
from taskmill.local.api import Api, Refusal, Request, Response
from taskmill.local.blobs import PIECE, URL_PREFIX, FolderBlobs
from taskmill.ports import NoSuchBlob, Unavailable

HOST = "127.0.0.1"
IDLE_SECONDS = 600
LINGER_SECONDS = 2
READ_BYTES = 64 * 1024

_WITHOUT_HOST = re.compile(rb"\A(\w+ \S+ HTTP/1\.1\r\n)(?=(?:(?!host:).+\r\n)*\r\n)", re.IGNORECASE)
"""h11 refuses a request with no Host header, as one typed by hand often is."""


class Server(socketserver.ThreadingTCPServer):
    """A thread a connection, with no limit: a waiting client holds nothing that others need."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024
    api: Api
    blobs: FolderBlobs | None

    def __init__(self, port: int) -> None:
        super().__init__((HOST, port), _Connection)
        self.url = f"http://{HOST}:{self.server_address[1]}"


class _Connection(socketserver.StreamRequestHandler):
    """It logs no request: a path may hold a callback's token."""

    disable_nagle_algorithm = True
    timeout = IDLE_SECONDS
    server: Server

    def handle(self) -> None:
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=READ_BYTES)
        with suppress(ConnectionError, TimeoutError):
            while self._exchange():
                self._http.start_next_cycle()
        # Closing on unread bytes resets the connection, and the client would lose its refusal.
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(LINGER_SECONDS)
            while self.connection.recv(READ_BYTES):
                pass

    def _exchange(self) -> bool:
        """Answer one request. Returns whether the connection can take another."""
        self._method = ""
        try:
            if not isinstance(request := self._receive(), h11.Request):
                return False
            self._answer(request)
        except Refusal as refusal:
            self._send(refusal.response)
        except h11.RemoteProtocolError as error:
            # After a colon, h11 quotes the request, which may hold a key.
            cause = str(error).partition(":")[0]
            detail = f"The request is not valid HTTP, or its body has the wrong length: {cause}."
            self._send(Refusal(error.error_status_hint, detail).response)
        except (ConnectionError, TimeoutError):
            raise
        except Exception as error:
            console.say_fault("A request failed", error)
            self._send(Refusal(500, "The request failed. taskmill dev has printed why.").response)
        return self._http.our_state is self._http.their_state is h11.DONE

    def _answer(self, request: h11.Request) -> None:
        self._method = request.method.decode()
        path, _, query = request.target.decode().partition("?")
        headers: dict[str, str] = {}
        for pair in request.headers:
            name, value = (it.decode("latin-1") for it in pair)
            headers[name] = f"{headers[name]},{value}" if name in headers else value
        self._length = int(headers.get("content-length", 0))
        if not self._length and "transfer-encoding" not in headers:
            # The end of the message, so that even a refusal leaves the connection open.
            self._receive()
        if self.server.blobs and path.startswith(URL_PREFIX):
            self._blob(self.server.blobs, path.removeprefix(URL_PREFIX), dict(parse_qsl(query)))
        else:
            body = self._body(bounds.BODY_BYTES, "Send a large batch through POST /v1/uploads.")
            self._send(self.server.api.answer(Request(self._method, path, query, headers, body)))

    def _blob(self, blobs: FolderBlobs, name: str, query: dict[str, str]) -> None:
        expires, signature = query.get("expires", ""), query.get("signature", "")
        if not blobs.allows(name, self._method, expires, signature):
            raise Refusal(403, "This URL has expired, or is not signed for this method.")
        try:
            if self._method == "PUT":
                blobs.write(name, self._body(bounds.UPLOAD_BYTES, "Split the batch."))
                self._send(Response(200, {}, b""))
                return
            with blobs.open(name) as file:
                headers = {
                    "Content-Type": "application/json",
                    "Content-Length": str(os.fstat(file.fileno()).st_size),
                    "X-Content-Type-Options": "nosniff",
                }
                self._send(Response(200, headers, b""), iter(lambda: file.read(PIECE), b""))
        except NoSuchBlob:
            raise Refusal(404, "There is nothing at this URL any more.") from None
        except Unavailable as error:
            raise Refusal(503, str(error)) from None

    def _body(self, most: int, advice: str) -> Iterator[bytes]:
        """In pieces, as they arrive."""
        total = 0
        while max(total, self._length) <= most:
            if self._http.they_are_waiting_for_100_continue:
                self._write(h11.InformationalResponse(status_code=100, headers=[]))
            if self._http.their_state is not h11.SEND_BODY:
                return
            if isinstance(piece := self._receive(), h11.Data):
                total += len(piece.data)
                yield piece.data
        raise Refusal(413, f"The body is over the limit of {most // bounds.MB:,} MB. {advice}")

    def _receive(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            data = self.connection.recv(READ_BYTES)
            if self._http.their_state is h11.IDLE:
                data = _WITHOUT_HOST.sub(rb"\1Host: \r\n", data)
            self._http.receive_data(data)
        return event

    def _send(self, response: Response, more: Iterable[bytes] = ()) -> None:
        status, headers, body = response
        if status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
            headers = {"Content-Length": str(len(body))} | headers
        if self._http.their_state is not h11.DONE:
            headers = headers | {"Connection": "close"}
        fields = [(name.encode(), value.encode()) for name, value in headers.items()]
        head = h11.Response(status_code=status, reason=HTTPStatus(status).phrase, headers=fields)
        self._write(head, h11.Data(b"" if self._method == "HEAD" else body))
        for piece in more:
            self._write(h11.Data(piece))
        self._write(h11.EndOfMessage())

    def _write(self, *events: h11.Event) -> None:
        if data := b"".join(self._http.send(event) or b"" for event in events):
            self.connection.sendall(data)
