"""What the server has heard of jobs' ends, so that a client with `?wait=` needs no polling."""

import threading
from collections import OrderedDict
from weakref import WeakValueDictionary

REMEMBERED_JOBS = 1000


class JobEnds:
    """Only a hint: the job's row decides what a client is told."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._signals: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()
        """By job, for as long as a client waits for it."""
        self._is_new: OrderedDict[str, bool] = OrderedDict()
        """Ends are kept too, as a quick job ends before the generator's reply has named it."""

    def note_submitted(self, job_id: str) -> None:
        with self._lock:
            self._remember(job_id, self._is_new.get(job_id, True))

    def note_end(self, job_id: str) -> None:
        with self._lock:
            self._remember(job_id, False)
            signal = self._signals.pop(job_id, None)
        if signal is not None:
            signal.set()

    def listen(self, job_id: str) -> tuple[threading.Event, bool]:
        """A signal that is set at the job's end, and whether the job is new.

        A new job was submitted here, has not ended, and has had no listener before this one.
        """
        with self._lock:
            signal = self._signals.setdefault(job_id, threading.Event())
            return signal, self._is_new.pop(job_id, False)

    def _remember(self, job_id: str, is_new: bool) -> None:
        self._is_new[job_id] = is_new
        if len(self._is_new) > REMEMBERED_JOBS:
            self._is_new.popitem(last=False)
