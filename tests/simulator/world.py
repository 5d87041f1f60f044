"""The real functions on simulated services, with everything random drawn from one seed."""

import json
import random
import traceback
from collections import Counter, deque
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cache, partial

from functions.monitor import app as monitor
from functions.scheduler import app as scheduler
from taskmill import runtime
from taskmill.local.aws_events import TICK as TICK_EVENT
from taskmill.ports import NoSuchBlob, Unavailable
from taskmill.problems import Problem
from taskmill.stack import DAY, SECOND, Settings, Stack, micros
from taskmill.system import one_by_one
from taskmill.values import times
from tests.simulator import scripts
from tests.simulator.adapters import Adapters
from tests.simulator.checks import Checks, Violation
from tests.simulator.faults import Errors, Faults, Jitter
from tests.simulator.lambdas import Lambdas
from tests.simulator.loop import Killed, Loop
from tests.simulator.storage import Bucket, Table
from tests.support.aws_lambda import Function

START = times.parse("2030-01-01T00:00:10Z")
TICK = 60 * SECOND
PORT_ERRORS = Errors()
TRACE_LINES = 20_000


class World:
    """Also the `Clock` and `Observer` ports."""

    def __init__(
        self, seed=0, faults=None, *, start=START, latency=None, threads=16, aws=False, **settings
    ):
        """With `aws`, the table, the bucket and Lambda are reached through the AWS adapters."""
        self._seed = seed
        self.rng = random.Random(seed)
        self.latency = latency or Jitter(self.rng)
        self.loop = Loop(start, threads)
        self.start = start
        self.is_faultless = True
        """So far, no fault has been possible and no wake-up held back."""
        self.faults = faults or Faults()
        self.trace = deque(maxlen=TRACE_LINES)
        self.calls = Counter()
        self.call_number = 0
        self.most_calls = 300_000
        self.violation = None
        self.defaults = {}
        """The protocol and the options that each type was registered with."""
        self.hindered = set()
        """The invocations that met a throttle, a lost reply or a stall."""
        self.troupe = scripts.Troupe()
        self.lambdas = Lambdas(self)
        if aws:
            adapters = Adapters(self)
            self.table, ports = adapters.table, adapters.ports
        else:
            self.table = Table(self)
            ports = {"rows": self.table, "blobs": Bucket(self), "invoker": self.lambdas}
        self.stack = Stack(
            **ports,
            timers=self.lambdas,
            registry=self.lambdas,
            secrets={},
            clock=self,
            chance=random.Random(f"chance {seed}"),
            each=self.each,
            observer=self,
            settings=Settings(allowed_hosts=("hooks.test",), **settings),
        )
        self.lambdas.functions |= {
            "scheduler": Function("scheduler", scheduler.handle, 512, 120, retries=0),
            "monitor": Function("monitor", monitor.handle, 256, 120),
        }
        self._api = Function("api", _serve, 512, 29)
        self._exits = ExitStack()
        self.checks = Checks(self)
        self._was_upgraded = False
        self.registry_changed_until = start
        self._next_minute = start - start % TICK

    @property
    def faults(self):
        return self._faults

    @faults.setter
    def faults(self, faults):
        self._faults, self.faults_since = faults, self.loop.now
        self.is_faultless &= faults == Faults(ticks=faults.ticks)

    def register(self, type, protocol="sdk", *, is_bulk=False, **defaults):
        self.lambdas.functions[type] = scripts.function(self, type, protocol, is_bulk=is_bulk)
        self.set_entry(type, {"function": type, "protocol": protocol, **defaults})
        self.defaults[type] = {"protocol": protocol, "is_bulk": is_bulk, **defaults}
        self.checks.limits.changed(type, defaults)

    def deploy(self, handler, **entry):
        """A handler with code of its own, in place of a script."""
        self.lambdas.functions[handler.type] = scripts.deployed(handler.type, handler)
        self.set_entry(handler.type, {"function": handler.type, **entry})

    def judge_by(self, watcher):
        """For handlers with code of their own, of which `Checks` cannot know what they did."""
        self.checks.attempts = self.checks.pools = self.checks.deaths = _Unwatched()
        self.table.watchers[:] = [watcher]

    def patch(self, *changes):
        """Each is an owner, the name of an attribute, and its value until the world ends."""
        for owner, name, value in changes:
            self._exits.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

    def outdate(self, type, seconds):
        """For so long, the type's function has an SDK from before the protocol."""
        function, outdated = self.lambdas.functions[type], self.lambdas.outdated
        entry = function.entry

        def upgrade():
            outdated.remove(type)
            self._was_upgraded = True
            function.entry, self.registry_changed_until = entry, self.loop.now + 2 * TICK
            self.checks.limits.upgraded_at[type] = self.loop.now

        function.entry = lambda *event: {"taskmill": entry(*event)["taskmill"]}
        outdated.add(type)
        self.at(seconds, upgrade)

    def set_entry(self, type, entry):
        if entry is None:
            del self.lambdas.registered[type]
        else:
            self.lambdas.registered[type] = json.dumps(entry)
        self.registry_changed_until = self.loop.now + 2 * TICK

    def at(self, seconds, action):
        self.loop.after(seconds * SECOND, action)

    def request(self, work, then=None):
        """A client of the API. It tries again until it has a reply, which may be a `Problem`."""

        def ended(invocation):
            if invocation.fault:
                self.at(self.rng.uniform(0.1, 20), lambda: self.request(work, then))
            elif then:
                then(invocation.reply)

        self.lambdas.start(self._api, {"work": work}, ended)

    def call(self, name, about, apply, *arguments, errors=PORT_ERRORS):
        """One port call. Others run while it is on its way, and any fault may befall it."""
        loop, faults, chance = self.loop, self._faults, self.rng.random
        if loop.process is None:
            return apply(*arguments)
        if faults.target:
            hit = name == faults.target[0] and faults.target[1] in str(about)
            chance = partial(self.rng.uniform, 0, 0.35 if hit else 20)
        process = loop.process
        self.calls[name] += 1
        self.call_number = number = self.call_number + 1
        if number > self.most_calls:
            self.fail(f"runaway: more than {self.most_calls} port calls")
        if chance() < faults.crash or faults.crash_at == (number, "before"):
            self.die()
        if name == faults.fatal and process.function.name == "scheduler":
            self.die()
        process.busy_until = max(process.busy_until, loop.now) + self.latency.cpu
        self._pass(process.busy_until - loop.now + self.latency.call(name) + self._stall(chance))
        if chance() < faults.throttle or self._starves(process):
            self.hindered.add(process)
            self.note("is throttled on", name, about)
            raise errors.throttled()
        self.note(name, about)
        try:
            reply = apply(*arguments)
        finally:
            if chance() < faults.crash or faults.crash_at == (number, "after"):
                self.die()
        if chance() < faults.lost_reply:
            self.hindered.add(process)
            self.note("loses the reply to", name, about)
            self._pass(10 * self.latency.call(name))
            if self.rng.random() < 0.3:
                raise errors.timed_out()
            reply = apply(*arguments)
        if stall := self._stall(chance):
            self._pass(stall)
        if process.dead:
            raise Killed
        return reply

    def look(self, read, *arguments):
        """`read(stack, *arguments)` for a check: it takes no time, and meets no fault."""
        process, self.loop.process = self.loop.process, None
        try:
            return read(replace(self.stack, cache={}), *arguments)
        except NoSuchBlob as missing:
            raise Violation(f"a row names a blob that is not there: {missing}") from None
        finally:
            self.loop.process = process

    def each(self, work, items):
        """The `Parallel` port."""
        return (self.loop.each if self.loop.process else one_by_one)(work, items)

    def _starves(self, process):
        if (since := self._faults.starved_from) is None:
            return False
        is_handler = process.function.name in self.defaults
        return is_handler and self.loop.now >= self.start + since * SECOND

    def _stall(self, chance):
        if chance() >= self._faults.stall:
            return 0
        self.hindered.add(self.loop.process)
        return self.rng.choice((1, 3, 20, 150)) * SECOND * self.rng.random()

    def _pass(self, wait):
        """A request that has left still arrives if its sender dies meanwhile."""
        if self.loop.process.dead:
            raise Killed
        self.loop.wait(wait)

    def die(self):
        self.lambdas.kill(self.loop.process, "Runtime.ExitError")
        raise Killed

    def now(self):
        return self.loop.now

    @property
    def latest(self):
        """How late it may seem to one function, by a time that another's clock gave."""
        return self.loop.now + 2 * self.faults.skew_seconds * SECOND

    def sleep(self, seconds):
        self._pass(micros(seconds))
        if self.loop.process.dead:
            raise Killed

    def log(self, message, **fields):
        self.note(message, fields)

    def error(self, message, error, **fields):
        self.note(message, repr(error))
        self.escaped(error)

    def context(self, **fields):
        return nullcontext()

    def count(self, metric, type=None, value=1):
        pass

    def flush(self):
        pass

    def escaped(self, error):
        """The product catches everything, so its own bugs show only here."""
        if not isinstance(error, Unavailable) and not scripts.is_scripted(error):
            self.fail(f"unexpected error\n{''.join(traceback.format_exception(error))}")

    def note(self, *what):
        self.trace.append((self.loop.now, self.loop.process, what))

    def fail(self, message):
        self.note("VIOLATION", message)
        self.violation = self.violation or message
        self.loop.interrupt()

    def require(self, holds, message):
        if not holds:
            self.fail(message)

    def story(self, lines=TRACE_LINES):
        return "\n".join(
            f"{(time - self.start) / SECOND:10.3f} {who.name if who else '':14} "
            + " ".join(map(str, what))
            for time, who, what in list(self.trace)[-lines:]
        )

    def run(self, seconds=DAY / SECOND):
        """Go on for this long, or until nothing more can happen. Raises `Violation`."""
        loop, until = self.loop, self.loop.now + micros(seconds)
        # The last run may have left out the coming ticks, for which there may now be work.
        minute = loop.now - loop.now % TICK
        self._next_minute = min(max(self._next_minute, minute), minute + TICK)
        if self._was_upgraded:
            # Faults may have killed the ticks that were to notice the upgrade, and real ones go on.
            self.registry_changed_until = max(self.registry_changed_until, loop.now + 2 * TICK)
            self._next_minute = min(self._next_minute, loop.now - loop.now % TICK + TICK)
        while self.violation is None:
            event, minute = loop.next_time, self._minute_with_work()
            if minute is not None and minute <= min(until, event or until):
                self._tick(minute)
            elif event is not None and event <= until:
                before_tick = self._next_minute - 1 if self._faults.ticks else until
                loop.run_until(max(event, min(before_tick, until)))
            else:
                loop.now = until
                return
        raise Violation(self.violation)

    def _minute_with_work(self):
        """Ticks that would find nothing are left out, which makes a virtual day cheap."""
        if not self.faults.ticks:
            return None
        minute, event = self._next_minute, self.loop.next_time
        if minute <= self.registry_changed_until or (event is not None and event < minute):
            return minute
        wanted = min(self.table.due.values(), default=None)
        if wanted is not None:
            wanted -= wanted % TICK + 3 * TICK
        if event is not None and (wanted is None or event < wanted):
            self._next_minute = max(minute, event - event % TICK + TICK)
            return None
        return wanted and max(minute, wanted)

    def _tick(self, minute):
        self._next_minute = minute + TICK
        self.loop.now = max(self.loop.now, minute)
        for role in ("scheduler", "monitor"):
            wait = max(0, minute + _second_of(role, self.start) * SECOND - self.loop.now)
            self.send_tick(role, wait)

    def send_tick(self, role, wait):
        self.lambdas.send(self.lambdas.functions[role], TICK_EVENT, wait, chain=0)

    def __enter__(self):
        # The AWS adapters draw their pauses from the global generator.
        self._exits.callback(random.setstate, random.getstate())
        random.seed(self._seed)
        self._exits.callback(runtime.bind, runtime.bind(None))
        self._exits.callback(self.loop.close)
        return self

    def __exit__(self, *_):
        self._exits.close()


@cache
def _second_of(role, start):
    """EventBridge keeps to one second of the minute, which differs from rule to rule."""
    return random.Random(f"{role} {start}").random() * 59


class _Unwatched:
    """Takes what Lambda tells a check that is not in use."""

    def __getattr__(self, name):
        return lambda *_: None


def _serve(event, _):
    try:
        return event["work"](runtime.current())
    except Problem as refusal:
        return refusal
