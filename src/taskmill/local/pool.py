"""A queue of invocations, and the worker processes that take from it."""

import math
import os
import signal
import threading
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any

from taskmill.local import console
from taskmill.local.aws_events import failure
from taskmill.local.processes import Processes
from taskmill.local.protocol import Function, Reply, Says

MOST_EXCUSED = 64
"""Workers that may be busy beyond a pool's size, as they are asleep, slow or given up."""

PATIENCE_SECONDS = 1


@dataclass(slots=True)
class Invocation:
    function: Function
    event: bytes
    done: Callable[["Invocation", Reply | None], None]
    """Gets None if the event expired in the queue."""
    lane: str = ""
    """Lanes take turns, so that a long one delays no other."""
    subject: object = None
    """What the event is about, for whoever queued it."""
    expires_at: float = math.inf
    request_id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass(slots=True, eq=False)
class _Worker:
    invocation: Invocation | None
    pid: int = 0
    """Zero before the fork and after the end."""
    connection: Connection | None = None
    started_at: float = math.inf
    is_asleep: bool = False
    is_excused: bool = False
    is_stale: bool = False
    timed_out: bool = False


Answer = Callable[[Says, list[Any], Connection], None]
Take = Callable[[deque[Invocation]], Invocation]


class Pool:
    """Each worker has a thread that reads its messages. Workers are forked when first needed.

    In an elastic pool, a worker that is asleep or slow does not count towards the size.
    """

    def __init__(
        self,
        processes: Processes,
        size: int,
        answer: Answer,
        take: Take,
        *,
        is_elastic: bool = False,
    ) -> None:
        self._processes = processes
        self._size = size
        self._answer = answer
        self._take = take
        self._is_elastic = is_elastic
        self._lock = threading.Lock()
        self._lanes: OrderedDict[str, deque[Invocation]] = OrderedDict()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._pauses: dict[str, tuple[int, bool]] = {}
        self._is_closed = False

    def submit(self, invocation: Invocation) -> None:
        with self._lock:
            self._lanes.setdefault(invocation.lane, deque()).append(invocation)
        self._assign()

    def excuse(self, is_excused: Callable[[Invocation], bool]) -> None:
        """Let these invocations run on without counting towards the pool's size."""
        with self._lock:
            for worker in self._busy:
                if worker.invocation and is_excused(worker.invocation):
                    worker.is_excused = True
        self._assign()

    def pause(self, function: str, version: int, is_paused: bool) -> None:
        """Hold a function's queued invocations back, or let them go. The latest version stands."""
        with self._lock:
            self._pauses[function] = max(
                self._pauses.get(function, (0, False)), (version, is_paused)
            )
        self._assign()

    def renew(self) -> None:
        """Run every further invocation in a new process."""
        with self._lock:
            for worker in self._busy:
                worker.is_stale = True
            while self._idle:
                _kill(self._idle.pop())

    def check_times(self) -> None:
        """To be called often."""
        now, expired = time.monotonic(), []
        with self._lock:
            for worker in self._busy:
                seconds = now - worker.started_at
                worker.is_excused |= self._is_elastic and seconds > PATIENCE_SECONDS
                if worker.invocation and seconds > worker.invocation.function.timeout_seconds:
                    worker.timed_out = True
                    _kill(worker)
            for name, lane in list(self._lanes.items()):
                while lane and lane[0].expires_at < now:
                    expired.append(lane.popleft())
                if not lane:
                    del self._lanes[name]
        for invocation in expired:
            invocation.done(invocation, None)
        self._assign()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True

    def _assign(self) -> None:
        while self._lanes:
            with self._lock:
                if not self._has_room() or (name := self._next_lane()) is None:
                    return
                lane = self._lanes[name]
                invocation = self._take(lane)
                if lane:
                    self._lanes.move_to_end(name)
                else:
                    del self._lanes[name]
                # The one that ran last: its caches are warm.
                worker = self._idle.pop() if self._idle else _Worker(invocation)
                worker.invocation = invocation
                self._busy.add(worker)
            if worker.connection is None:
                threading.Thread(target=self._attend, args=(worker,), daemon=True).start()
            else:
                _send(worker, invocation)

    def _next_lane(self) -> str | None:
        for name, lane in self._lanes.items():
            _, is_paused = self._pauses.get(lane[0].function.name, (0, False))
            if not is_paused:
                return name
        return None

    def _has_room(self) -> bool:
        if self._is_closed or len(self._busy) >= self._size + MOST_EXCUSED:
            return False
        return len(self._busy) < self._size or (
            sum(not (it.is_asleep or it.is_excused) for it in self._busy) < self._size
        )

    def _attend(self, worker: _Worker) -> None:
        status = 1
        try:
            pid, connection = self._processes.fork()
            worker.pid, worker.connection = pid, connection
            try:
                assert worker.invocation is not None
                _send(worker, worker.invocation)
                while True:
                    says, *arguments = connection.recv()
                    self._hear(worker, Says(says), arguments, connection)
            finally:
                with self._lock:
                    worker.pid, worker.is_stale = 0, True
                    if worker in self._idle:
                        self._idle.remove(worker)
                status = self._processes.reap(pid)
        except (EOFError, OSError):
            pass
        except Exception as error:
            console.say(f"A worker's message was not understood\n{console.trace(error)}")
        if worker.invocation is not None and not self._is_closed:
            self._finish(worker, _death(worker.invocation, worker.timed_out, status))

    def _hear(
        self, worker: _Worker, says: Says, arguments: list[Any], connection: Connection
    ) -> None:
        if says is Says.DONE:
            self._finish(worker, Reply(*arguments))
        elif says is not Says.ASLEEP:
            self._answer(says, arguments, connection)
        elif self._is_elastic:
            (worker.is_asleep,) = arguments
            self._assign()

    def _finish(self, worker: _Worker, reply: Reply) -> None:
        with self._lock:
            invocation, worker.invocation = worker.invocation, None
            worker.is_asleep = worker.is_excused = False
            worker.started_at = math.inf
            self._busy.discard(worker)
            if worker.is_stale or worker.timed_out or len(self._idle) >= self._size:
                _kill(worker)
            else:
                self._idle.append(worker)
        if invocation is not None:
            invocation.done(invocation, reply)
        self._assign()


def _send(worker: _Worker, invocation: Invocation) -> None:
    assert worker.connection is not None
    worker.started_at = time.monotonic()
    # If it has just died, its own thread says so.
    with suppress(OSError):
        message = tuple(invocation.function), invocation.request_id, invocation.event
        worker.connection.send(message)


def _kill(worker: _Worker) -> None:
    """Under the pool's lock: until its thread has cleared `pid`, no other process can have it."""
    if worker.pid:
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)


def _death(invocation: Invocation, timed_out: bool, status: int) -> Reply:
    """In the words of Lambda."""
    if timed_out:
        seconds = invocation.function.timeout_seconds
        type, message = "Sandbox.Timedout", f"Task timed out after {seconds:.2f} seconds"
    else:
        cause = f"signal: {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        type, message = "Runtime.ExitError", f"Runtime exited with error: {cause}"
    return failure(type, message)
