"""What the tests of the client and of the command line talk to."""

import json
import socket
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

from taskmill import Client
from tests.support.dev import BACKENDS, NO_TICKS, running_dev

_RUNNING = pytest.StashKey[dict]()
DROP = "drop"
"""In a script: close the connection with no reply."""


@pytest.fixture(
    params=[pytest.param(it, marks=pytest.mark.xdist_group(f"client-{it}")) for it in BACKENDS]
)
def dev(request, tmp_path_factory):
    """One `taskmill dev` a backend, shared by both folders."""
    running = request.config.stash.setdefault(_RUNNING, {})
    if request.param not in running:
        cleanup = ExitStack()
        request.session.addfinalizer(cleanup.close)
        running[request.param] = cleanup.enter_context(
            running_dev(
                tmp_path_factory.mktemp("dev"),
                backend=request.param,
                handlers=[Path(__file__).with_name("handlers.py")],
                tick=NO_TICKS,
                args=["--workers", "1"],
            )
        )
    return running[request.param]


@pytest.fixture
def client(dev):
    with Client(dev.url, dev.key) as connected:
        yield connected


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Stub(ThreadingHTTPServer):
    """Answers from `script`: each a status, a body and perhaps headers. The last one repeats."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Scripted)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.seen = []


class _Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.command, self.path, dict(self.headers), body))
        script = self.server.script
        step = script.pop(0) if len(script) > 1 else script[0]
        if step == DROP:
            return
        status, value, *headers = step
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content-Length": len(data), **dict(*headers)}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def stub():
    with Stub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_url():
    """A port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses between retries, which then take no time."""
    taken = []
    monkeypatch.setattr("taskmill.client.transport.sleep", taken.append)
    return taken
