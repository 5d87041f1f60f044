"""Virtual time. Every thread of every invocation is a greenlet, and only one runs at a time."""

from functools import partial
from heapq import heappop, heappush
from itertools import count

from greenlet import getcurrent, greenlet


class Killed(BaseException):
    """Unwinds a dead process. Every port call raises it, so no clean-up code has any effect."""


class Loop:
    def __init__(self, start, threads):
        self.now = start
        self.process = None
        """The invocation whose code is running."""
        self._threads = threads
        self._heap = []
        self._order = count()
        self._hub = getcurrent()
        self._idle = []
        """Greenlets to use again, since making one costs several system calls."""
        self._horizon = -1
        """While `run_until` runs: its time."""

    @property
    def next_time(self):
        while self._heap and self._heap[0][2] is None:
            heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def after(self, wait, action, process=None):
        entry = [self.now + int(wait), next(self._order), action, process]
        heappush(self._heap, entry)
        return entry

    def cancel(self, entry):
        entry[2] = None

    def step(self):
        """Only after `next_time`, which drops what was cancelled."""
        self.now, _, action, self.process = heappop(self._heap)
        action()
        self.process = None

    def run_until(self, time):
        """Take every step up to that time, unless one of them calls `interrupt`."""
        heap, self._horizon = self._heap, time
        while heap and heap[0][0] <= self._horizon:
            at, _, action, process = heappop(heap)
            if action is not None:
                self.now, self.process = at, process
                action()
        self.process, self._horizon = None, -1

    def interrupt(self):
        self._horizon = -1

    def spawn(self, process, work):
        self.after(0, partial(self._begin, work), process)

    def _begin(self, work):
        worker = self._idle.pop() if self._idle else greenlet(self._serve, self._hub)
        worker.gr_context = None
        worker.switch(work)

    def _serve(self, work):
        while work:
            work()
            self._idle.append(getcurrent())
            work = self._hub.switch()

    def wait(self, micros):
        until, heap = self.now + int(micros), self._heap
        if until <= self._horizon and not (heap and heap[0][0] <= until):
            # Nothing else is to happen meanwhile, so the hub would only switch straight back.
            self.now = until
        else:
            heappush(heap, [until, next(self._order), getcurrent().switch, self.process])
            self._hub.switch()

    def suspend(self):
        """Until an action that the caller has arranged switches back to it."""
        self._hub.switch()

    def each(self, work, items):
        """The `Parallel` port."""
        if len(items) <= 1:
            return [work(item) for item in items]
        process, caller = self.process, getcurrent()
        pending = iter(enumerate(items))
        results, errors = [None] * len(items), []
        running = min(len(items), self._threads)

        def drain():
            nonlocal running
            for position, item in pending:
                try:
                    results[position] = work(item)
                except (Exception, Killed) as error:
                    errors.append(error)
            running -= 1
            if not running:
                self.after(0, caller.switch, process)

        for _ in range(running):
            self.spawn(process, drain)
        self._hub.switch()
        if process.dead:
            raise Killed
        if errors:
            raise errors[0]
        return results

    def close(self):
        """Let what still sleeps unwind, as the collector cannot free a suspended greenlet."""
        while self._heap:
            _, _, action, self.process = heappop(self._heap)
            if self.process is not None and action is not None:
                self.process.dead = True
                action()
        while self._idle:
            self._idle.pop().switch(None)
