"""Die at each port call in turn, once just before it and once just after."""

from itertools import count

import pytest

from taskmill.model.base import Status
from tests.simulator import clients, endings
from tests.simulator.faults import Faults
from tests.simulator.world import TICK, World


def graph(**after):
    return {
        "steps": {name: {"type": "work", "input": {}, "after": it} for name, it in after.items()}
    }


BATCH = {"items": [{}, {"acts": ["raise"]}, {"pad": 5000}, {}], "batch_concurrency": 2}
JOBS = {
    "one task": {"type": "work", "input": {}},
    "chain": graph(a=[], b=["a"], c=["b"]),
    "diamond": graph(a=[], b=["a"], c=["a"], d=["b", "c"]),
    "batch": {"type": "work", **BATCH},
    "batch under two limits": {"type": "limited", "concurrency_key": "k", "items": [{}, {}]},
    "fan-out with a webhook": {
        "webhook": {"url": "https://hooks.test/"},
        "steps": {
            "find": {"type": "work", "input": {"makes": [{}, {}]}},
            "each": {"type": "work", "items_from": {"step": "find", "path": "/items"}},
        },
    },
}


def run(name, crash_at):
    with World(faults=Faults(crash_at=crash_at)) as world:
        world.register("work")
        world.register("limited", max_concurrency=1)
        world.register("taskmill.webhook")
        clients.submit(world, dict(JOBS[name]))
        world.run()
        endings.check(world)
    return world


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("name", JOBS)
def test_the_job_succeeds_whichever_call_is_the_last(name, when):
    attempts = sum(task.attempt for task in run(name, None).checks.tasks.values())
    for number in count(1):
        world = run(name, (number, when))
        if world.call_number < number:
            break
        [job] = world.checks.jobs.values()
        assert "Runtime.ExitError" in world.story()
        assert job.status is Status.SUCCESS, world.story()
        assert sum(task.attempt for task in world.checks.tasks.values()) <= attempts + 1
        # The latest deadline is that of a claim which never begins: two ticks. Repair has two more.
        assert job.finished_at - job.created_at < 4 * TICK, world.story()
    assert number > 20
