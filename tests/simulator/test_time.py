"""Delays and schedules, with the real tick of a minute."""

import pytest

from taskmill import bounds
from taskmill.api import saved_views
from taskmill.engine.schedules import rules
from taskmill.stack import SECOND
from taskmill.store import records, schedules
from taskmill.values import times
from tests.simulator import clients, endings
from tests.simulator.checks import Violation
from tests.simulator.faults import Faults
from tests.simulator.world import TICK

JOB = {"type": "work", "input": {}}


@pytest.mark.parametrize("delay", [0.3, 1.7, 59, 119.5, 121, 900.5, 86_400 * 3])
def test_a_delayed_job_starts_within_a_second_of_its_time_and_never_before(world, delay):
    clients.submit(world, JOB | {"delay_seconds": delay})
    world.run(delay + 600)
    [job], [started_at] = world.checks.jobs.values(), world.checks.starts.values()
    assert 0 <= (started_at - job.created_at) / SECOND - delay < 1


def test_delayed_tasks_cost_a_tick_nothing(new_world):
    def calls_of_a_tick(jobs):
        world = new_world()
        for _ in range(jobs):
            clients.submit(world, {"type": "work", "items": [{}] * 20, "delay_seconds": 86_400})
        world.run(600)
        before = world.calls.total() - world.calls["index"]
        world.set_entry("work", {"function": "work", "protocol": "sdk"})
        world.run(120)
        return world.calls.total() - world.calls["index"] - before

    assert calls_of_a_tick(100) == calls_of_a_tick(1) > 0


@pytest.mark.parametrize("cron", ["* * * * *", "*/2 * * * *"])
def test_a_schedule_costs_no_more_in_its_second_hour(new_world, cron):
    """Under a quota, the timers for one time come one after another, as in a batch from SQS."""
    world = new_world(Faults(quota=1))
    clients.schedule(world, "timed", {"cron": cron, "job": dict(JOB)})
    invocations = []
    for _ in range(2):
        before = world.lambdas.started
        world.run(3600)
        invocations.append(world.lambdas.started - before)
    assert invocations[1] <= 1.05 * invocations[0]


def firings(new_world, cron, start, hours, faults=None):
    world = new_world(faults, start=times.parse(start) - 5 * SECOND)
    document = {"cron": cron, "timezone": "America/New_York", "overlap": "allow", "job": dict(JOB)}
    clients.schedule(world, "timed", document)
    world.run(hours * 3600)
    clients.schedule(world, "timed", document | {"paused": True})
    world.run()
    endings.check(world)
    made = sorted(job.created_at for job in world.checks.jobs.values())
    return [times.show(at, "seconds") for at in made]


def test_a_daily_job_keeps_its_local_time_when_the_clocks_go_forward(new_world):
    assert firings(new_world, "4 16 * * *", "2027-03-13T00:00:00Z", 48) == [
        "2027-03-13T21:04:00Z",
        "2027-03-14T20:04:00Z",
    ]


def test_a_time_that_the_clocks_skip_fires_right_after_the_gap(new_world):
    assert firings(new_world, "30 2 * * *", "2027-03-14T00:00:00Z", 24) == ["2027-03-14T07:00:00Z"]


def test_a_time_that_the_clocks_repeat_fires_once(new_world):
    assert firings(new_world, "30 1 * * *", "2027-11-07T05:00:00Z", 2) == ["2027-11-07T05:30:00Z"]


def test_each_minute_of_a_repeated_hour_fires_once_with_every_tick_doubled(new_world):
    made = firings(new_world, "* * * * *", "2027-11-07T05:00:00Z", 2, Faults(repeated=1))
    assert len(made) == len({time[:16] for time in made}) == 120


@pytest.mark.parametrize(("misfire", "jobs"), [("once", 1), ("skip", 0)])
def test_firings_missed_in_an_outage_make_one_job_or_none(new_world, misfire, jobs):
    world = new_world(Faults(ticks=False))
    clients.schedule(world, "timed", {"cron": "0 * * * *", "misfire": misfire, "job": dict(JOB)})
    world.run(5.5 * 3600)
    world.faults = Faults()
    world.run(600)
    assert len(world.checks.jobs) == jobs


@pytest.mark.parametrize(("overlap", "jobs"), [("skip", 2), ("allow", 6)])
def test_overlap_decides_whether_a_firing_waits_out_the_last_job(world, overlap, jobs):
    job = {"type": "work", "input": {"seconds": 150}}
    clients.schedule(world, "timed", {"cron": "* * * * *", "overlap": overlap, "job": job})
    world.run(6 * 60)
    assert len(world.checks.jobs) == jobs
    shown = world.look(saved_views.of_schedule, world.look(schedules.get, None, "timed"))
    assert shown.skipped == 6 - jobs
    assert [it.reason for it in shown.skips] == ["overlap"] * (overlap == "skip")


def test_a_backfill_waits_out_the_clocks_job_and_is_never_overdue(world):
    job = {"type": "work", "input": {"seconds": 150}}
    clients.schedule(world, "timed", {"cron": "* * * * *", "job": job})
    world.run(70)
    clients.pause_schedule(world, "timed")
    clients.backfill(world, "timed", range(60, 63))
    for _ in range(20):
        world.run(60)
        assert min(world.table.due.values(), default=world.now()) >= world.now() - TICK
    endings.check(world)
    assert len(world.checks.starts) == 4


def test_a_backfill_whose_request_ends_after_its_first_write_runs_whole(world):
    job = {"type": "work", "input": {"seconds": 1}}
    clients.schedule(world, "timed", {"cron": "* * * * *", "paused": True, "job": job})
    world.run(5)
    times = [minute * 60 * SECOND for minute in (60, 61, 62)]
    world.checks.schedules.ranges["timed"].append(set(times))

    def accept(stack):
        row = schedules.get(stack, None, "timed")
        records.write(stack, rules.asked(row, list(map(row.run_at, times)), stack.moment()))

    world.request(accept, lambda _: None)
    world.run(300)
    assert len(world.checks.starts) == 3
    endings.check(world)


def test_only_so_many_runs_can_wait(world, monkeypatch):
    monkeypatch.setattr(bounds, "BACKFILL_TIMES", 3)
    job = {"type": "work", "input": {"seconds": 100}}
    clients.schedule(world, "timed", {"cron": "* * * * *", "paused": True, "job": job})
    world.run(5)
    clients.backfill(world, "timed", range(60, 63))
    world.run(5)
    clients.backfill(world, "timed", range(63, 65))
    with pytest.raises(Violation, match="2 runs already wait"):
        world.run(5)
    assert len(world.checks.jobs) == 3
