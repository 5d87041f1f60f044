"""Batches that read and write S3: files that change, writes that fail, and a death at each call."""

from dataclasses import replace
from itertools import count
from unittest.mock import patch

import pytest

from taskmill.engine.s3 import writing
from taskmill.model.base import Status
from tests.simulator import clients, endings
from tests.simulator.checks import Violation
from tests.simulator.plants import Plant
from tests.simulator.s3 import S3World

ITEMS = [{"tenant": f"tenant number {at}"} for at in range(5)]


def step_of(world, job):
    return world.checks.steps[job.ref]["main"]


def changing(when):
    """The file is replaced, by one of the same length, just before this read of it."""
    with S3World() as world:
        reads, other = count(1), [{"tenant": it["tenant"].upper()} for it in ITEMS]
        world.users.on_read = lambda: next(reads) == when and world.users.store("a.jsonl", other)
        world.users.submit("a.jsonl", ITEMS)
        # The judge is to expect what it does of any batch whose items cannot be had.
        world.checks.documents["job 0"] = {"type": "work", "items_from": {"of": "input"}}
        world.run()
        endings.check(world)
        [job] = world.checks.jobs.values()
        assert "changed while it was read" in step_of(world, job)._record.error.message


@pytest.mark.parametrize("when", [1, 2, 5])
def test_a_file_that_changes_fails_its_step(when):
    changing(when)


def test_a_batch_that_failed_fast_ends_though_its_writing_keeps_breaking():
    with (
        S3World() as world,
        patch.object(writing, "_write", side_effect=RuntimeError("broken")),
        patch.object(world.stack.observer, "error"),
    ):
        world.users.submit("a.jsonl", [{"acts": ["permanent"]}, *ITEMS], fail_fast=True)
        world.run(3600)
        [job] = world.checks.jobs.values()
        assert job.status is Status.FAILURE
        assert "were not written" in step_of(world, job)._record.error.message


def test_a_retry_after_a_denied_write_only_writes():
    with S3World() as world:
        world.users.is_writable = False
        world.users.submit("a.jsonl", ITEMS)
        world.run(30)
        [job] = world.checks.jobs.values()
        assert (job.status, job.code) == (Status.FAILURE, "write_failed")
        world.users.is_writable = True
        world.users.objects.clear()
        clients.retry(world, job.id)
        world.run()
        [manifest] = (it for it in world.users.objects if it.endswith("manifest.json"))
        assert len(world.users.written(f"s3://users/{manifest}")) == len(world.checks.claims) == 5


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("name", ["a.jsonl.gz", "in/"])
def test_it_ends_rightly_whichever_call_is_the_last(name, when):
    for number in count(1):
        with S3World() as world:
            world.faults = replace(world.faults, crash_at=(world.call_number + number, when))
            world.users.submit(name, ITEMS, chunk_size=5)
            world.run()
            endings.check(world)
        assert [job.status for job in world.checks.jobs.values()] == [Status.SUCCESS]
        if world.call_number < world.faults.crash_at[0]:
            break
    assert number > 40


def test_a_read_with_no_condition_is_caught():
    with Plant("Bucket.read", "IfMatch=object.etag,", "").planted(), pytest.raises(Violation):
        changing(2)
