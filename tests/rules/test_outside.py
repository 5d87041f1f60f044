"""Polls, calls of `on_stop`, and answers from outside."""

import pytest
from msgspec.structs import replace

from taskmill.engine.runs import attempts, outside, tasks
from taskmill.engine.runs.attempts import Failed, Postponed, Succeeded
from taskmill.model.base import CALLED_OFF, Status
from taskmill.model.states import Claim, Parked
from tests.rules.rows import (
    AT,
    CANCELLED,
    NOW,
    RAISED,
    TERMS,
    TOKEN,
    ZOMBIE,
    S,
    after,
    begun,
    reported,
    task,
)

CLAIM = Claim(TOKEN, replace(TERMS, timeout_seconds=900), on_stop=True)


def running():
    return reported(attempts.claim(task(), CLAIM, AT, plain=False, secret="s", slot=None))


def polling():
    return reported(running(), handle="7", poll=30, waiting=100)


def called(row):
    return reported(attempts.claim_again(row, CLAIM, AT))


def stopping():
    return called(tasks.end(polling(), CANCELLED, AT))


def timed_out():
    return called(attempts.deferred(called(polling()), 30, TERMS, after(100)))


def concluded(row, outcome, at=AT):
    return attempts.conclude(row, row.attempt, outcome, TERMS, at, 0)


def test_a_poll_is_another_call_within_the_attempt():
    assert polling().state == Parked("poll", NOW + 30 * S)
    again = concluded(called(polling()), Postponed(10))
    assert (again.state, again.attempt, again.handle) == (Parked("poll", NOW + 10 * S), 1, "7")


@pytest.mark.parametrize("error", [CANCELLED, CALLED_OFF])
def test_a_stop_has_on_stop_called_before_the_task_ends(error):
    swept = tasks.sweep(polling(), error, AT, has_undo=False, has_news=False)
    assert swept == tasks.end(polling(), error, AT)
    assert swept.state == Parked("on_stop", NOW)
    ended = concluded(called(swept), Succeeded("null"))
    assert (ended.error, ended.result, outside.needs_stop(ended)) == (error, None, False)


def test_a_stop_waits_for_code_that_may_yet_report_a_handle():
    marked = tasks.sweep(running(), CANCELLED, AT, has_undo=True, has_news=False)
    assert marked == replace(running(), stop=CANCELLED)
    assert reported(marked, handle="7", poll=30).state == Parked("on_stop", NOW)


def test_a_poll_that_finds_the_work_done_needs_no_on_stop():
    ended = concluded(tasks.end(called(polling()), CANCELLED, AT), Succeeded("1"))
    assert (ended.error, ended.result) == (CANCELLED, "1")


@pytest.mark.parametrize(("seconds", "timeout"), [(0, 300), (299, 60)])
def test_a_call_of_on_stop_gets_the_time_that_is_left_but_at_least_a_tick(seconds, timeout):
    claimed = attempts.claim_again(tasks.end(polling(), CANCELLED, AT), CLAIM, after(seconds))
    assert claimed.claim.terms.timeout_seconds == timeout
    assert attempts.claim_again(polling(), CLAIM, AT).claim == CLAIM


@pytest.mark.parametrize(
    ("outcome", "seconds"),
    [(Failed(RAISED, True), 5), (Failed(ZOMBIE, False), 5), (Postponed(20), 20)],
)
def test_on_stop_is_called_again_for_five_minutes(outcome, seconds):
    assert concluded(stopping(), outcome).state == Parked("on_stop", NOW + seconds * S)
    assert "may still be running" in concluded(stopping(), outcome, after(300)).error.message


@pytest.mark.parametrize(("poll", "seconds"), [(None, 5), (20, 20)])
def test_an_on_stop_that_defers_is_called_again(poll, seconds):
    again = attempts.deferred(stopping(), poll, TERMS, AT)
    assert again.state == Parked("on_stop", NOW + seconds * S)


def test_a_permanent_error_of_on_stop_ends_the_task_and_is_named():
    error = concluded(stopping(), Failed(RAISED, False)).error
    assert error.code == "cancelled"
    assert error.message == f"{CANCELLED.message}{outside.NOT_STOPPED} {RAISED.message}"


def test_after_a_timeout_the_next_attempt_follows_only_if_the_work_was_stopped():
    assert concluded(timed_out(), Succeeded("null")).is_parked("backoff")
    assert concluded(timed_out(), Failed(RAISED, False)).error.type == "Timeout"
    cancelled = tasks.end(timed_out(), CANCELLED, AT)
    assert concluded(cancelled, Succeeded("null")).error == CANCELLED


def test_on_stop_follows_a_last_death_and_not_the_handlers_own_error():
    assert concluded(called(polling()), Failed(ZOMBIE, False)).is_parked("on_stop")
    assert concluded(called(polling()), Failed(RAISED, False)).error == RAISED
    assert tasks.end(polling(), RAISED, AT).error == RAISED


def test_a_poll_or_a_stop_that_is_taken_back_comes_again_in_a_tick():
    for row, cause in ((called(polling()), "poll"), (stopping(), "on_stop")):
        back = attempts.withdraw(row, AT)
        assert (back.state, back.attempt) == (Parked(cause, NOW + 60 * S), 1)


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        (Succeeded("1"), Status.SUCCESS),
        (Failed(RAISED, False), Status.FAILURE),
        (Failed(RAISED, True), Status.INIT),
    ],
)
def test_one_answer_may_come_between_two_attempts_and_spends_none(outcome, status):
    waiting = concluded(begun(), Failed(ZOMBIE, True))
    assert attempts.is_between_attempts(waiting)
    answered = attempts.answer(waiting, outcome, TERMS, AT, 0)
    assert (answered.status, answered.failures) == (status, 1)
    assert not attempts.is_between_attempts(answered)


def test_an_answer_within_an_attempt_ends_that():
    assert not attempts.is_between_attempts(begun())
    assert not attempts.is_between_attempts(concluded(begun(), Succeeded("1")))
    assert attempts.answer(begun(), Failed(RAISED, True), TERMS, AT, 0).is_parked("backoff")
