"""Each invocation's peak resident memory and processor time, and the time it would take on Lambda.

`dev` forks each worker from a process that has imported every core function, so a figure for memory
includes all their imports. On Lambda each function has only its own.
"""

import json
import os
import re
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from taskmill import runtime
from taskmill.local import template, worker
from taskmill.local.link import Link
from taskmill.local.messages import Says
from taskmill.stack import Settings, Stack, micros
from taskmill.system import SystemClock, Threads

MEGABYTES_A_CORE = 1769
HANDLER_MB = 512
"""For the benchmark's own handlers, which the template does not know."""


class Model(NamedTuple):
    """What a function has on AWS. Times are in seconds."""

    megabytes: dict[str, int]
    threads: int
    request_cpu: float
    blob_wait: float


class Peak(NamedTuple):
    megabytes: int = 0
    cpu: float = 0
    seconds: float = 0
    """Modelled: the processor time and that of botocore, at the function's share of a core."""

    def beside(self, other: "Peak") -> "Peak":
        return Peak(*map(max, self, other))


class _Gauge(SystemClock):
    """Also the worker's clock, which runs as fast as it would seem to on Lambda.

    So a function that watches the time saves its place after as much work as it would there.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self.start()

    def start(self) -> None:
        name = os.environ.get("AWS_LAMBDA_FUNCTION_NAME", "")
        # It is empty for dev's own chores.
        self.function = name.partition(f"{template.STACK}-")[2]
        self._share = self._model.megabytes.get(self.function, HANDLER_MB) / MEGABYTES_A_CORE
        self._began, self._cpu = super().now(), time.process_time()
        self._requests, self._waited = 0, 0.0

    def now(self) -> int:
        return max(super().now(), self._began + micros(self._seconds()))

    def request(self, wait: float) -> None:
        self._requests += 1
        if wait:
            # A real wait, so that threads hold their values at the same time, as they do on AWS.
            time.sleep(wait)
            self._waited += wait * (threading.current_thread() is threading.main_thread())

    def read(self) -> Peak:
        kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        Path("/proc/self/clear_refs").write_text("5")
        return Peak(int(kilobytes) // 1024, time.process_time() - self._cpu, self._seconds())

    def _seconds(self) -> float:
        busy = time.process_time() - self._cpu + self._requests * self._model.request_cpu
        return busy / self._share + self._waited


class _Counted:
    def __init__(self, port: Any, count: Callable[[], None]) -> None:
        self._port = port
        self._count = count

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            reply = getattr(self._port, name)(*arguments, **named)
            self._count()
            return reply

        return call


def install(log: str, model: Model) -> None:
    """Give each core function threads and the gauge's clock, and have workers note their peaks."""
    gauge, highest = _Gauge(model), {}
    build, bind, tell = worker._stack, runtime.bind, Link.tell

    def building(*arguments: Any, is_handler: bool) -> Stack:
        stack = build(*arguments, is_handler=is_handler)
        if is_handler:
            return stack
        return replace(
            stack,
            rows=_Counted(stack.rows, lambda: gauge.request(0)),
            invoker=_Counted(stack.invoker, lambda: gauge.request(0)),
            blobs=_Counted(stack.blobs, lambda: gauge.request(model.blob_wait)),
            clock=gauge,
            settings=replace(stack.settings, work_seconds=Settings().work_seconds),
            each=Threads(model.threads),
        )

    def binding(stack: Stack) -> Any:
        gauge.start()
        return bind(stack)

    def noting(link: Link, says: Says, *arguments: Any) -> None:
        if says == "done" and gauge.function:
            known = highest.get(gauge.function, Peak())
            highest[gauge.function] = peak = known.beside(gauge.read())
            if peak != known:
                with Path(log).open("a") as file:
                    file.write(json.dumps([gauge.function, *peak]) + "\n")
        tell(link, says, *arguments)

    worker._stack, runtime.bind, Link.tell = building, binding, noting


def peaks(log: Path) -> dict[str, Peak]:
    found: dict[str, Peak] = {}
    for function, *figures in map(json.loads, log.read_text().splitlines()):
        found[function] = found.get(function, Peak()).beside(Peak(*figures))
    return found
