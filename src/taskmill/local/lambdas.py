"""What Lambda does for the stack: it queues events, runs functions and tells their destinations."""

import json
import threading
from collections import deque
from multiprocessing.connection import Connection
from typing import Any

import msgspec

from taskmill import ports
from taskmill.engine.wake import LOOKS_PER_EVENT
from taskmill.local import console
from taskmill.local.destinations import destination_record
from taskmill.local.pool import Invocation, Pool
from taskmill.local.processes import Processes
from taskmill.local.protocol import Function, Reply, Says
from taskmill.local.template import Template
from taskmill.local.timers import Timers
from taskmill.local.waiting import Waiting
from taskmill.model.events import Dispatch, Look, Wake
from taskmill.version import __version__

ROLE_WORKERS = {"Authorizer": 2, "Gateway": 4, "Generator": 4, "Scheduler": 3, "Monitor": 2}
"""Each role has a pool of its own, so that none can starve another."""

TICK = json.dumps({"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}).encode()

_decode_wake = msgspec.json.Decoder(Wake).decode
_decode_dispatch = msgspec.json.Decoder(Dispatch).decode


class Lambdas:
    def __init__(self, template: Template, processes: Processes, workers: int) -> None:
        self._output = processes.output
        self.timers = Timers()
        self.waiting = Waiting()
        self._own = {
            it.name: Function(it.name, it.handler, it.timeout_seconds, __version__)
            for it in template.functions.values()
        }
        self._own_types = template.types
        self.functions = self._own
        self.types = template.types
        self.roles = {role: self._own[template.functions[role].name] for role in ROLE_WORKERS}
        self._scheduler = self.roles["Scheduler"]
        self._pools = {
            self.roles[role].name: Pool(processes, size, self._answer)
            for role, size in ROLE_WORKERS.items()
        }
        self._pools[self._scheduler.name] = Pool(
            processes, ROLE_WORKERS["Scheduler"], self._answer, take=_merged, excuses_sleep=True
        )
        self._handlers = Pool(processes, workers, self._answer)
        self._callers = Pool(processes, 2, self._answer)
        """For handlers' code that someone waits for, however busy the handlers are."""
        self._all = [*self._pools.values(), self._handlers, self._callers]
        self._ticking: set[str] = set()
        self.timers.every(0.2, lambda: [pool.kill_overdue() for pool in self._all])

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
            lane = _job_of(wake)
            self._pools[name].submit(Invocation(self._scheduler, event, self._report, lane, wake))
        elif name in self._pools:
            self._pools[name].submit(Invocation(self._own[name], event, self._report))
        elif (function := self.functions.get(name)) and function.plain:
            self._handlers.submit(Invocation(function, event, self._send_on, name))
        elif function:
            task = _decode_dispatch(event).task
            lane, attempt = f"{task.job_ref} {name}", (str(task.id), task.attempt)
            self._handlers.submit(Invocation(function, event, self._send_on, lane, attempt))

    def deliver(self, message: str) -> None:
        """Hand the scheduler a message from its queue."""
        event = json.dumps({"Records": [{"eventSource": "aws:sqs", "body": message}]}).encode()
        self._pools[self._scheduler.name].submit(Invocation(self._scheduler, event, self._report))

    def call(self, function: Function, event: bytes) -> Reply:
        """Run a function and wait for its reply."""
        replies: list[Reply] = []
        arrived = threading.Lock()
        arrived.acquire()

        def done(_: Invocation, reply: Reply) -> None:
            replies.append(reply)
            arrived.release()

        self._pools.get(function.name, self._callers).submit(Invocation(function, event, done))
        arrived.acquire()
        return replies[0]

    def tick(self, role: str) -> None:
        """Unless the last tick is still at work: on a slow machine they must not pile up."""

        def done(invocation: Invocation, reply: Reply) -> None:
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

    def _report(self, invocation: Invocation, reply: Reply) -> None:
        """A worker prints its own exceptions, but cannot tell of its death."""
        if reply.failed and "stackTrace" not in (error := json.loads(reply.payload)):
            console.say(f"{invocation.function.name} failed: {error['errorMessage']}", self._output)

    def _send_on(self, invocation: Invocation, reply: Reply) -> None:
        self._report(invocation, reply)
        function = invocation.function
        if reply.failed or function.plain:
            record = destination_record(
                function.name, invocation.request_id, invocation.event, reply
            )
            self.invoke(self.roles["Monitor"].name, record)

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
            case Says.ENTRIES, []:
                connection.send(self.types)
            case Says.FUNCTION, [name]:
                found = self.functions.get(name)
                connection.send(found and ports.Function(found.timeout_seconds, found.revision))
            case Says.CALL, [name, event]:
                found = self.functions.get(name)
                connection.send(found and self.call(found, event))


def _job_of(wake: Wake) -> str:
    """The job of a wake-up that only brings news of one task, and so can be merged."""
    match wake:
        case Wake(looks=[Look(part=None, snapshot=task)], at=0) if task is not None:
            return task.job_ref
    return ""


def _merged(lane: deque[Invocation]) -> Invocation:
    """One invocation for the wake-ups of one job that queued up while the scheduler was busy."""
    first = lane.popleft()
    if lane and isinstance(wake := first.subject, Wake) and first.lane:
        looks = list(wake.looks)
        while lane and len(looks) < LOOKS_PER_EVENT:
            following = lane.popleft().subject
            assert isinstance(following, Wake)
            looks += following.looks
        first.event = msgspec.json.encode(msgspec.structs.replace(wake, looks=tuple(looks)))
    return first
