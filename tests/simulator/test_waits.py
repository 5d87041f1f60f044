"""Events, locks and debouncing: at every crash point, and while idle."""

from dataclasses import replace
from itertools import count

import pytest

from taskmill.model.base import Status
from taskmill.stack import SECOND
from tests.simulator import clients, endings
from tests.simulator.scripts import TIMEOUT_SECONDS
from tests.simulator.test_crash_points import REPAIR, UNSENT_DEADLINE
from tests.simulator.wait_workload import event, send
from tests.simulator.world import START, World

WORK = {"type": "work", "input": {"seconds": 2}}
SUCCESS, CANCELLED = Status.SUCCESS, Status.CANCELLED


# A scenario sets its scene, yields its jobs' statuses, oldest job first, and then acts.


def event_after_the_wait(world):
    clients.submit(world, event("k", items=[{}, {}]))
    world.run(5)
    yield [SUCCESS]
    send(world, None, "k", 1, lambda delete: delete())


def event_before_the_wait(world):
    send(world, None, "k", "x" * 5000)
    world.run(5)
    yield [SUCCESS]
    clients.submit(world, event("k"))


def event_and_wait_at_once(world):
    yield [SUCCESS]
    clients.submit(world, event("k"))
    world.at(0.1, lambda: send(world, None, "k", 1))


def no_event(world):
    yield [Status.FAILURE]
    clients.submit(world, event("k", timeout_seconds=10))


def one_lock(world):
    yield [SUCCESS] * 2
    clients.submit(world, WORK | {"lock": "a"})
    clients.submit(world, WORK | {"lock": "a"})


def cancel_a_holder(world):
    ids = []
    for seconds in (100, 0, 0):
        clients.submit(
            world, {"type": "work", "input": {"seconds": seconds}, "lock": "a"}, ids.append
        )
        world.run(1)
    yield [CANCELLED, CANCELLED, SUCCESS]
    clients.cancel(world, ids[1], then=lambda: clients.cancel(world, ids[0], undo=False))


def a_burst(world):
    job = WORK | {"debounce": {"key": "a", "seconds": 300}}
    yield [CANCELLED, CANCELLED, SUCCESS]
    for seconds in (0, 30, 60):
        world.at(seconds, lambda: clients.submit(world, dict(job)))


SCENARIOS = (
    *(event_after_the_wait, event_before_the_wait, event_and_wait_at_once, no_event),
    *(one_lock, cancel_a_holder, a_burst),
)


def run(scenario, crash_at=None, start=START):
    with World(start=start) as world:
        world.register("work")
        statuses = next(acts := scenario(world))
        if crash_at:
            world.faults = replace(
                world.faults, crash_at=(world.call_number + crash_at[0], crash_at[1])
            )
        next(acts, None)
        world.run()
        endings.check(world)
    jobs = list(world.checks.jobs.values())
    assert [it.status for it in jobs] == statuses, world.story()
    return world, max(it.finished_at for it in jobs)


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_jobs_end_rightly_and_in_time_whichever_call_is_the_last(scenario, when):
    _, ends_at = run(scenario)
    for number in count(1):
        world, ended_at = run(scenario, (number, when), START + number * SECOND // 1000)
        if world.call_number < world.faults.crash_at[0]:
            break
        assert world.lambdas.failed
        # A handler that dies just as it begins is found only by its timeout.
        is_repeated = any(task.attempt > 1 for _, task in world.checks.claims)
        deadline = TIMEOUT_SECONDS * SECOND if is_repeated else UNSENT_DEADLINE
        assert ended_at - ends_at <= deadline + REPAIR, world.story()
    assert number > 15


def calls_in_idle_ticks(documents):
    with World() as world:
        world.register("work")
        clients.submit(world, event("never") | {"lock": "a"})
        world.run(5)
        for document in documents:
            clients.submit(world, dict(document))
        world.run(600)
        assert not any(it.status.final for it in world.checks.jobs.values())
        before = world.calls.copy()
        for role in ("scheduler", "monitor"):
            world.send_tick(role, 0)
        world.run(5)
        # The simulator counts a read of the index only if that shard has a row, due or not.
        return {name: n for name, n in (world.calls - before).items() if name != "index"}


def test_what_waits_costs_a_tick_nothing():
    debounced = [WORK | {"debounce": {"key": str(n), "seconds": 9000}} for n in range(5)]
    waiting = [event("k", items=[{}] * 10), *[WORK | {"lock": "a"}] * 10, *debounced]
    assert calls_in_idle_ticks(waiting) == calls_in_idle_ticks([]) != {}
