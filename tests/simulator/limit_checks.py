"""Limits, checked at every claim against the settings that were asked for."""

import math
from collections import defaultdict

from taskmill.stack import SECOND
from tests.simulator.fair_checks import FairChecks

IN_FORCE = 10 * SECOND
DEFAULTS = {"paused": False, "max_concurrency": None, "key_concurrency": 1, "rate_per_second": None}


class LimitChecks:
    def __init__(self, world):
        self._world = world
        self._history = defaultdict(list)
        """By type: [settings, when they were certainly replaced]."""
        self._running = defaultdict(dict)
        """By type and key: the limit that each current attempt was claimed under."""
        self._key_limits = {}
        self._paced = defaultdict(list)
        self.upgraded_at = {}
        """By type: when its function got an SDK to which tasks can be sent."""
        self.fair = FairChecks(world)

    def changed(self, type, changes):
        """Call before asking for a change, and call what it returns once the reply has come."""
        history = self._history[type]
        earlier = list(history)
        latest = history[-1][0] if history else DEFAULTS
        given = {
            name: value or DEFAULTS[name] for name, value in changes.items() if name in DEFAULTS
        }
        history.append([latest | given, math.inf])

        def confirmed():
            for entry in earlier:
                entry[1] = min(entry[1], self._world.loop.now)

        return confirmed

    def _loosest(self, type, name):
        """Of the settings that the running invocation may have seen."""
        since = self._world.loop.process.started - IN_FORCE
        values = [settings[name] for settings, until in self._history[type] if until >= since]
        return all(values) if name == "paused" else max(value or math.inf for value in values)

    def unchanged(self, type, since):
        """The type's settings, if no others can have been in force since then."""
        first, *others = (it for it, until in self._history[type] if until >= since - IN_FORCE)
        return None if others or self.upgraded_at.get(type, 0) >= since - IN_FORCE else first

    def may_be_paused(self, type):
        since = self._world.loop.process.started - IN_FORCE
        return any(settings["paused"] for settings, until in self._history[type] if until >= since)

    def has_a_rate(self, type):
        return self._loosest(type, "rate_per_second") < math.inf

    def has_had_a_rate(self, type):
        return any(settings["rate_per_second"] for settings, _ in self._history[type])

    def written(self, old, new):
        if new.slots and not (old and old.slots):
            self._key_limits[new.id] = self._loosest(new.type, "key_concurrency")
        runs, ran = (bool(it and it.is_running) for it in (new, old))
        if ran and not runs:
            for key in (None, self._key(new)):
                self._running[new.type, key].pop(new.id, None)
        elif runs and not ran:
            self._claimed(new)
        self.fair.written(old, new)

    def _key(self, task):
        """Each namespace has its own concurrency keys."""
        key = self._world.checks.key_of(task)
        return None if key is None else (self.fair.namespace_of(task), key)

    def slot_written(self, key, old, new):
        """Catches a slot that is lost by its holder, even if nobody happens to use it meanwhile."""
        task = old and self._world.checks.tasks.get(old.task_id)
        held = task and (key, old.token) in task.slots
        if held and not (new and new.token == old.token):
            self._world.fail(f"{key} was taken from {task.id}, which holds it")

    def _claimed(self, task):
        world, type = self._world, task.type
        for key, token in task.slots:
            slot = world.checks.seen.get(key)
            if slot is None or slot.token != token:
                world.fail(f"{task.id} was claimed with a slot that is not its own")
        world.require(type not in world.lambdas.outdated, f"{task.id} was sent to an old SDK")
        if self._loosest(type, "paused"):
            world.fail(f"{task.id} was claimed while its type was paused")
        self._hold((type, None), task, self._loosest(type, "max_concurrency"))
        if (key := self._key(task)) is not None:
            # A key's slot is taken before the type's, and perhaps under earlier settings.
            self._hold((type, key), task, self._key_limits.get(task.id, 0))
        if (rate := self._loosest(type, "rate_per_second")) < math.inf:
            self._pace(task, rate)

    def _hold(self, group, task, most):
        running = self._running[group]
        running[task.id] = most
        # What started with no limit holds no slot, and what started under a higher one goes on.
        limited = [it for it in running.values() if it < math.inf]
        if most < math.inf and len(limited) > max(limited):
            self._world.fail(f"{task.id} makes {len(limited)} attempts of {group}, over its limit")

    def _pace(self, task, rate):
        """A claim lands late if its call is held up, but never before its invocation started."""
        world, paced = self._world, self._paced[task.type]
        paced.append((world.loop.process.started, rate))
        slack = (2 * world.faults.skew_seconds + 0.001) * SECOND
        fastest = max(rate for _, rate in paced)
        for later, (since, _) in enumerate(sorted(paced[-50:], reverse=True)):
            if later > fastest * (world.loop.now - since + slack) / SECOND:
                world.fail(f"{task.id} was claimed faster than the rate of {task.type}")
