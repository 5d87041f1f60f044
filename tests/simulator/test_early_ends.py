"""Deadlines, `fail_fast` and workflows at each crash point."""

from itertools import count

import pytest

from functions.generator import workflows as saving
from taskmill.problems import NotFound
from taskmill.stack import SECOND
from taskmill.store import workflows
from tests.simulator import faults
from tests.simulator.early_workload import UNDO, play, work
from tests.simulator.world import START, World

CLEAN_UP = work(after=["waits"], when="failure")
INNER = {"steps": {"done": work(undo=UNDO), "waits": work("defer", 3), "tidy": CLEAN_UP}}
ITEMS = [{"act": "refuse"}, {"act": "defer"}, {"act": "refuse"}, {}, {}]
SCENARIOS = {
    "a graph": {
        "fail_fast": True,
        "steps": {
            "bad": work("refuse", 1),
            "waits": {"workflow": "inner"},
            "never": work(after=["waits"]),
            "tidy": CLEAN_UP,
        },
    },
    "a batch": {
        "steps": {
            "waits": work(items=ITEMS, batch_concurrency=2, tolerated_failures=1, fail_fast=True),
            "tidy": CLEAN_UP,
        }
    },
    "deadlines": {
        "deadline_seconds": 400,
        "steps": {
            "waits": {"workflow": "inner", "deadline_seconds": 10},
            "tidy": CLEAN_UP,
            "long": work("defer"),
        },
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_job_fails_early_whichever_call_is_the_last(name, when):
    for number in count(1):
        crash = faults.Faults(crash_at=(number, when))
        with World(faults=crash, start=START + number * SECOND // 1000) as world:
            judge = play(world, SCENARIOS[name], {"inner": INNER})
        if not world.lambdas.failed:
            break
        [job] = [it.job for it in judge.graphs.values() if not it.holder]
        assert job.status == "FAILURE"
        assert job.finished_at < job.created_at + 1200 * SECOND, world.story()
    assert number > 30


def test_the_failures_of_chunks_that_are_still_open_add_up():
    items = [{"act": "refuse"}, {"act": "later"}] * 2
    batch = work(items=items, chunk_size=2, tolerated_failures=1, fail_fast=True)
    with World() as world:
        [graph] = play(world, {"steps": {"each": batch}}, {}).graphs.values()
    assert graph.job.finished_at < graph.job.created_at + 10 * SECOND


def test_a_retrys_batch_keeps_its_successes_though_it_is_called_off():
    batch = work(items=[{}, {"act": "refuse"}], delay_seconds=1, tolerated_failures=1)
    # The retry fails at once, before its batch has waited out its delay.
    acts = iter([5, 0])
    document = {"fail_fast": True, "steps": {"each": batch, "bad": work("refuse", 5)}}
    with World() as world:
        sleep = world.sleep
        world.sleep = lambda seconds: sleep(next(acts) if seconds == 5 else seconds)
        _, retry = play(world, document, {}, retries=1).graphs.values()
    assert retry.rows["each"].code == "fail_fast"
    assert retry.job.counts["SUCCESS"] == 1


@pytest.mark.parametrize("when", ["before", "after"])
def test_no_version_is_lost_or_changed_whichever_call_is_the_last(when):
    def version(stack, number):
        try:
            return workflows.named(stack, None, f"w@{number}")[1].job
        except NotFound:
            return None

    def replied(row):
        saved[row.latest.number] = row.latest.job

    for number in count(1):
        with World(number, faults.Faults(crash_at=(number, when))) as world:
            world.register("work")
            saved = {}
            for writer in range(3):
                job = {"job": work(seconds=writer)}
                world.request(lambda stack, job=job: saving.save(stack, "w", dict(job)), replied)
            world.run(50)
            assert len(set(saved.values())) == 3
            stored = {it: world.look(version, it) for it in range(1, max(saved) + 1)}
            assert all(stored.values()) and saved.items() <= stored.items()
        if not world.lambdas.failed:
            break
    assert number > 10
