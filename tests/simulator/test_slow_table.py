"""A table that throttles or is slow at one chosen point, in scenes that are set up by hand."""

import json
from types import SimpleNamespace

import pytest

from functions.generator import jobs as submitting
from taskmill.model.base import Status
from taskmill.ports import Unavailable
from taskmill.stack import SECOND
from tests.simulator import clients, endings

WIDE = {"steps": {f"s{number}": {"type": "work"} for number in range(150)}}


def hinder_inserts_of_steps(world, monkeypatch, hinder):
    insert = world.table.insert

    def hindered(row):
        if row.key.pk.startswith("task#"):
            hinder()
        return insert(row)

    monkeypatch.setattr(world.table, "insert", hindered)


def throttle():
    raise Unavailable("throttled")


@pytest.mark.parametrize("is_throttled", [True, False], ids=["throttled", "slow"])
def test_a_job_is_accepted_in_time_however_its_steps_rows_fare(world, monkeypatch, is_throttled):
    accepted = []
    hinder_inserts_of_steps(
        world, monkeypatch, throttle if is_throttled else lambda: world.sleep(4)
    )
    clients.submit(world, dict(WIDE), accepted.append)
    world.run(15)
    assert accepted
    monkeypatch.undo()
    world.run()
    endings.check(world)
    assert [job.status for job in world.checks.jobs.values()] == [Status.SUCCESS]


def test_a_split_does_not_wait_out_a_throttle_for_each_of_its_rows(tickless, monkeypatch):
    world, tried_at = tickless, []
    hinder_inserts_of_steps(world, monkeypatch, lambda: (tried_at.append(world.now()), throttle()))
    monkeypatch.setattr("taskmill.engine.plans.submit.STEPS_PER_PART", 149)
    clients.submit(world, dict(WIDE))
    world.run(600)
    assert tried_at and tried_at[-1] - tried_at[0] < 20 * SECOND


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, None),
        ({"delay_seconds": 60}, "time"),
        ({"debounce": {"key": "k", "seconds": 9}}, "debounce"),
    ],
)
def test_the_reply_about_a_new_job_needs_no_read(world, monkeypatch, options, cause):
    """A caller who got an error for a job that was accepted might submit it again."""
    made = []
    document = clients.name(world, {"steps": {"all": {"type": "work", "items": [1]}}} | options)
    world.request(lambda stack: submitting.create(stack, document, None), made.extend)
    world.run(5)
    for read in ("get", "get_many", "range"):
        monkeypatch.setattr(world.table, read, lambda *_, **__: throttle())
    reply = submitting.answer(SimpleNamespace(stack=world.stack, base_url=""), *made)
    assert reply.status == 201
    assert f'"waiting_for":{json.dumps(cause)}' in reply.body


def test_a_firing_waits_its_turn_while_the_lock_passes_from_one_run_to_the_next(world, monkeypatch):
    job = {"type": "work", "input": {"seconds": 43}}
    clients.schedule(world, "timed", {"cron": "* * * * *", "job": job})
    world.run(5)
    clients.backfill(world, "timed", range(60, 62))
    read, is_first = world.table.range, iter([True])

    def slowly(pk, **options):
        """The first run has freed the lock, and the clock fires before it has read the line."""
        has_ended = any(it.status.final for it in world.checks.jobs.values())
        if pk.startswith("waiter#lock#") and has_ended and next(is_first, False):
            world.sleep(5)
        return read(pk, **options)

    monkeypatch.setattr(world.table, "range", slowly)
    world.run(105)
    jobs = world.checks.jobs
    times = [jobs[task.job_ref].scheduled_for for _, task in world.checks.claims]
    assert len(times) == 3 and times == sorted(times)


def test_a_childs_task_begins_although_each_read_of_a_flag_takes_half_its_trust(world, monkeypatch):
    """The handler knows the top job's flag from its last task, and that grows old meanwhile."""
    get = world.table.get

    def slowly(key):
        if world.loop.process and world.loop.process.function.name == "work":
            world.sleep(0.45)
        return get(key)

    monkeypatch.setattr(world.table, "get", slowly)
    task = {"type": "work", "max_attempts": 1, "input": {"seconds": 0}}
    clients.submit(
        world, {"steps": {"first": task, "child": {"after": ["first"], "steps": {"a": task}}}}
    )
    world.run()
    assert {job.status for job in world.checks.jobs.values()} == {Status.SUCCESS}
