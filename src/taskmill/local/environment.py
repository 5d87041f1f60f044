"""One worker process, as the server sees it: what Lambda calls an execution environment."""

import itertools
import math
import signal
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from taskmill.local.aws_events import failure
from taskmill.local.messages import QUESTIONS, Function, Reply, Says, Trace
from taskmill.local.processes import Processes

CHECK_SECONDS = 0.2
"""How often a silent worker's deadline is looked at."""

UNBLOCKED_BYTES = 4096
"""A message of this size fits any system's socket buffer, so sending it waits for no worker."""

EVICTED = 0.0
"""A deadline in the past, which `Pool.abandon` sets to have an invocation killed at once."""

_request_ids = map(f"{str(uuid.uuid4())[:24]}{{:012x}}".format, itertools.count())
"""In the form of Lambda's, which are UUIDs. Counting takes far less time than making one."""


@dataclass(slots=True, eq=False)
class Invocation:
    function: Function
    event: bytes
    done: Callable[["Invocation", Reply | None], None]
    """Gets None if the event expired in the queue."""
    trace: Trace = field(default_factory=Trace.new)
    is_message: bool = False
    """Whether the function gets the event as one of a batch of SQS records."""
    expires_at: float = math.inf
    namespace: str | None = None
    """The namespace of the task that it runs."""
    deadline: float = math.inf
    """Set when it starts. Its process is killed at this time."""
    request_id: str = field(default_factory=_request_ids.__next__)


Answer = Callable[[Invocation, Says, list[Any]], object]
"""Acts on what a worker says during an invocation."""


class Environment:
    """It runs one invocation at a time, in a process that is forked when one is needed."""

    def __init__(self, processes: Processes, answer: Answer) -> None:
        self._processes = processes
        self._answer = answer
        self._pid = 0
        self._function: Function | None = None
        """What the process was last told to run. It holds a file's source, so it is sent once."""
        self._sent: Invocation | None = None

    def offer(self, invocation: Invocation) -> None:
        """Send the event now if that cannot block, so the worker need not wait for `run`'s thread.

        `run` must follow. It sends what this has not, and reports a process that has died.
        """
        is_small = invocation.function is self._function and len(invocation.event) < UNBLOCKED_BYTES
        if is_small and self._is_ready():
            with suppress(OSError):
                self._send(invocation)

    def run(self, invocation: Invocation, brief: float, when_slow: Callable[[], None]) -> Reply:
        """`when_slow` is called once, if the invocation outlasts `brief` seconds."""
        function = invocation.function
        try:
            if self._sent is not invocation:
                if not self._is_ready():
                    self._start()
                self._send(invocation)
            self._sent = None
            slow_at = time.monotonic() + brief
            while (now := time.monotonic()) < invocation.deadline:
                if now >= slow_at:
                    slow_at = math.inf
                    when_slow()
                if not self._channel.has_news(min(CHECK_SECONDS, slow_at - now)):
                    continue
                says, *arguments = self._channel.receive()
                if says == "done":
                    return Reply(*arguments)
                answer = self._answer(invocation, says, arguments)
                if says in QUESTIONS:
                    self._channel.send(answer)
        except (EOFError, OSError):
            code = self.stop()
            cause = f"signal: {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
            return failure("Runtime.ExitError", f"Runtime exited with error: {cause}")
        self.stop()
        if invocation.deadline == EVICTED:
            return failure("Runtime.ExitError", "Killed, as too many that were given up still run")
        seconds = function.timeout_seconds
        return failure("Sandbox.Timedout", f"Task timed out after {seconds:.2f} seconds")

    def stop(self) -> int:
        """Kill the process and all that it started. Returns its exit status."""
        pid, self._pid = self._pid, 0
        if pid:
            with suppress(EOFError, OSError), closing(self._channel):
                return self._processes.reap(pid)
        return 1

    def _is_ready(self) -> bool:
        """An idle worker sends nothing, so a readable connection means that it has died."""
        return bool(self._pid) and not self._channel.has_news(0)

    def _send(self, invocation: Invocation) -> None:
        function = invocation.function
        fields = None if function is self._function else tuple(function)
        self._channel.send(fields, invocation.request_id, invocation.trace.root, invocation.event)
        self._function, self._sent = function, invocation

    def _start(self) -> None:
        self.stop()
        self._function = None
        self._pid, self._channel = self._processes.fork()
