"""Limits at sizes and over spans of time that only virtual time can afford."""

from itertools import pairwise

import pytest

from taskmill.engine.limits import arrive
from taskmill.engine.runs import dispatch
from taskmill.model.base import Status
from taskmill.model.limits import LimitId
from taskmill.stack import SECOND
from taskmill.store import limits
from tests.simulator import clients, endings
from tests.simulator.faults import Faults, Typical
from tests.simulator.tenants import litter
from tests.simulator.world import TICK


def claim_times(world):
    return [time for time, _ in world.checks.claims]


def order(world):
    """Of the claims, each as the name of its job."""
    return "".join(world.checks.jobs[task.job_ref].name for _, task in world.checks.claims)


def queue_up(world, limit, names, owner="fair_key"):
    """Each name gets a job of six tasks, which wait until the type is resumed."""
    clients.configure(world, "work", limit | {"paused": True})
    world.run(20)
    for name in names:
        job = {"name": name, owner: name, "type": "work", "items": [{"seconds": 5}] * 6}
        clients.submit(world, job)
    world.run(5)


def resume(world):
    clients.configure(world, "work", {"paused": False})
    world.run()
    endings.check(world)


def test_the_others_run_once_the_only_slots_holder_is_recovered(world):
    world.register("single", max_concurrency=1)
    items = [{"acts": ["hang"]}, {}, {}]
    job = {"type": "single", "items": items, "timeout_seconds": 10, "max_attempts": 1}
    clients.submit(world, job)
    world.run()
    endings.check(world)
    first, second, _ = claim_times(world)
    assert 10 * SECOND < second - first < 10 * SECOND + 2 * TICK


def test_a_late_report_frees_nothing(world):
    world.register("single", max_concurrency=1)
    late = {"type": "single", "input": {"seconds": 150}, "timeout_seconds": 5, "max_attempts": 1}
    clients.submit(world, late)
    world.at(2, lambda: clients.submit(world, {"type": "single", "items": [{"seconds": 100}] * 3}))
    world.run()
    endings.check(world)
    first, *others = claim_times(world)
    assert others[0] < first + 150 * SECOND < others[1]
    assert all(later - earlier > 100 * SECOND for earlier, later in pairwise(others))


def test_a_backlog_on_one_key_delays_no_other_and_costs_a_tick_nothing(world):
    backlog = {"type": "work", "concurrency_key": "busy", "batch_concurrency": 2000}
    clients.submit(world, backlog | {"items": [{"seconds": 190}] * 2000})
    world.run(125)
    before = world.calls.total()
    world.run(60)
    assert world.calls.total() - before < 30
    asked_at = world.loop.now
    clients.submit(world, {"type": "work", "input": {}, "concurrency_key": "other"})
    world.run(2)
    [(claimed_at, _)] = [claim for claim in world.checks.claims if claim[1].index is None]
    assert claimed_at - asked_at < SECOND


def test_priority_and_then_age_decide_who_goes_next(tickless):
    world = tickless
    world.register("single", max_concurrency=1)
    for position, priority in enumerate([5, 1, 5, 9, 5, 9]):
        job = {"name": str(position), "type": "single", "priority": priority}
        world.at(position, lambda job=job: clients.submit(world, job | {"input": {"seconds": 20}}))
    world.run()
    order = [world.checks.jobs[task.job_ref].name for _, task in world.checks.claims]
    assert order == ["0", "3", "5", "2", "4", "1"]


