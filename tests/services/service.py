"""A scripted HTTP service on loopback, which records all that reaches it."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.dev import wait_until


class Seen(NamedTuple):
    at: float
    method: str
    target: str
    headers: Message
    body: bytes


Answer = Callable[[Seen, Callable[[bytes], object]], object]
"""Given a request, it writes the raw bytes of the reply."""


def reply(status=200, body=b"", headers=None) -> Answer:
    """`body` is bytes, or else sent as JSON. A header of None is left out."""
    if not isinstance(body, bytes):
        body = json.dumps(body).encode()
        headers = {"Content-Type": "application/json"} | (headers or {})
    named = {"Content-Length": len(body)} | (headers or {})
    lines = "".join(f"{name}: {value}\r\n" for name, value in named.items() if value is not None)
    return raw(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body)


def raw(data: bytes) -> Answer:
    return lambda seen, write: write(data)


def endless(start: bytes, piece: bytes, pause=0.0) -> Answer:
    """Goes on until the caller hangs up."""

    def answer(seen, write):
        write(start)
        while True:
            write(piece)
            time.sleep(pause)

    return answer


@dataclass
class Endpoint:
    url: str
    answers: tuple[Answer, ...]
    seen: list[Seen] = field(default_factory=list)

    def request(self, number=1) -> Seen:
        """Waits for it."""
        return wait_until(lambda: self.seen[number - 1 :])[0]


class Service(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.endpoints: list[Endpoint] = []
        self.connections = 0

    def answering(self, *answers: Answer) -> Endpoint:
        """A new URL that gives these answers in turn, and the last one from then on."""
        self.endpoints.append(Endpoint(f"{self.url}/{len(self.endpoints)}/", answers))
        return self.endpoints[-1]

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(time.time(), self.command, self.path, self.headers, body)
        endpoint = self.server.endpoints[int(self.path.split("/")[1])]
        endpoint.seen.append(seen)
        with suppress(OSError):
            endpoint.answers[: len(endpoint.seen)][-1](seen, self.wfile.write)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer


@contextmanager
def serving(tls=None):
    with Service(tls) as service:
        threading.Thread(target=service.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()
