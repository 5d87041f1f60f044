"""Lambda, played by the emulator of `sam local`, for functions as `sam build` leaves them."""

import json
import os
import platform
import queue
import socket
import subprocess
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Protocol

import psutil
import urllib3

from taskmill.local.aws_events import destination_record
from taskmill.local.messages import Reply
from tests.support import iam
from tests.support.iam.template import SAM

RUNTIME = SAM / "runtime"

# -S hides this machine's packages, and with them the sitecustomize that would install the guard.
_BOOTSTRAP = """
import sys, iam_guard, awslambdaric.__main__ as client
iam_guard.install()
client.main(sys.argv)
"""


class Function(Protocol):
    properties: dict[str, Any]

    def __call__(self, event: Any) -> tuple[Any, bool]:
        """The reply, and whether it is an error."""


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [it.getsockname()[1] for it in sockets]
    for it in sockets:
        it.close()
    return ports


class Emulated:
    """One Python function, with nothing to import but its own folder and its layer."""

    def __init__(
        self, python: str, code: Path, properties: dict[str, Any], env: dict[str, str]
    ) -> None:
        self.properties = properties
        self._lock = threading.Lock()
        port, api_port = _free_ports(2)
        self._url = f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"
        name = "x86_64" if platform.machine() == "x86_64" else "arm64"
        (emulator,) = SAM.glob(f"lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-{name}")
        # Without both addresses it listens on every interface.
        command = [emulator, "--runtime-interface-emulator-address", f"127.0.0.1:{port}"]
        command += ["--runtime-api-address", f"127.0.0.1:{api_port}"]
        command += [python, "-S", "-B", "-c", _BOOTSTRAP, properties["Handler"]]
        env = env | {
            "PYTHONPATH": os.pathsep.join(
                map(str, (code.parent / "Layer/python", RUNTIME, iam.SITE))
            ),
            "AWS_LAMBDA_FUNCTION_NAME": properties["FunctionName"],
            "AWS_LAMBDA_FUNCTION_TIMEOUT": "120",
            "AWS_LAMBDA_LOG_FORMAT": properties["LoggingConfig"]["LogFormat"],
        }
        self._process = subprocess.Popen(command, cwd=code, env=env)

    def __call__(self, event: Any) -> tuple[Any, bool]:
        starting = urllib3.Retry(connect=30, read=0, backoff_factor=0.05, backoff_max=1)
        # Two calls at once crash the emulator.
        with self._lock:
            sent = urllib3.request(
                "POST", self._url, body=json.dumps(event), retries=starting, timeout=130
            )
        reply = sent.json()
        return reply, isinstance(reply, dict) and "errorType" in reply

    def stop(self) -> None:
        for child in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self._process.kill()
        self._process.wait()


class Service(ThreadingHTTPServer):
    """Lambda's API. Asynchronous events wait until `drain` runs them, one at a time.

    It only carries events between real processes, and never retries, throttles or drops one. Tests
    of those use `tests.support.aws_lambda`.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.functions: dict[str, Function] = {}
        self.destinations: dict[str, dict[str, Any]] = {}
        self.waiting: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def call(self, name: str, event: Any) -> Any:
        reply, failed = self.functions[name](event)
        assert not failed, f"{name}: {reply}"
        return reply

    def drain(self) -> None:
        while not self.waiting.empty():
            name, event = self.waiting.get()
            reply, failed = self.functions[name](event)
            route = self.destinations.get(name, {}).get("OnFailure" if failed else "OnSuccess")
            assert route or not failed, f"{name}: {reply}"
            if route:
                target = route["Destination"].rpartition(":")[2]
                answer = Reply(json.dumps(reply).encode(), failed=failed)
                sent = json.dumps(event).encode()
                record = destination_record(name, str(uuid.uuid4()), sent, answer)
                self.waiting.put((target, json.loads(record)))


class _Request(BaseHTTPRequestHandler):
    server: Service

    def do_GET(self) -> None:
        function = self.server.functions[self.path.split("/")[3]]
        self._reply(200, {"Timeout": function.properties["Timeout"], "RevisionId": "1"})

    def do_POST(self) -> None:
        name = self.path.split("/")[3]
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["X-Amz-Invocation-Type"] == "Event":
            self.server.waiting.put((name, event))
            self._reply(202, None)
        else:
            self._reply(200, *self.server.functions[name](event))

    def _reply(self, status: int, value: Any, failed: bool = False) -> None:
        body = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if failed:
            self.send_header("X-Amz-Function-Error", "Unhandled")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass
