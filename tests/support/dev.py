"""The real `taskmill dev` command on a free port, for tests.

    with running_dev(tmp_path, backend="moto", handlers=[path]) as dev:
        job = dev.run({"type": "echo", "input": 1})

Wake-ups off: `wakeups=False`, with a short `tick`. It silences timers too, so ticks do all.
Ticks off: `tick=NO_TICKS`. Each role still ticks once, as the server starts.
A plain Lambda: `args=["--plain", f"TYPE={file}:FUNCTION"]`, for a function of (event, context).
Changing or removing a type: `dev.edit(handler_file, new_text)`.
Keys: `dev.create_key(scope)` and `dev.revoke_key(key)`.
A crash of the whole stack: `dev.kill()`, then `dev.start()`.
"""

import functools
import http.client
import json as jsonlib
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.message import Message
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import psutil

from taskmill.local import template
from taskmill.local.blobs import FolderBlobs
from taskmill.local.rows import SqliteRows
from taskmill.stack import Settings, Stack
from taskmill.store import api_keys
from taskmill.system import SystemClock, one_by_one
from tests.support import iam

BACKENDS = ["sqlite", "moto"]
NO_TICKS = 86_400
PATIENCE_SECONDS = 180
FINAL = ("SUCCESS", "FAILURE", "CANCELLED")

SITE = Path(__file__).parent / "dev_site"
_UNSET = object()


class Reply(NamedTuple):
    status: int
    headers: Message
    """Names in any letter case."""
    data: bytes

    def json(self):
        return jsonlib.loads(self.data)


def wait_until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """The first true value that `condition()` gives."""
    until, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < until, f"Waited {seconds} s for {what}."
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value


class Dev:
    key = "admin-key-for-tests"

    def __init__(self, folder: Path, arguments: list[str], env: dict[str, str]) -> None:
        self.folder = folder
        """The server's working folder."""
        self.data = folder / "data"
        self.url = ""
        self.process = None
        self._arguments = arguments
        self._env = env
        self._log = folder / "dev.log"
        self._log.write_text("")

    def start(self) -> None:
        """Returns once it is ready. After a stop, it starts on the same port and data."""
        known, port = len(self.output()), urlsplit(self.url).port or 0
        command = [sys.executable, "-m", "taskmill", "dev", "--port", str(port)]
        command += ["--api-key", self.key, "--data", str(self.data), *self._arguments]
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def ready():
            assert self.process.poll() is None, f"taskmill dev ended:\n{self.output()}"
            return re.search(r"TASKMILL_URL=(\S+)\n", self.output()[known:])

        self.url = wait_until(ready, "taskmill dev to start")[1]

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()

    def processes(self) -> list[psutil.Process]:
        """The server, and everything under it."""
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def kill(self) -> None:
        """kill -9 the server and everything under it."""
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        self.process.wait()

    def output(self) -> str:
        """All that the server and its workers have printed."""
        return self._log.read_text(errors="replace")

    def request(self, method, path, *, json=_UNSET, body=None, headers=None, key=_UNSET) -> Reply:
        """`key=None` sends no key. `path` may be a whole URL on loopback; a blob's gets no key.

        Redirects are not followed.
        """
        url = urlsplit(path if path.startswith("http://") else self.url + path)
        assert url.hostname == "127.0.0.1", f"{path} is not on loopback."
        if key is _UNSET:
            key = None if path.startswith("http://") and url.path[:4] != "/v1/" else self.key
        sent = {} if key is None else {"Authorization": f"Bearer {key}"}
        if json is not _UNSET:
            body, sent["Content-Type"] = jsonlib.dumps(json), "application/json"
        with closing(http.client.HTTPConnection(url.netloc, timeout=PATIENCE_SECONDS)) as link:
            target = url.path + (f"?{url.query}" if url.query else "")
            data = body.encode() if isinstance(body, str) else body
            link.request(method, target, data, sent | (headers or {}))
            reply = link.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path):
        """The JSON of a reply that must be 200."""
        reply = self.request("GET", path)
        assert reply.status == 200, reply.data
        return reply.json()

    def submit(self, job, headers=None) -> dict:
        """The new job."""
        reply = self.request("POST", "/v1/jobs", json=job, headers=headers)
        assert reply.status == 201, reply.data
        return reply.json()

    def finish(self, job_or_id, seconds=PATIENCE_SECONDS) -> dict:
        """The job, once it is final."""
        job_id, until = _id(job_or_id), time.monotonic() + seconds
        while (job := self.get(f"/v1/jobs/{job_id}?wait=5"))["status"] not in FINAL:
            assert time.monotonic() < until, f"It has not ended: {job}\n{self.output()[-4000:]}"
        return job

    def run(self, job) -> dict:
        return self.finish(self.submit(job))

    def tasks(self, job_or_id, **filters) -> list[dict]:
        """Of every page. Filters: `step`, `status`."""
        tasks, query = [], {"limit": 1000, **filters}
        while True:
            page = self.get(f"/v1/jobs/{_id(job_or_id)}/tasks?{urlencode(query)}")
            tasks += page["tasks"]
            if page["cursor"] is None:
                return tasks
            query["cursor"] = page["cursor"]

    def edit(self, file: Path, text: str) -> None:
        """Change a handler file, and wait until the server has reloaded it or has said why not."""
        known = len(self.output())
        file.write_text(text)
        wait_until(lambda: re.search("Reloaded|Not reloaded", self.output()[known:]), "a reload")

    def create_key(self, scope) -> str:
        with self.stack() as stack:
            return api_keys.create(stack, "test", scope)[1]

    def revoke_key(self, key: str) -> None:
        """The server remembers a key for one more second."""
        with self.stack() as stack:
            api_keys.revoke(stack, api_keys.find(stack, key))

    @contextmanager
    def stack(self) -> Iterator[Stack]:
        """The server's own rows and blobs, for code that needs no other port."""
        if moto := re.findall(r"moto: +(\S+)", self.output()):
            table = re.findall(r"rows at ([^;]+);", self.output()) or moto
            yield _aws_stack(moto[-1], table[-1])
            return
        with closing(SqliteRows(self.data / "rows.sqlite")) as rows:
            ports = dict.fromkeys(("invoker", "timers", "registry", "secrets"))
            yield Stack(
                rows=rows,
                blobs=FolderBlobs(self.data / "blobs", self.url, b"key"),
                clock=SystemClock(),
                chance=random.SystemRandom(),
                each=one_by_one,
                observer=SimpleNamespace(error=print),
                settings=Settings(),
                **ports,
            )


@contextmanager
def running_dev(
    tmp_dir,
    *,
    backend="sqlite",
    handlers=(),
    tick=None,
    args=(),
    env=None,
    wakeups=True,
    prepare="",
) -> Iterator[Dev]:
    """`tick` is the command's own default unless given. On moto, each tick costs about half a
    second of CPU, and every AWS call is held to its function's role.

    `prepare` is Python code that each of the server's processes runs first.
    """
    folder = Path(tmp_dir)
    folder.mkdir(parents=True, exist_ok=True)
    arguments = [*map(str, handlers), "--backend", backend]
    arguments += [] if tick is None else ["--tick", str(tick)]
    with ExitStack() as cleanup:
        guard = cleanup.enter_context(iam.enforced(folder / "iam")) if backend == "moto" else {}
        variables = os.environ | guard | (env or {})
        paths = (str(SITE), guard.get("PYTHONPATH"), variables.get("PYTHONPATH"))
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        variables |= {} if wakeups else {"TEST_WAKEUPS_OFF": "1"}
        variables |= {"TEST_PREPARE": prepare} if prepare else {}
        dev = Dev(folder, [*arguments, *map(str, args)], variables)
        cleanup.callback(dev.stop)
        dev.start()
        yield dev


@functools.cache
def _aws_stack(moto: str, table: str) -> Stack:
    from taskmill import aws

    clients = aws.Clients.emulated(moto, {"dynamodb": table})
    resources = aws.Resources(template.STACK, template.STACK, f"{template.STACK}-blobs")
    return aws.build(clients, resources, Settings())


def _id(job_or_id) -> str:
    return job_or_id if isinstance(job_or_id, str) else job_or_id["id"]
