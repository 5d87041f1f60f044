"""One function's queue of events, and the environments that take from it."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from taskmill.local import console
from taskmill.local.aws_events import failure
from taskmill.local.backlog import Backlog
from taskmill.local.environment import EVICTED, Environment, Invocation

MOST_EXTRA = 64
"""Invocations that may run beyond a pool's size, as they are slow or abandoned."""

IDLE_SECONDS = 300


class Narrow(NamedTuple):
    """While invocations are brief, only a few of them run at once.

    A brief invocation waits for nothing, so more processes would only push each other out of the
    processor's caches. Once one outlasts `brief_seconds`, the pool runs its full size again.
    """

    brief_seconds: float
    tiny_seconds: float
    """Invocations as short as this run on half the cores. Their senders need the other half."""

    def size(self, last_seconds: float) -> int:
        return max(CORES // 2, 1) if last_seconds < self.tiny_seconds else max(CORES, 2)


CORES = os.cpu_count() or 1
FOR_SCHEDULERS = Narrow(0.2, 0.2)
"""A scheduler gets up to a hundred messages at once."""
FOR_OTHERS = Narrow(0.01, 0.002)


class _Taken(NamedTuple):
    invocation: Invocation
    environment: Environment
    renewals: int
    """How often the pool had been renewed by then. After one more, the process has old code."""


class Pool:
    def __init__(
        self,
        new: Callable[[], Environment],
        size: int,
        patience_seconds: float = math.inf,
        narrow: Narrow = FOR_OTHERS,
    ) -> None:
        """`size` invocations run at once. One that outlasts the patience no longer counts."""
        self._new = new
        self._size = size
        self._patience_seconds = patience_seconds
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(2 * (size + MOST_EXTRA))
        self._queue = Backlog()
        self._running: dict[Invocation, float] = {}
        """The running invocations, each with the time until which it counts towards the size."""
        self._narrow = narrow
        self._width = math.inf
        """The most invocations that `_fresh` may hold."""
        self._fresh: set[Invocation] = set()
        """The running invocations that have not yet outlasted `brief_seconds`."""
        self._abandoned: dict[Invocation, None] = {}
        self._idle: list[tuple[Environment, float]] = []
        self._renewals = 0

    def submit(self, invocation: Invocation) -> None:
        with self._lock:
            self._queue.add(invocation)
            self._start_more()

    def call(self, invocation: Invocation) -> None:
        """As `submit`, for a caller that will wait anyway: if there is room, its thread serves."""
        with self._lock:
            is_first = not self._queue
            self._queue.add(invocation)
            if not (taken := self._take() if is_first else None):
                self._start_more()
        if taken and (following := self._run(taken)):
            self._threads.submit(self._work, following)

    def abandon(self, request_id: str) -> None:
        """Let an invocation run on without counting. Of too many such, the oldest is killed."""
        with self._lock:
            for invocation in [it for it in self._running if it.request_id == request_id]:
                del self._running[invocation]
                self._abandoned[invocation] = None
            if len(self._abandoned) > MOST_EXTRA:
                oldest = next(iter(self._abandoned))
                del self._abandoned[oldest]
                oldest.deadline = EVICTED
            self._start_more()

    def renew(self, deployed: Callable[[Invocation], None] = lambda _: None) -> None:
        """Run every further invocation in a new process. `deployed` updates each that waits."""
        with self._lock:
            self._renewals += 1
            while self._idle:
                self._idle.pop()[0].stop()
            for invocation in self._queue:
                deployed(invocation)

    def check_times(self) -> None:
        """To be called often."""
        now = time.monotonic()
        with self._lock:
            expired = self._queue.take_expired(now)
            while self._idle and self._idle[0][1] < now - IDLE_SECONDS:
                self._idle.pop(0)[0].stop()
            self._start_more()
        for invocation in expired:
            invocation.done(invocation, None)

    def close(self) -> None:
        with self._lock:
            self._size = 0

    def _start_more(self) -> None:
        while taken := self._take():
            taken.environment.offer(taken.invocation)
            self._threads.submit(self._work, taken)

    def _take(self) -> _Taken | None:
        if not self._queue or len(self._running) >= self._size + MOST_EXTRA:
            return None
        if len(self._fresh) >= self._width:
            return None
        now = time.monotonic()
        if sum(until > now for until in self._running.values()) >= self._size:
            return None
        invocation = self._queue.take()
        invocation.deadline = now + invocation.function.timeout_seconds
        self._running[invocation] = now + self._patience_seconds
        self._fresh.add(invocation)
        # The idle worker that ran last is taken first, as its caches are warm.
        return _Taken(
            invocation, self._idle.pop()[0] if self._idle else self._new(), self._renewals
        )

    def _widen(self, slow: Invocation) -> None:
        with self._lock:
            self._fresh.discard(slow)
            self._width = math.inf
            self._start_more()

    def _work(self, taken: _Taken | None) -> None:
        while taken:
            taken = self._run(taken)

    def _run(self, taken: _Taken) -> _Taken | None:
        """Runs one invocation, and takes the next from the queue. The caller must run that one."""
        invocation, environment, renewals = taken
        brief, began = self._narrow.brief_seconds, time.monotonic()
        try:
            reply = environment.run(invocation, brief, partial(self._widen, invocation))
        except Exception as error:
            console.say_fault("A worker's message was not understood", error)
            environment.stop()
            reply = failure("Runtime.ExitError", "Runtime sent an invalid message")
        with self._lock:
            if invocation in self._fresh:
                self._width = self._narrow.size(time.monotonic() - began)
            self._fresh.discard(invocation)
            self._running.pop(invocation, None)
            self._abandoned.pop(invocation, None)
            if not self._size:
                return None
            if renewals == self._renewals and len(self._idle) < self._size:
                self._idle.append((environment, time.monotonic()))
            else:
                environment.stop()
            following = self._take()
            self._start_more()
        invocation.done(invocation, reply)
        return following