@pytest.mark.parametrize(
    ("rate", "tasks"),
    [(0.05, 6), (0.7, 20), (20, 200), pytest.param(150, 600, marks=pytest.mark.slow)],
)
def test_a_rate_spaces_dispatches_evenly_over_all_schedulers(new_world, rate, tasks):
    world = new_world(Faults(repeated=0.5), latency=Typical())
    world.register("paced", rate_per_second=rate)
    for _ in range(2):
        job = {"type": "paced", "items": [{}] * (tasks // 2), "batch_concurrency": 150}
        clients.submit(world, job)
    world.run()
    endings.check(world)
    times = [time / SECOND for time in claim_times(world)]
    for gap in (1, 5, tasks // 2):
        spans = [later - earlier for earlier, later in zip(times, times[gap:], strict=False)]
        assert min(spans) > gap / rate - 0.03
    # A wide batch's first item goes ahead, while the others are still being queued.
    assert times[-1] - times[1] < tasks / rate * 1.1


def test_a_claim_that_loses_its_write_costs_its_fair_key_no_turn_under_a_rate(
    tickless, monkeypatch
):
    world, claim, lost_after = tickless, dispatch.claim, []

    def loses_once(agenda, task, *more):
        if task.index is not None or lost_after:
            return claim(agenda, task, *more)
        lost_after.append(len(world.checks.claims))
        return False, task

    monkeypatch.setattr(dispatch, "claim", loses_once)
    world.register("paced", rate_per_second=2)
    clients.submit(world, {"type": "paced", "items": [{}] * 20})
    world.at(2, lambda: clients.submit(world, {"type": "paced", "input": {}}))
    world.run()
    indexes = [task.index for _, task in world.checks.claims]
    assert indexes.index(None) == lost_after[0]


def test_every_waiter_that_loses_its_write_has_its_turn_in_the_next_lap(tickless, monkeypatch):
    world, claim, lost = tickless, dispatch.claim, []

    def four_lose(agenda, task, *more):
        if len(lost) == 4:
            return claim(agenda, task, *more)
        lost.append(task)
        return False, task

    monkeypatch.setattr(dispatch, "claim", four_lose)
    queue_up(world, {"rate_per_second": 8}, "abc")
    resume(world)
    assert [task.index for _, task in world.checks.claims][:6] == [0, 0, 0, 1, 1, 1]


def test_a_waiter_has_its_slot_while_its_scheduler_sleeps_until_its_time(new_world):
    world = new_world(Faults(ticks=False), latency=Typical())
    queue_up(world, {"rate_per_second": 8, "max_concurrency": 4}, "a")
    clients.configure(world, "work", {"paused": False})
    while not world.checks.claims:
        world.run(0.01)
    assert len(world.checks.claims) == 1
    assert len(world.look(limits.slots, LimitId("work"), 0, 4)) == 4


@pytest.mark.parametrize("owner", ["namespace", "fair_key"])
@pytest.mark.parametrize(
    "limit",
    [
        {"max_concurrency": 1},
        {"max_concurrency": 4},
        {"rate_per_second": 0.5},
        {"rate_per_second": 8},
        {"rate_per_second": 5, "max_concurrency": 1},
    ],
    ids=str,
)
def test_stray_entries_cost_nobody_a_turn(world, limit, owner):
    queue_up(world, limit, "ab", owner)
    litter(world, "work", 40, position=7)
    world.run(5)
    resume(world)
    assert sorted(order(world)[:4]) == list("aabb")
    assert sorted(order(world)[4:8]) == list("aabb")


def test_stray_entries_use_up_none_of_a_rate(tickless):
    world = tickless
    queue_up(world, {"rate_per_second": 0.1}, "a")
    litter(world, "work", 40, position=2)
    world.run(5)
    resume(world)
    assert all(later - earlier < 11 * SECOND for earlier, later in pairwise(claim_times(world)))


def test_tasks_that_are_cancelled_as_they_join_a_queue_use_up_none_of_its_rate(
    tickless, monkeypatch
):
    world, look_for_room = tickless, arrive._look_for_room

    def slowly(agenda, *more):
        served = look_for_room(agenda, *more)
        agenda.stack.clock.sleep(3)
        return served

    monkeypatch.setattr(arrive, "_look_for_room", slowly)
    world.register("paced", rate_per_second=0.1)
    clients.submit(world, {"type": "paced", "items": [{}] * 10})
    world.at(2, lambda: clients.cancel(world, next(iter(world.checks.jobs.values())).id))
    world.at(6, lambda: clients.submit(world, {"type": "paced", "input": {}, "priority": 1}))
    world.run()
    first, second = claim_times(world)
    assert second - first < 11 * SECOND


@pytest.mark.parametrize("change", [{"max_concurrency": 10}, {"max_concurrency": None}])
def test_raising_or_clearing_a_limit_lets_waiting_tasks_go(tickless, change):
    world = tickless
    job = {"type": "work", "items": [{"seconds": 100}] * 10}
    clients.configure(world, "work", {"max_concurrency": 1}, lambda: clients.submit(world, job))
    world.run(20)
    assert len(world.checks.claims) == 1
    clients.configure(world, "work", change)
    world.run(2)
    assert len(world.checks.claims) == 10


def test_lowering_a_limit_holds_waiting_tasks_until_enough_have_ended(tickless):
    world = tickless
    world.register("wide", max_concurrency=4)
    items = [{"seconds": seconds} for seconds in (30, 40, 50, 60, 5, 5, 5)]
    clients.submit(world, {"type": "wide", "items": items})
    world.at(5, lambda: clients.configure(world, "wide", {"max_concurrency": 1}))
    world.run(59)
    assert len(world.checks.claims) == 4
    world.run()
    assert [job.status for job in world.checks.jobs.values()] == [Status.SUCCESS]
