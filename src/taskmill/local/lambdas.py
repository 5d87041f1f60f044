"""What Lambda does for the stack: it queues events, runs functions and tells their destinations."""

import json
import math
import re
import threading
import time
import uuid
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from taskmill import ports
from taskmill.local import console, disk
from taskmill.local.aws_events import RECORD_BYTES, TICK, destination_record, failure
from taskmill.local.environment import Environment, Invocation
from taskmill.local.job_ends import JobEnds
from taskmill.local.messages import Function, Reply, Says, Trace
from taskmill.local.pool import FOR_OTHERS, FOR_SCHEDULERS, Pool
from taskmill.local.processes import Processes
from taskmill.local.template import HANDLER_PREFIX, Template
from taskmill.local.timers import Timers

ROLE_WORKERS = {"Authorizer": 2, "Gateway": 4, "Generator": 4, "Scheduler": 3, "Monitor": 2}
"""Each role's workers. A pool adds more once these have all been busy for `PATIENCE_SECONDS`."""

PATIENCE_SECONDS = 0.5

TICK_PATIENCE_SECONDS = 5
"""A role gets no new tick while its last has run for less, or ticks pile up on a slow machine."""

PLAIN_EVENT_TICKS = 2
"""A plain function's MaximumEventAge: its event must not wait until its task is a zombie."""

MONITOR_RETRIES = 2

_JOB_REF = re.compile(rb'"([a-z2-7]{20})-[a-z2-7]{6}')
"""An SDK's event names the task's own job first, and a plain function's names it last."""


