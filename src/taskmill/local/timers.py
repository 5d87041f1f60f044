"""Calls to make later, on one thread."""

import sched
import threading
from collections.abc import Callable

from taskmill.local import console


class Timers:
    def __init__(self) -> None:
        self._calls = sched.scheduler()
        self._changed = threading.Event()
        self._is_closed = False
        threading.Thread(target=self._run, daemon=True).start()

    def after(self, seconds: float, call: Callable[[], object]) -> None:
        """`call` must not block: every other timer would wait for it."""
        self._calls.enter(seconds, 0, call)
        self._changed.set()

    def every(self, seconds: float, call: Callable[[], object]) -> None:
        """Starting now."""

        def again() -> None:
            self._calls.enter(seconds, 0, again)
            call()

        self.after(0, again)

    def close(self) -> None:
        self._is_closed = True
        self._changed.set()

    def _run(self) -> None:
        while not self._is_closed:
            try:
                self._changed.wait(self._calls.run(blocking=False))
            except Exception as error:
                console.say_fault("A timer failed", error)
            self._changed.clear()
