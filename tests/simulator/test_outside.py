"""Polls, handles and `on_stop`."""

import pytest

from taskmill.model.base import Status
from taskmill.stack import SECOND
from tests.simulator import seeds
from tests.simulator.outside import PausedPolls, Workshop, at_every_call, job


def run(document, cancel_after=None, **how):
    with Workshop() as world:
        world.submit(document, cancel_after, **how)
        return world, world.finish(), next(iter(world.tasks.values()))


def test_polls_spend_no_attempt_and_come_on_time():
    _, ended, task = run(job(1000, max_attempts=1))
    assert (ended.status, task.attempt) == (Status.SUCCESS, 1)
    assert 1000 <= (ended.finished_at - ended.created_at) / SECOND < 1045


@pytest.mark.parametrize("seconds", [1, 30, 42.2], ids=["before the handle", "parked", "at a poll"])
@pytest.mark.parametrize("undo", [True, False])
def test_a_cancel_stops_the_work_and_then_undoes_it_with_the_handle(seconds, undo):
    world, ended, _ = run(job(), seconds, undo=undo)
    assert ended.status is Status.CANCELLED
    assert [it.stopped for it in world.pieces] == [True]
    assert [it["handle"] for it in world.undone] == [{"id": 0}] * undo


@pytest.mark.parametrize("poll", [None, 40])
def test_a_timeout_stops_the_work_before_the_next_attempt(poll):
    world, ended, task = run(job(5000, timeout_seconds=100, max_attempts=2, input={"poll": poll}))
    assert (ended.status, task.error_type) == (Status.FAILURE, "Timeout")
    assert [it.stopped for it in world.pieces] == [True, True]


def test_an_expiry_stops_the_work():
    with Workshop(max_job_days=0.01) as world:
        world.submit(job(5000))
        assert (world.finish().code, world.pieces[0].stopped) == ("expired", True)


def test_on_stop_is_tried_for_five_minutes_and_the_error_says_if_it_failed():
    _, _, task = run(job(5000, input={"refusals": 3}), 30)
    assert task.message == "The job was cancelled."
    _, ended, task = run(job(5000, input={"refusals": 1000}), 30)
    assert "may still be running" in task.message
    assert 330 <= (task.finished_at - ended.created_at) / SECOND < 340


def test_polls_go_on_in_a_pause():
    assert seeds.run(0, PausedPolls).violation is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("document", "cancel_after", "status"),
    [
        (job(60), None, Status.SUCCESS),
        (job(5000), 10, Status.CANCELLED),
        (job(5000, timeout_seconds=50, max_attempts=1), None, Status.FAILURE),
    ],
    ids=["polls", "cancel", "timeout"],
)
def test_whichever_call_is_the_last(document, cancel_after, status):
    def run(crash):
        with Workshop() as world:
            world.submit(document, cancel_after)
            crash(world)
            assert world.finish().status is status, world.story()
        return world

    assert sum(1 for _ in at_every_call(run)) > 40
