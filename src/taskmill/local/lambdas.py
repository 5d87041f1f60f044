"""What Lambda does for the stack: it queues events, runs functions and tells their destinations."""

import json
import threading
import time
import uuid
from collections import deque
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from taskmill import ports
from taskmill.local import console, wakeups
from taskmill.local.aws_events import TICK, destination_record, queue_event
from taskmill.local.pool import Invocation, Pool
from taskmill.local.processes import Processes
from taskmill.local.protocol import Function, Reply, Says
from taskmill.local.template import Template
from taskmill.local.timers import Timers
from taskmill.local.waiting import Waiting
from taskmill.model.events import Dispatch, Wake

ROLE_WORKERS = {"Authorizer": 2, "Gateway": 4, "Generator": 4, "Scheduler": 3, "Monitor": 2}
"""Each role has a pool of its own, so that none can starve another."""

PLAIN_EVENT_TICKS = 2
"""A plain function's MaximumEventAge: its event must not wait until its task is a zombie."""

MONITOR_RETRIES = 2


_decode_wake = msgspec.json.Decoder(Wake).decode
_decode_dispatch = msgspec.json.Decoder(Dispatch).decode


class Lambdas:
    def __init__(
        self, template: Template, processes: Processes, workers: int, tick_seconds: float
    ) -> None:
        self._output = processes.output
        self._plain_seconds = PLAIN_EVENT_TICKS * tick_seconds
        self.timers = Timers()
        self.waiting = Waiting()
        revision = str(uuid.uuid4())
        self._own = {it.name: it._replace(revision=revision) for it in template.functions.values()}
        self._own_types = template.types
        self.functions = self._own
        self.types = template.types
        self.roles = {role: self._own[template.functions[role].name] for role in ROLE_WORKERS}
        self._scheduler, self._monitor = self.roles["Scheduler"], self.roles["Monitor"]
        self._pools = {
            self.roles[role].name: Pool(
                processes, size, self._answer, wakeups.take_merged, is_elastic=True
            )
            for role, size in ROLE_WORKERS.items()
        }
        self._handlers = Pool(processes, workers, self._answer, self._updated)
        self._callers = Pool(processes, 1, self._answer, deque.popleft, is_elastic=True)
        """For the chores, and for handlers' code that someone waits for."""
        self._all = [*self._pools.values(), self._handlers, self._callers]
        self._ticking: set[str] = set()
        self.timers.every(0.2, self._check_times)

    def deploy(self, handlers: dict[str, Function]) -> None:
        """Serve these functions, by type, in place of those that were deployed before."""
        self.functions = self._own | {it.name: it for it in handlers.values()}
        self.types = self._own_types | {
            type: json.dumps({"function": it.name, "protocol": "plain" if it.plain else "sdk"})
            for type, it in handlers.items()
        }
        self._handlers.renew()

    def forget_imports(self) -> None:
        self._callers.renew()

    def invoke(self, name: str, event: bytes) -> None:
        """Queue an event. One for a function that has just been removed is lost, as on Lambda."""
        if name == self._scheduler.name:
            wake = _decode_wake(event)
            lane, merges = wakeups.lane_of(wake)
            subject = wake if merges else None
            self._pools[name].submit(
                Invocation(self._scheduler, event, self._report, lane, subject)
            )
        elif name == self._monitor.name:
            self._tell_monitor(event)
        elif (function := self.functions.get(name)) and function.plain:
            expiry = time.monotonic() + self._plain_seconds
            self._handlers.submit(Invocation(function, event, self._send_on, name, None, expiry))
        elif function:
            task = _decode_dispatch(event).task
            lane, attempt = f"{task.job_ref} {name}", (str(task.id), task.attempt)
            self._handlers.submit(Invocation(function, event, self._send_on, lane, attempt))

    def deliver(self, message: str) -> None:
        """Hand the scheduler a message from its queue."""
        event = queue_event(message)
        self._pools[self._scheduler.name].submit(Invocation(self._scheduler, event, self._report))

    def call(self, function: Function, event: bytes) -> Reply:
        """Run a function and wait for its reply."""
        replies: list[Reply | None] = []
        arrived = threading.Lock()
        arrived.acquire()

        def done(_: Invocation, reply: Reply | None) -> None:
            replies.append(reply)
            arrived.release()

        self._pools.get(function.name, self._callers).submit(Invocation(function, event, done))
        arrived.acquire()
        assert replies[0] is not None
        return replies[0]

    def tick(self, role: str) -> None:
        """Unless the last tick is still at work: on a slow machine they must not pile up."""

        def done(invocation: Invocation, reply: Reply | None) -> None:
            self._ticking.discard(role)
            self._report(invocation, reply)

        if role not in self._ticking:
            self._ticking.add(role)
            function = self.roles[role]
            self._pools[function.name].submit(Invocation(function, TICK, done, "tick"))

    def close(self) -> None:
        self.timers.close()
        for pool in self._all:
            pool.close()

    def _check_times(self) -> None:
        for pool in self._all:
            pool.check_times()

    def _report(self, invocation: Invocation, reply: Reply | None) -> None:
        """A worker prints its own exceptions, but cannot tell of its death."""
        if reply and reply.failed and "stackTrace" not in (error := json.loads(reply.payload)):
            console.say(f"{invocation.function.name} failed: {error['errorMessage']}", self._output)

    def _send_on(self, invocation: Invocation, reply: Reply | None) -> None:
        self._report(invocation, reply)
        function = invocation.function
        if reply is None or reply.failed or function.plain:
            record = destination_record(
                function.name, invocation.request_id, invocation.event, reply
            )
            self._tell_monitor(record)

    def _tell_monitor(self, event: bytes, retries: int = MONITOR_RETRIES) -> None:
        """Tried again, as on Lambda: a record is the only copy of a plain function's result."""

        def done(invocation: Invocation, reply: Reply | None) -> None:
            self._report(invocation, reply)
            if reply and reply.failed and retries:
                self.timers.after(1, lambda: self._tell_monitor(event, retries - 1))

        self._pools[self._monitor.name].submit(Invocation(self._monitor, event, done))

    def _updated(self, lane: deque[Invocation]) -> Invocation:
        """An event that queued before a reload must not bring the old code into a new worker."""
        invocation = lane.popleft()
        old = invocation.function
        invocation.function = self.functions.get(old.name) or old._replace(
            handler="taskmill.local.chores:removed", file=None
        )
        return invocation

    def _answer(self, says: Says, arguments: list[Any], connection: Connection) -> None:
        match says, arguments:
            case Says.INVOKE, [name, event]:
                self.invoke(name, event)
            case Says.TIMER, [event, seconds]:
                self.timers.after(seconds, lambda: self.invoke(self._scheduler.name, event))
            case Says.JOB_ENDED, [job_id]:
                self.waiting.announce(job_id)
            case Says.GIVEN_UP, [task_id, attempt]:
                self._handlers.excuse(lambda it: it.subject == (task_id, attempt))
            case Says.PAUSED, [name, version, is_paused]:
                self._handlers.pause(name, version, is_paused)
            case Says.ENTRIES, []:
                connection.send(self.types)
            case Says.FUNCTION, [name]:
                found = self.functions.get(name)
                connection.send(found and ports.Function(found.timeout_seconds, found.revision))
            case Says.CALL, [name, event]:
                found = self.functions.get(name)
                connection.send(found and self.call(found, event))
