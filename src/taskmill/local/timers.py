"""Calls to make later, on one thread."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable

from taskmill.local import console


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._is_closed = False
        threading.Thread(target=self._run, daemon=True).start()

    def after(self, seconds: float, call: Callable[[], object]) -> None:
        """`call` must not block: every other timer would wait for it."""
        with self._changed:
            heapq.heappush(self._heap, (time.monotonic() + seconds, next(self._order), call))
            if self._heap[0][2] is call:
                self._changed.notify()

    def every(self, seconds: float, call: Callable[[], object]) -> None:
        """Starting now."""

        def again() -> None:
            self.after(seconds, again)
            call()

        self.after(0, again)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _run(self) -> None:
        while call := self._next():
            try:
                call()
            except Exception as error:
                console.say(f"A timer failed\n{console.trace(error)}")

    def _next(self) -> Callable[[], object] | None:
        with self._changed:
            while not self._is_closed:
                wait = self._heap[0][0] - time.monotonic() if self._heap else None
                if wait is not None and wait <= 0:
                    return heapq.heappop(self._heap)[2]
                self._changed.wait(wait)
        return None