class Lambdas:
    def __init__(
        self, template: Template, processes: Processes, workers: int, tick_seconds: float
    ) -> None:
        self._processes = processes
        self._workers = workers
        self._plain_seconds = PLAIN_EVENT_TICKS * tick_seconds
        self.timers = Timers()
        self.job_ends = JobEnds()
        self.disk = disk.Alarm(tick_seconds)
        revision = str(uuid.uuid4())
        self._own = {it.name: it._replace(revision=revision) for it in template.functions.values()}
        self._own_types = template.types
        self.functions = self._own
        self.types = template.types
        self.roles = {role: self._own[template.functions[role].name] for role in ROLE_WORKERS}
        self._scheduler, self._monitor = self.roles["Scheduler"], self.roles["Monitor"]
        self._role_pools = {
            self.roles[role].name: Pool(
                self._environment,
                size,
                PATIENCE_SECONDS,
                FOR_SCHEDULERS if role == "Scheduler" else FOR_OTHERS,
            )
            for role, size in ROLE_WORKERS.items()
        }
        self._pools = dict(self._role_pools)
        """By function. A pool outlasts its function, which a later reload may bring back."""
        self._callers: dict[str | None, Pool] = {}
        """By file, for chores and descriptions. These must not queue behind busy handlers."""
        self._ticks: dict[str, Invocation] = {}
        """Each role's latest tick, while it is unfinished."""
        self._namespaces: dict[str, str] = {}
        """The namespace of each open job that has one, by the job's id."""
        self._is_closed = False
        self._deploying = threading.Lock()
        self.timers.every(0.1, self._check_times)

    def deploy(self, handlers: dict[str, Function]) -> None:
        """Serve these functions, by type, in place of those that were deployed before."""
        functions = self._own | {it.name: it for it in handlers.values()}

        def update(queued: Invocation) -> None:
            gone = queued.function._replace(handler="taskmill.local.chores:removed", file=None)
            queued.function = functions.get(gone.name, gone)

        with self._deploying:
            added = functions.keys() - self._pools.keys()
            self._pools = self._pools | {it: Pool(self._environment, self._workers) for it in added}
            self.functions = functions
            for name in self._pools.keys() - self._own.keys():
                self._pools[name].renew(update)
        self.types = self._own_types | {
            type: json.dumps({"function": it.name, "protocol": "plain" if it.plain else "sdk"})
            for type, it in handlers.items()
        }

    def forget_imports(self) -> None:
        for pool in list(self._callers.values()):
            pool.renew()

    def invoke(self, name: str, event: bytes, trace: Trace) -> None:
        """Queue an event. One for a function that has just been removed is lost, as on Lambda."""
        if name == self._monitor.name:
            self._tell_monitor(event, trace)
        elif name == self._scheduler.name:
            # Handlers' events come by the thousand, and each is little work: batches make them
            # cheap. What a role sends may be a long piece of work, and gets its own invocation.
            is_message = trace.caller.startswith(HANDLER_PREFIX)
            self._submit(Invocation(self._scheduler, event, self._report, trace, is_message))
        else:
            # Without the lock, an event could be queued with the old code just after a reload.
            with self._deploying:
                if function := self.functions.get(name):
                    expiry = time.monotonic() + self._plain_seconds if function.plain else math.inf
                    queued = Invocation(function, event, self._send_on, trace, False, expiry)
                    if self._namespaces and (jobs := _JOB_REF.findall(event)):
                        own = jobs[-1] if function.plain else jobs[0]
                        queued.namespace = self._namespaces.get(own.decode())
                    self._submit(queued)

    def deliver(self, message: str) -> None:
        """Hand the scheduler a message from its queue."""
        self._submit(Invocation(self._scheduler, message.encode(), self._report, is_message=True))

    def call(self, function: Function, event: bytes) -> Reply:
        """Run a function and wait for its reply."""
        pool = self._role_pools.get(function.name) or self._callers.setdefault(
            function.file, Pool(self._environment, 1, PATIENCE_SECONDS)
        )
        replies: SimpleQueue[Reply | None] = SimpleQueue()
        pool.call(Invocation(function, event, lambda _, reply: replies.put(reply)))
        # A closed pool never answers, and a thread that waited for it would keep `dev` alive.
        while not self._is_closed:
            with suppress(Empty):
                reply = replies.get(timeout=0.5)
                assert reply is not None
                return reply
        return failure("Runtime.ExitError", "The stack is shutting down.")

    def tick(self, role: str) -> None:
        def done(invocation: Invocation, reply: Reply | None) -> None:
            if self._ticks.get(role) is invocation:
                del self._ticks[role]
            self._report(invocation, reply)

        function, last = self.roles[role], self._ticks.get(role)
        # A queued tick's deadline is infinite, so no new tick joins it in the queue.
        started_at = last.deadline - function.timeout_seconds if last else -math.inf
        if time.monotonic() > started_at + TICK_PATIENCE_SECONDS:
            self._ticks[role] = tick = Invocation(function, TICK, done)
            self._submit(tick)

    def close(self) -> None:
        self._is_closed = True
        self.timers.close()
        for pool in [*self._pools.values(), *self._callers.values()]:
            pool.close()

    def _environment(self) -> Environment:
        return Environment(self._processes, self._answer)

    def _submit(self, invocation: Invocation) -> None:
        self._pools[invocation.function.name].submit(invocation)

    def _check_times(self) -> None:
        for pool in [*self._pools.values(), *self._callers.values()]:
            pool.check_times()

    def _report(self, invocation: Invocation, reply: Reply | None) -> None:
        """A worker prints its own exceptions, but cannot tell of its death."""
        if reply and reply.failed and "stackTrace" not in (error := json.loads(reply.payload)):
            text = f"{invocation.function.name} failed: {error['errorMessage']}"
            console.say(text, self._processes.output)

    def _send_on(self, invocation: Invocation, reply: Reply | None) -> None:
        self._report(invocation, reply)
        function = invocation.function
        if reply is None or reply.failed or function.plain:
            record = destination_record(
                function.name, invocation.request_id, invocation.event, reply
            )
            if function.plain and len(record) > RECORD_BYTES:
                console.say(
                    f"{function.name}: its event and its result make {len(record):,} bytes "
                    "together. On AWS over 1 MB is not delivered, and the task becomes a zombie.",
                    self._processes.output,
                )
            self._tell_monitor(record, invocation.trace)

    def _tell_monitor(self, event: bytes, trace: Trace, retries: int = MONITOR_RETRIES) -> None:
        """Retries as Lambda does, since the event may be the only copy of a function's result."""

        def done(invocation: Invocation, reply: Reply | None) -> None:
            self._report(invocation, reply)
            if reply and reply.failed and retries:
                # A full disk spends no retry, as a throttle spends none on Lambda.
                left = retries if self.disk.is_full else retries - 1
                self.timers.after(1, lambda: self._tell_monitor(event, trace, left))

        self._submit(Invocation(self._monitor, event, done, trace))

    def _answer(self, asker: Invocation, says: Says, arguments: list[Any]) -> object:
        trace = Trace(asker.trace.root, asker.function.name)
        match says, arguments:
            case "invoke", [name, event]:
                self.invoke(name, event, trace)
            case "timer", [event, seconds]:
                self.timers.after(seconds, lambda: self.invoke(self._scheduler.name, event, trace))
            case "entries", []:
                return self.types
            case "function", [name] if found := self.functions.get(name):
                return ports.Function(found.timeout_seconds, found.revision)
            case "call", [name, event] if found := self.functions.get(name):
                # Nothing watches the asker's deadline meanwhile, so the call must end by then.
                seconds = min(found.timeout_seconds, asker.deadline - time.monotonic())
                return self.call(found._replace(timeout_seconds=seconds), event)
            case "disk full", []:
                self.disk.ring()
            case "job ended", [job_id]:
                self.job_ends.note_end(job_id)
                self._namespaces.pop(job_id, None)
            case "job in namespace", [job_id, namespace]:
                self._namespaces[job_id] = namespace
            case "abandon", [request_id]:
                for pool in self._pools.values():
                    pool.abandon(request_id)
        return None
