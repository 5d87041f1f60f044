"""Lambda on a virtual clock: its queue of events, timeouts, retries and destination records.

The simulator and the metered account both run on this one. Each subclasses it to say how long an
event takes and what an execution environment holds.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

from greenlet import getcurrent

from taskmill import runtime
from taskmill.local.aws_events import destination_record, failure
from taskmill.local.messages import Reply
from taskmill.stack import SECOND
from tests.simulator.loop import Killed

LONGEST_CHAIN = 16


@dataclass(eq=False)
class Function:
    name: str
    entry: Callable
    megabytes: int
    timeout_seconds: float
    retries: int = 2
    """`MaximumRetryAttempts`. This default and the next are Lambda's."""
    event_seconds: float = 6 * 3600
    """`MaximumEventAgeInSeconds`."""
    on_failure: str | None = None
    on_success: str | None = None
    """The names of its destinations."""
    warm: list = field(default_factory=list)
    """The stacks of idle execution environments, each with its own cache."""


class Queued(NamedTuple):
    function: Function
    data: bytes
    request_id: str
    chain: int
    """How many invocations led to it, one after the other."""
    sent_at: int
    throttles: int = 0
    failures: int = 0


@dataclass(eq=False, slots=True)
class Invocation:
    function: Function
    event: dict
    request_id: str
    chain: int
    stack: object
    started: int
    number: int
    then: Callable | None
    timer: object = None
    busy_until: int = 0
    seconds: float | None = None
    """None while it runs."""
    dead: bool = False
    """Lambda ended it, and its code is yet to unwind."""
    reply: object = None
    error: BaseException | None = None
    fault: Reply | None = None
    """The error as Lambda tells it."""

    @property
    def name(self):
        return f"{self.function.name}#{self.number}"

    @property
    def returned(self):
        return self.seconds is not None and self.error is None


def fault_of(error):
    """Lambda names the exception's own class, and none of its bases."""
    return failure(type(error).__name__, str(error))


class Lambda:
    def __init__(self, loop):
        self.loop = loop
        self.functions = {}
        self.started = 0
        self.running = 0

    # For a subclass to supply.

    def new_request_id(self):
        raise NotImplementedError

    def deliveries(self, request_id):
        """The delay and the request id of each time that an event arrives."""
        raise NotImplementedError

    def environment(self, function):
        """The stack to serve: one of `function.warm`, taken out of it, or a new one."""
        raise NotImplementedError

    def is_full(self):
        return False

    def guards(self, function):
        """Whether loop detection is on for it."""
        return False

    def starting(self, invocation):
        """Runs in the invocation, before its function."""

    def ended(self, invocation):
        pass

    # The queue of asynchronous events.

    def send(self, function, data, wait=0, chain=None):
        if chain is None:
            chain = self.loop.process.chain + 1 if self.loop.process else 0
        for delay, request_id in self.deliveries(self.new_request_id()):
            event = Queued(function, data, request_id, chain, self.loop.now + wait)
            self._queue(wait + delay, event)

    def _queue(self, wait, event):
        self.loop.after(wait, lambda: self._deliver(event))

    def _deliver(self, event):
        function = event.function
        too_old = self.loop.now - event.sent_at > function.event_seconds * SECOND
        if too_old or (event.chain >= LONGEST_CHAIN and self.guards(function)):
            self._record(function.on_failure, event, None)
        elif self.is_full():
            wait = min(SECOND << event.throttles, 300 * SECOND)
            self._queue(wait, event._replace(throttles=event.throttles + 1))
        else:
            self.start(
                function,
                json.loads(event.data),
                lambda invocation: self._ran(event, invocation),
                event.request_id,
                event.chain,
            )

    def _ran(self, event, invocation):
        function, failures = event.function, event.failures + 1
        if invocation.fault is None:
            if function.on_success:
                reply = Reply(json.dumps(invocation.reply).encode(), failed=False)
                self._record(function.on_success, event, reply)
        elif failures <= function.retries:
            self._queue(failures * 60 * SECOND, event._replace(failures=failures))
        else:
            self._record(function.on_failure, event, invocation.fault)

    def _record(self, destination, event, reply):
        if destination:
            record = destination_record(event.function.name, event.request_id, event.data, reply)
            self.send(self.functions[destination], record, chain=event.chain + 1)

    # A synchronous call. Lambda neither queues it, nor repeats it, nor records its failure.

    def call_for(self, seconds, function, data):
        """The invocation, which runs on if it has not ended by then. None if there is no room."""
        if self.is_full():
            return None
        loop, caller, process = self.loop, getcurrent(), self.loop.process
        hang_up = loop.after(seconds * SECOND, caller.switch, process)

        def reply(_):
            if loop.now < hang_up[0]:
                loop.cancel(hang_up)
                loop.after(0, caller.switch, process)

        invocation = self.start(function, json.loads(data), reply, chain=process.chain + 1)
        loop.suspend()
        if process.dead:
            raise Killed
        return invocation

    # One invocation.

    def start(self, function, event, then=None, request_id=None, chain=0):
        """Run the function now, and call `then(invocation)` at its end."""
        self.started += 1
        self.running += 1
        request_id, stack = request_id or self.new_request_id(), self.environment(function)
        invocation = Invocation(
            function, event, request_id, chain, stack, self.loop.now, self.started, then
        )
        self.loop.spawn(invocation, lambda: self._execute(invocation))
        invocation.timer = self.loop.after(
            function.timeout_seconds * SECOND,
            lambda: self.kill(invocation, "Sandbox.Timedout", "Task timed out"),
        )
        return invocation

    def _execute(self, invocation):
        if invocation.dead:
            return
        try:
            self.starting(invocation)
            runtime.bind(invocation.stack)
            ends_at = invocation.started + invocation.function.timeout_seconds * SECOND
            context = SimpleNamespace(
                aws_request_id=invocation.request_id,
                get_remaining_time_in_millis=lambda: int(ends_at - self.loop.now) // 1000,
            )
            invocation.reply = invocation.function.entry(invocation.event, context)
        except Killed:
            return
        except Exception as error:
            if not invocation.dead:
                invocation.error, invocation.fault = error, fault_of(error)
        if not invocation.dead:
            # An exception leaves the environment as it is. Only a death takes it along.
            invocation.function.warm.append(invocation.stack)
            self._end(invocation)

    def kill(self, invocation, type, message=""):
        if invocation.seconds is None:
            invocation.dead = True
            invocation.error, invocation.fault = Killed(type), failure(type, message)
            self._end(invocation)

    def _end(self, invocation):
        self.running -= 1
        self.loop.cancel(invocation.timer)
        # Billed by the millisecond, rounded up.
        invocation.seconds = -((invocation.started - self.loop.now) // 1000) / 1000
        self.ended(invocation)
        if invocation.then:
            invocation.then(invocation)
