"""Clients that wait for a job's end. They hold a thread of the server each, and no worker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Waiting:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: dict[str, set[threading.Event]] = {}

    @contextmanager
    def on(self, job_id: str) -> Iterator[threading.Event]:
        """Enter before reading the job, so that an end just after the read is not missed."""
        ended = threading.Event()
        with self._lock:
            self._events.setdefault(job_id, set()).add(ended)
        try:
            yield ended
        finally:
            with self._lock:
                self._events[job_id].remove(ended)
                if not self._events[job_id]:
                    del self._events[job_id]

    def announce(self, job_id: str) -> None:
        with self._lock:
            for ended in self._events.get(job_id, ()):
                ended.set()
