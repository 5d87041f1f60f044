"""A whole stack in this thread: the real functions, called one event at a time."""

import base64
import functools
import heapq
import json
import math
import random
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import IO, Any
from urllib.parse import urlsplit

import msgspec

from taskmill import runtime
from taskmill.client import Client, Job
from taskmill.client.transport import Reply, Transport
from taskmill.engine.builtins import types as builtins
from taskmill.engine.types import register
from taskmill.local import loader, template
from taskmill.local.aws_events import TICK, destination_record, failure
from taskmill.model.namespaces import stored_secrets
from taskmill.ports import Roles
from taskmill.protocol import Envelope
from taskmill.sdk.handler import Handler
from taskmill.stack import NoRoles, Settings, Stack
from taskmill.store import jobs, keys
from taskmill.system import one_by_one
from taskmill.testing import ports
from taskmill.testing.rows import MemoryRows

API_URL = "http://taskmill.invalid"
BUILT_IN = ("approval", "aws", "echo", "http")
EVENT_MICROS = 10
"""How far each event moves the clock, so that times show what came first."""

_one_at_a_time = threading.RLock()
"""The functions find their stack in a global."""


@functools.cache
def function(name: str) -> ModuleType:
    """One of the stack's own, by its folder. Parsing the template would cost more than a test."""
    loader.mount(template.path().parent / "functions")
    return import_module(f"{loader.PACKAGE}.{name}.app")


def _built_in(type: str) -> Handler | None:
    return function(f"handlers.{type}").handle if type in BUILT_IN else None


def _roles(endpoint: str | None) -> Roles:
    if endpoint is None:
        return NoRoles()
    # Imported late: boto3 takes longer to load than most tests take to run.
    from taskmill.aws.roles import LocalRoles

    return LocalRoles(endpoint)


class Sandbox:
    def __init__(
        self,
        handlers: Mapping[str, Handler],
        hosts: Collection[str],
        secrets: Mapping[str, str],
        aws_endpoint: str | None = None,
    ) -> None:
        if isinstance(hosts, str):
            raise TypeError("allow_hosts is a list of hosts, not one string.")
        settings = Settings(api_url=API_URL, allowed_hosts=tuple(hosts), timer_step_seconds=0)
        self._events = ports.Events(settings, self._entry_point)
        self._registry = ports.Registry(lambda type: handlers.get(type) or _built_in(type))
        self._types = [*handlers, *BUILT_IN]
        self._ticked = 0
        self.stack = Stack(
            rows=MemoryRows(),
            blobs=ports.Blobs(),
            invoker=self._events,
            timers=self._events,
            registry=self._registry,
            secrets=stored_secrets(secrets),
            clock=self._events,
            chance=random.Random(0),
            each=one_by_one,
            observer=ports.Observer(),
            settings=settings,
            roles=_roles(aws_endpoint),
        )
        # A handler takes the place of a built-in type only once it has its row.
        for type in handlers.keys() & builtins.TYPES:
            register.current(self.stack, type)
        self.client = Client(API_URL, "")
        self.client._transport = _Direct(self)

    def register_all(self) -> None:
        """Otherwise a type is known only once a job names it, and a misspelt one gets no hint."""
        for type in self._types:
            self._registry.entry(type)
        register.sync(self.stack)

    @staticmethod
    def of(job: Job) -> "Sandbox":
        transport = job._client._transport if isinstance(job, Job) else None
        if not isinstance(transport, _Direct):
            raise TypeError("Pass a job that run_job or retry_job returned.")
        return transport.sandbox

    def run(self, job_id: str) -> Iterator[Envelope]:
        """Run until the job has ended. Yields each envelope after its handler has run."""
        clock, self._ticked = self._events, 0
        while True:
            if not clock.pending or clock.pending[0][0] > clock.time:
                if jobs.named(self.stack, job_id).status.final:
                    return
                self._tick_if_first()
            at, number, name, data = heapq.heappop(clock.pending)
            clock.time = max(clock.time, at) + EVENT_MICROS
            with _serving(self.stack):
                self._deliver(name, data, f"request-{number}")
            if name in self._registry.functions:
                yield msgspec.json.decode(data, type=Envelope)

    def _tick_if_first(self) -> None:
        """Only a tick that has something to find is made, or a week would take ten thousand."""
        clock, settings = self._events, self.stack.settings
        earliest = max(self._ticked + settings.tick, clock.time)
        next_event = clock.pending[0][0] if clock.pending else math.inf
        if next_event > earliest and next_event > (at := max(self._next_due(), earliest)):
            self._ticked = clock.time = at
            clock.invoke(settings.monitor_function, TICK)
            clock.invoke(settings.scheduler_function, TICK)

    def _next_due(self) -> int:
        shards = keys.READY + keys.RUNNING
        heads = [self.stack.rows.index("queue", shard, limit=1)[0] for shard in shards]
        return min((entry.at for head in heads for entry in head), default=0)

    def _entry_point(self, name: str) -> Callable[..., Any]:
        return self._registry.functions.get(name) or function(name).handle

    def _deliver(self, name: str, data: bytes, request_id: str) -> None:
        try:
            # No time passes here while a function runs, so Lambda's timeout never comes near.
            context = SimpleNamespace(
                aws_request_id=request_id, get_remaining_time_in_millis=lambda: 900_000
            )
            self._entry_point(name)(json.loads(data), context)
        except SystemExit as exit:
            # What Lambda tells the failure destination when a function's process ends.
            death = failure("Runtime.ExitError", repr(exit))
            record = destination_record(name, request_id, data, death)
            self._events.invoke(self.stack.settings.monitor_function, record)


class _Direct(Transport):
    """Stands in for the network, API Gateway and the bucket."""

    def __init__(self, sandbox: Sandbox) -> None:
        super().__init__(API_URL, "", timeout=0, retries=0)
        self.sandbox = sandbox
        self._stack = sandbox.stack

    def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | IO[bytes] | None
    ) -> Reply:
        data = (body or b"") if isinstance(body, bytes | None) else body.read()
        if (blob := url.removeprefix(ports.BUCKET_URL)) != url:
            if method == "PUT":
                self._stack.blobs.put(blob, data)
            return Reply(200, {}, self._stack.blobs.get(blob))
        _, host, path, query, _ = urlsplit(url)
        event = {
            "version": "2.0",
            "rawPath": path,
            "rawQueryString": query,
            "headers": headers | {"host": host, "x-forwarded-proto": "http"},
            "body": data.decode(),
            "requestContext": {
                "stage": "$default",
                "http": {"method": method, "path": path},
                "authorizer": {"lambda": {"scope": "admin"}},
            },
        }
        creates = function("generator").api.serves(method, path)
        with _serving(self._stack):
            reply = function("generator" if creates else "gateway").handle(event, None)
        text = reply["body"] or ""
        data = base64.b64decode(text) if reply["isBase64Encoded"] else text.encode()
        return Reply(reply["statusCode"], reply["headers"], data)


@contextmanager
def _serving(stack: Stack) -> Iterator[None]:
    with _one_at_a_time:
        previous = runtime.bind(stack)
        try:
            yield
        finally:
            runtime.bind(previous)
