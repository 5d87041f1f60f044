"""Lambda with the faults of a run, and the ports that lead to it."""

import json
from dataclasses import replace
from itertools import count

from taskmill import ports
from taskmill.stack import SECOND
from tests.simulator import observe
from tests.simulator.faults import Errors
from tests.support.aws_lambda import Lambda


class Lambdas(Lambda):
    """Also the `Invoker`, `Timers` and `Registry` ports."""

    def __init__(self, world):
        super().__init__(world.loop)
        self._world = world
        self.registered = {}
        self.outdated = set()
        """The functions whose SDK knows no protocol, until `World.upgrade` deploys a new one."""
        self.failed = []
        self.hung_up_on = []
        """The invocations that ran on after their caller had stopped waiting."""
        self._requests = count(1)

    def invoke(self, function, event):
        assert len(event) <= 1024 * 1024
        self._world.call("invoke", function, lambda: self.send(self._named(function), event))

    def set(self, event, seconds):
        assert 0 <= seconds <= 900
        scheduler = self.functions["scheduler"]
        self._world.call("set_timer", seconds, self.send, scheduler, event, int(seconds) * SECOND)

    def entries(self):
        return self._world.call("entries", "", self.registered.copy)

    def entry(self, name):
        return self._world.call("entry", name, self.registered.get, name)

    def function(self, function):
        return ports.Function(self._named(function).timeout_seconds, str(function in self.outdated))

    def call(self, function, event):
        entry = self._named(function).entry
        reply = self._world.call("call", function, entry, json.loads(event), None)
        return json.dumps(reply).encode()

    def call_briefly(self, function, event, seconds):
        def call():
            if (invocation := self.call_for(seconds, self._named(function), event)) is None:
                raise ports.Unavailable("throttled")
            if invocation.seconds is None:
                raise ports.HungUp("timed out")
            if fault := invocation.fault:
                return ports.CallFailure(invocation.request_id, json.loads(fault.payload))
            return json.dumps(invocation.reply).encode()

        errors = Errors(timed_out=lambda: ports.HungUp("timed out"))
        return self._world.call("invoke", function, call, errors=errors)

    def call_for(self, seconds, function, data):
        if not self.is_full():
            self._world.checks.attempts.sent(*observe.dispatched(json.loads(data)))
            self._world.calls["call_briefly"] += 1
        invocation = super().call_for(seconds, function, data)
        if invocation and invocation.seconds is None:
            self.hung_up_on.append(invocation)
        return invocation

    def _named(self, name):
        if name not in self.functions:
            raise ports.NoSuchFunction(name)
        return self.functions[name]

    def send(self, function, data, wait=0, chain=None):
        if about := observe.dispatched(json.loads(data)):
            self._world.checks.attempts.sent(*about)
        # Ticks and destination records name their chain. What a function sends does not.
        is_wake_up = chain is None and function.name in ("scheduler", "monitor")
        if self._world.faults.wake_ups or not is_wake_up:
            super().send(function, data, wait, chain)

    def new_request_id(self):
        return f"r{next(self._requests)}"

    def deliveries(self, request_id):
        world = self._world
        faults, rng = world.faults, world.rng
        if rng.random() < faults.lost:
            world.note("an event is lost")
            return
        for _ in range(1 + (rng.random() < faults.repeated)):
            delay = world.latency.delivery()
            if rng.random() < faults.late:
                delay += rng.choice((5, 100, 400, 6 * 3600)) * SECOND * rng.random()
            yield delay, request_id
            # Nothing says whether a repeat has the id of the first.
            request_id = rng.choice((request_id, self.new_request_id()))

    def environment(self, function):
        world = self._world
        if function.warm and world.rng.random() < 0.9:
            return function.warm.pop()
        skew = int(world.rng.uniform(-1, 1) * world.faults.skew_seconds * SECOND)
        return replace(world.stack, cache={}, clock=SkewedClock(world, skew))

    def is_full(self):
        quota = self._world.faults.quota
        return quota and self.running >= quota

    def guards(self, function):
        return function.name in self._world.faults.loop_guard

    def starting(self, invocation):
        self._world.checks.attempts.invoked(invocation)
        if about := observe.dispatched(invocation.event):
            self._world.checks.pools.handed(about[0])

    def ended(self, invocation):
        self._world.checks.deaths.ended(invocation)
        if error := invocation.error:
            world = self._world
            world.note(f"{invocation.name} ends with", repr(error)[:100])
            self.failed.append(invocation)
            world.checks.attempts.failed(invocation)
            if not invocation.dead:
                world.escaped(error)


class SkewedClock:
    def __init__(self, world, skew):
        self._loop = world.loop
        self._skew = skew
        self.sleep = world.sleep

    def now(self):
        return self._loop.now + self._skew
