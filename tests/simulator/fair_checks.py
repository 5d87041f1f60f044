"""No namespace and no fair key starves. Whose a task is comes from the submitted documents alone.

While a namespace waits, each slot, or the rate, may give another only a few turns, whatever their
priorities. The same holds among the keys of one namespace and priority, and there it may go on to
jobs that were submitted meanwhile only so often. A scheduler that fails between taking a turn and
claiming the task costs its owner the turn, so each such failure allows one more.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from taskmill.stack import SECOND

TURNS = 3
"""One in the lap under way, one in the next, and one where schedulers collide."""
GENERATIONS = 2


@dataclass
class Lane:
    """What one slot, or the rate, has served while a key has waited."""

    turns: Counter = field(default_factory=Counter)
    generations: int = 0
    """How often it has served a job that was submitted well after the last one counted here."""
    times: list = field(default_factory=list)
    """Of its claims since then."""


@dataclass
class Wait:
    since: int
    failures: int
    lanes: dict = field(default_factory=lambda: defaultdict(Lane))


class FairChecks:
    def __init__(self, world):
        self._world = world
        self._queued = defaultdict(lambda: defaultdict(set))
        """By who competes, then by namespace or key: the ids of the tasks that wait."""
        self._waits = {}
        self.judged = 0
        """How many claims went ahead of a key that waited."""

    def written(self, old, new):
        checks = self._world.checks
        if (graph := checks.graphs.get(new.job_ref)) is None or new.is_webhook:
            return
        namespace = self.namespace_of(new)
        self._note(old, new, (new.type,), ("namespace", namespace))
        key = self._key(graph, checks.tops[new.job_ref])
        self._note(old, new, (new.type, namespace, graph.priority), key)

    def namespace_of(self, task):
        checks = self._world.checks
        return checks.graphs[checks.tops[task.job_ref].ref].first.document.get("namespace")

    def _note(self, old, new, queue, key):
        checks, queued = self._world.checks, self._queued[queue]
        if new.is_running and not (old and old.is_running):
            for other in [it for it in queued if it != key]:
                self._went_ahead(new, key, queue, other)
        # A task that a pause holds back before it has its concurrency key goes by age alone.
        if new.is_queued and (new.slots or checks.key_of(new) is None):
            if key not in queued:
                self._restart(queue, key)
            queued[key].add(new.id)
        elif key in queued:
            # Such a task spends a turn on going to its concurrency key's queue.
            if new.is_running or (old and old.is_queued and not new.is_queued):
                self._restart(queue, key)
            queued[key].discard(new.id)
            if not queued[key]:
                del queued[key]

    def _key(self, graph, top):
        if "fair_key" in graph.document:
            return "named", graph.document["fair_key"]
        return self._key(graph.holder.graph, top) if graph.holder else top.ref

    def _failures(self):
        world = self._world
        troubled = {*world.hindered, *world.lambdas.failed}
        return sum(it.function.name == "scheduler" for it in troubled)

    def _restart(self, queue, key):
        self._waits[queue, key] = Wait(self._world.loop.now, self._failures())

    def _went_ahead(self, task, key, queue, other):
        world, wait = self._world, self._waits[queue, other]
        settings = world.checks.limits.unchanged(task.type, wait.since)
        if not settings or not (settings["rate_per_second"] or settings["max_concurrency"]):
            self._restart(queue, other)
            return
        if world.loop.process.started <= wait.since:
            return
        self.judged += 1
        lane = wait.lanes[None if settings["rate_per_second"] else task.slots[-1][0]]
        lane.turns[key] += 1
        if isinstance(key, str) and len(lane.times) > 1:
            skew = 2 * world.faults.skew_seconds * SECOND
            if world.checks.jobs[key].created_at > lane.times[1] + skew:
                lane.generations, lane.times = lane.generations + 1, []
        lane.times.append(world.loop.now)
        excused = self._failures() - wait.failures
        if lane.turns[key] > TURNS + excused:
            world.fail(f"{other} starves: {key} had {lane.turns[key]} turns meanwhile")
        if lane.generations > GENERATIONS + excused:
            world.fail(f"the fair key {other} starves behind ever newer jobs")
