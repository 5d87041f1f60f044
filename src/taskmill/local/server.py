"""The HTTP server: the API, and signed blob URLs."""

import os
import re
import socket
import socketserver
import sys
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from taskmill.local import console
from taskmill.local.api import Api, Refusal, Request, Response
from taskmill.local.blobs import PIECE, URL_PREFIX, FolderBlobs
from taskmill.model import bounds
from taskmill.ports import NoSuchBlob, Unavailable

HOST = "127.0.0.1"
IDLE_SECONDS = 600
LINGER_SECONDS = 2


class Server(socketserver.ThreadingTCPServer):
    """A thread a connection, with no limit: a waiting client holds nothing that others need."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024
    api: Api
    blobs: FolderBlobs | None

    def __init__(self, port: int) -> None:
        super().__init__((HOST, port), _Exchange)
        self.url = f"http://{HOST}:{self.server_address[1]}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    default_request_version = "HTTP/1.0"
    disable_nagle_algorithm = True
    timeout = IDLE_SECONDS
    server: Server

    def __getattr__(self, name: str) -> Any:
        """Every method goes to the routes, which know which ones a path takes."""
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing: a path may hold a callback's token."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.close_connection = True
        self._send(Refusal(code, f"The request is not valid HTTP: {message or code}.").response)

    def _answer(self) -> None:
        path, _, query = self.path.partition("?")
        headers: dict[str, str] = {}
        for name, value in self.headers.items():
            name, value = name.lower(), value.strip()
            headers[name] = f"{headers[name]},{value}" if name in headers else value
        self._unread = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        try:
            if self.server.blobs and path.startswith(URL_PREFIX):
                self._blob(self.server.blobs, path.removeprefix(URL_PREFIX), query)
            else:
                request = Request(self.command, path, query, headers, self._whole_body)
                self._send(self.server.api.answer(request))
        except Refusal as refusal:
            self.close_connection |= self._unread
            self._send(refusal.response)
        except OSError:
            raise
        except Exception as error:
            console.say(f"A request failed\n{console.trace(error)}")
            self.close_connection = True
            self._send(Refusal(500, "The request failed. taskmill dev has printed why.").response)
        if self._unread:
            self._linger()

    def _blob(self, blobs: FolderBlobs, name: str, query: str) -> None:
        signed = dict(parse_qsl(query))
        if not blobs.allows(
            name, self.command, signed.get("expires", ""), signed.get("signature", "")
        ):
            raise Refusal(403, "This URL has expired, or is not signed for this method.")
        try:
            if self.command == "PUT":
                blobs.write(name, self._body(bounds.UPLOAD_BYTES, "Split the batch."))
                self._send(Response(200, {}, b""))
                return
            with blobs.open(name) as file:
                headers = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}
                self._send(Response(200, headers, b""), os.fstat(file.fileno()).st_size)
                self.connection.sendfile(file)
        except NoSuchBlob:
            raise Refusal(404, "There is nothing at this URL any more.") from None
        except Unavailable as error:
            raise Refusal(503, str(error)) from None

    def _whole_body(self) -> bytes:
        advice = "Send a large batch through POST /v1/uploads."
        return b"".join(self._body(bounds.BODY_BYTES, advice)) if self._unread else b""

    def _body(self, most: int, advice: str) -> Iterator[bytes]:
        total = 0
        for size in self._sizes():
            if (total := total + size) > most:
                raise Refusal(
                    413, f"The body is over the limit of {most // bounds.MB} MB. {advice}"
                )
            while size:
                if not (piece := self.rfile.read(min(size, PIECE))):
                    raise Refusal(400, "The body ended before its stated length.")
                size -= len(piece)
                yield piece
        self._unread = False

    def _sizes(self) -> Iterator[int]:
        """The length of the body, or of each of its chunks in turn."""
        if "Transfer-Encoding" not in self.headers:
            yield _length(self.headers.get("Content-Length", "0").strip(), r"([0-9]{1,18})", 10)
            return
        while size := _length(self._line(), r"([0-9a-fA-F]{1,15})(?:;.*)?", 16):
            yield size
            self._line()
        while self._line():
            pass

    def _line(self) -> str:
        return self.rfile.readline(8192).decode("latin-1").strip()

    def _send(self, response: Response, length: int | None = None) -> None:
        status, headers, body = response
        lines = [
            f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
            *(f"{name}: {value}" for name, value in headers.items()),
        ]
        if status not in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
            lines.append(f"Content-Length: {len(body) if length is None else length}")
        if self.close_connection:
            lines.append("Connection: close")
        head = "\r\n".join([*lines, "", ""]).encode()
        self.wfile.write(head if self.command == "HEAD" else head + body)

    def _linger(self) -> None:
        """Closing on unread bytes resets the connection, and the client would lose the refusal."""
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(LINGER_SECONDS)
            while self.connection.recv(PIECE):
                pass


def _length(text: str, shape: str, base: int) -> int:
    if (match := re.fullmatch(shape, text)) is None:
        raise Refusal(400, "The length of the body, or of one of its chunks, is not a number.")
    return int(match[1], base)
