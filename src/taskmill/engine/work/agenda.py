"""One scheduler invocation's list of work."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from taskmill.model.base import Record
from taskmill.model.runs import AnyRun, TaskId, TaskRun
from taskmill.model.wake_ups import Part
from taskmill.stack import Stack, micros


class Work(NamedTuple):
    record: Record
    part: Part | None = None
    companions: tuple[TaskRun, ...] = ()
    """Further tasks to admit in the same call as `record`."""


class Call(NamedTuple):
    """A claim whose handler is yet to be invoked."""

    task: TaskRun
    send: Callable[[bool], None]
    """Takes whether the scheduler can afford to wait for the reply."""


class Uncounted(NamedTuple):
    """Members of one group whose successors have started."""

    members: list[AnyRun]
    enough: int
    """How many are worth a write."""
    finish: Callable[[Sequence[AnyRun]], None]


MOST_CALLS = 4
"""With more work than this at once, a scheduler's part of a core would make each call late."""

FOLLOW_SECONDS = 6
"""How long one invocation goes on making calls. It holds a unit of concurrency meanwhile."""


class Agenda:
    """A record is in the index before it comes here, so dropping the agenda loses only time."""

    def __init__(self, stack: Stack, *, is_tick: bool = False) -> None:
        self.stack = stack
        self.is_tick = is_tick
        """A tick cannot count on wake-ups, so it keeps the parts that it would otherwise share."""
        self.is_timer = False
        """What it holds from now on was named by timers."""
        self.small: deque[Work] = deque()
        self.large: list[Work] = []
        """What has asked for room."""
        self.may_call = False
        self.counts_last = False
        """Wake-ups have filled this round, so the members it settles are counted at its end."""
        self.calls: list[Call] = []
        self.uncounted: dict[str, Uncounted] = {}
        """By group. With `may_call` or `counts_last`, several members are counted in one write."""
        self.read_ahead: dict[TaskId, AnyRun] = {}
        self.follows_until = stack.clock.now() + micros(FOLLOW_SECONDS)
        self._until = stack.clock.now() + micros(stack.settings.work_seconds)

    def add(self, record: Record | None, part: Part | None = None) -> None:
        """Work on the record next, if it is in the index. A declined change gives None."""
        if record is not None and record.due is not None:
            self.small.append(Work(record, part))

    def add_together(self, tasks: Sequence[TaskRun]) -> None:
        """Tasks to admit in one call, so that they keep their order if they meet a limit."""
        if tasks:
            self.small.append(Work(tasks[0], companions=tuple(tasks[1:])))

    def take_calls(self) -> list[Call]:
        calls, self.calls = self.calls, []
        return calls

    def send_calls(self) -> None:
        """Much work has come up, and no claim should wait for the end of that."""
        self.may_call = False
        self.stack.each(lambda call: call.send(False), self.take_calls())

    @property
    def has_errands(self) -> bool:
        """What no other scheduler would take over before a tick."""
        return bool(self.calls or self.uncounted)

    @property
    def has_time(self) -> bool:
        return self.stack.clock.now() < self._until
