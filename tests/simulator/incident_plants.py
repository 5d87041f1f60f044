"""Faults to plant in pausing a job or a type, and in a retry's `from`."""

from tests.simulator import clients
from tests.simulator.flow_workload import Flows
from tests.simulator.plants import Plant
from tests.simulator.workload import Workload


class Pauses(Workload):
    """Slow tasks in few lanes, so that most pauses find some still to begin."""

    paused_shares = (1,)
    type = "limited"

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._cancels = 0

    def _job(self):
        items = [{"seconds": 2}] * 8
        return {"type": self.type, "items": items, "batch_concurrency": self._rng.choice((1, 5))}


class PlainPauses(Pauses):
    type = "plain"


class Reruns(Flows):
    features = ("graph", "batch", "loop")
    paused_shares = (0,)
    rerun_shares = (0.6,)

    def __init__(self, world, *, prompt):
        super().__init__(world, prompt=prompt)
        self._cancels, self._trouble = 0, 0.25


class RerunChains(Reruns):
    """A step that often fails, before groups that run whatever its end."""

    def _job(self):
        first = {"type": "free", "max_attempts": 1, "items": [{}] * 3}
        groups = (self._flow_step(name, {}, 2, 0) for name in ("a", "b"))
        after = {"after": ["first"], "when": "always"}
        return {"steps": {"first": first, "a": next(groups) | after, "b": next(groups) | after}}


class PausedTrees(Flows):
    features = ("graph", "undo")
    paused_shares = (1,)


class PausedTypes(Workload):
    def start(self):
        self._types = [self._rng.choice(("free", "limited", "plain"))]
        super().start()

    def _operate_types(self):
        type, world = self._types[0], self._world

        def resume():
            world.at(400, lambda: clients.configure(world, type, {"paused": False}))

        world.at(
            self._rng.random(), lambda: clients.configure(world, type, {"paused": True}, resume)
        )


HELD = {"workload": PausedTypes}
PAUSES, TREES, RERUNS = ({"workload": it} for it in (Pauses, PausedTrees, Reruns))

INCIDENT_PLANTS = {
    "a handler ignores a pause": Plant("Attempt._flags", "protocol.PAUSE in said or ", "", PAUSES),
    "a plain Lambda is dispatched in a pause": Plant(
        "event", "None if flags.is_paused else data", "data", {"workload": PlainPauses}
    ),
    "a pause does not reach children": Plant(
        "Attempt._flags", "not said for said in words", "not said for said in words[:1]", TREES
    ),
    "a pause spends an attempt": Plant(
        "withdraw", "attempt=task.attempt - 1,", "failures=task.failures + 1,", PAUSES
    ),
    "a paused task keeps its slots": Plant(
        "withdraw", "past=task.past,", "past=task.past, spent=(),", PAUSES
    ),
    "a task is held without another look at the flag": Plant(
        "hold", "elif flags.is_paused:", "elif True:", PAUSES
    ),
    "a resume releases only one page": Plant("release", "len(rows) == keys.PAGE", "False", PAUSES),
    "a cancel leaves undos paused": Plant("stop", "_unpaused(job)", "job", TREES),
    "a task passes by its paused type's queue": Plant("own_limit", "type.is_held or ", "", HELD),
    "a paused type's queue is served": Plant(
        "Queue._round", "type.is_held and not id.key_digest", "False", HELD
    ),
    "a free slot lets a paused type's task go": Plant("_only_slots", "type.is_held or ", "", HELD),
    "a paused type is remembered as running": Plant(
        "cached", "< micros(stack.settings.type_cache_seconds)", "< micros(3600)", HELD
    ),
    "a rerun keeps the key of a success": Plant(
        "passed_on", "fate.is_forced and key.has_succeeded", "False", RERUNS
    ),
    "a rerun renews the key of a failure": Plant(
        "passed_on", "fate.is_forced and key.has_succeeded", "fate.is_forced", RERUNS
    ),
    "a rerun does not reach into a child": Plant(
        "rerun", "fate = fate.plus(", "fate = Fate(is_stale=True).plus(", RERUNS
    ),
    "the steps after a rerun keep their keys": Plant(
        "choose", "named | _after(edges, named)", "named", RERUNS
    ),
    "a later retry forgets that a rerun had reached a batch": Plant(
        "forebears",
        ".plus(Fate.of(lineage))",
        ".plus(Fate(is_stale=True))",
        {"workload": RerunChains},
    ),
}
