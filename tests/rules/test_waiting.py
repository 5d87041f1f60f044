"""What a job or a task waits for: its time, a burst, a lock or an event."""

import pytest
from msgspec.structs import replace

from taskmill.engine.debounce import rules as debounce
from taskmill.engine.events import rules as events
from taskmill.engine.groups import jobs
from taskmill.engine.locks import rules as locks
from taskmill.model.bursts import Debounce
from taskmill.model.events import Event
from taskmill.model.jobs import Doom, Planned
from taskmill.model.locks import Contender, LockId, Ticket
from taskmill.model.runs import Began
from taskmill.model.states import Ended, Open, Opening, Parked
from taskmill.settings import Options
from tests.rules.rows import AT, CANCELLED, FAR, NOW, SOON, S, job, task

LOCK, SCHEDULE = LockId("lock", None, "a"), LockId("schedule", None, "nightly")
HOLDER = Contender(lock=LOCK, at=5, job_id="a" * 20)
WEEK = 7 * 24 * 3600


def in_burst(max_seconds=None, **fields):
    given = {"created_at": NOW, "phase": Planned(), "debounce": Debounce("k", 60, max_seconds)}
    return job(**given | fields)


def test_of_two_jobs_of_one_moment_exactly_one_is_newer():
    first, second = job(id="a"), job(id="b")
    assert debounce.is_newer(second, first)
    assert not debounce.is_newer(first, second)
    assert not debounce.is_newer(first, first)
    assert debounce.is_newer(job(id="a", created_at=NOW), second)


@pytest.mark.parametrize(("max_seconds", "wait"), [(None, 60), (1000, 60), (110, 10)])
def test_a_job_waits_its_seconds_but_not_past_the_most_for_its_burst(max_seconds, wait):
    timed = debounce.timed(in_burst(max_seconds), NOW - 100 * S, AT)
    assert (timed.options.run_at, timed.phase) == (NOW + wait * S, Planned())


def test_a_job_that_was_parked_for_a_time_sleeps_until_the_one_that_it_gets():
    parked = jobs.go_on(in_burst(), AT)
    assert parked.phase == Parked("debounce")
    timed = debounce.timed(parked, NOW, AT)
    assert (timed.phase, timed.due) == (Parked("debounce", NOW + 60 * S), NOW + 60 * S)


@pytest.mark.parametrize("row", [job(), in_burst(run_at=NOW), in_burst(stop=CANCELLED)])
def test_only_a_live_job_with_debounce_gets_a_time_and_only_once(row):
    assert not debounce.needs_time(row)
    assert debounce.timed(row, NOW, AT) is None


@pytest.mark.parametrize(
    ("fields", "is_replaced"),
    [
        ({}, True),
        ({"phase": Parked("debounce", NOW + 1), "run_at": NOW + 1}, True),
        ({"phase": Parked("debounce", NOW), "run_at": NOW}, False),
        ({"phase": Parked("lock"), "run_at": NOW + 1}, False),
        ({"stop": replace(CANCELLED, code="expired")}, False),
    ],
)
def test_a_newer_job_replaces_one_whose_time_had_not_come(fields, is_replaced):
    old = debounce.replaced(in_burst(**fields), job(id="new", created_at=NOW), AT)
    assert (old is not None) == is_replaced
    if old:
        assert (old.replaced_by, old.stop.code) == ("new", "cancelled")
        assert old.stop.message == "Job new replaced it."


@pytest.mark.parametrize("cause", ["time", "debounce"])
def test_a_job_opens_when_its_time_has_come_unless_it_is_stopped(cause):
    parked = in_burst(phase=Parked(cause, NOW), run_at=NOW)
    assert jobs.time_has_come(parked, AT).phase == Opening()
    assert jobs.time_has_come(replace(parked, stop=CANCELLED), AT) is None
    assert jobs.time_has_come(job(phase=Parked("lock")), AT) is None


def test_a_delayed_job_that_is_to_call_off_its_steps_does_not_sleep():
    assert jobs.go_on(job(run_at=FAR, due=SOON), AT).due == FAR
    assert jobs.go_on(job(run_at=FAR, due=SOON, doom=Doom()), AT).due == SOON


def test_a_job_shows_what_it_will_wait_for_before_it_is_split():
    planned = job(phase=Planned(), run_at=FAR)
    assert jobs.obstacle(planned, AT) == Parked("time", FAR)
    assert jobs.obstacle(replace(planned, stop=CANCELLED), AT) is None
    assert jobs.obstacle(replace(planned, phase=Open()), AT) is None


def test_a_job_waits_for_its_schedule_and_then_for_its_lock():
    waiting = jobs.go_on(job(lock="a", tickets=(Ticket(SCHEDULE, 1),)), AT)
    assert waiting.phase == Parked("schedule")
    in_line = locks.give(waiting, replace(HOLDER, lock=SCHEDULE), AT)
    assert in_line.phase == Parked("lock")
    assert in_line.tickets == (Ticket(SCHEDULE, 1, "holds"), Ticket(LOCK, waiting.created_at))
    holding = locks.give(in_line, HOLDER, AT)
    assert holding.phase == Opening()
    assert holding.tickets == (in_line.tickets[0], Ticket(LOCK, waiting.created_at, "holds"))


def test_a_lock_opens_no_job_that_waits_for_something_else_and_goes_to_none_that_has_ended():
    assert locks.give(job(phase=Planned()), HOLDER, AT).phase == Planned()
    assert locks.give(job(phase=Ended(NOW)), HOLDER, AT) is None


def test_only_a_job_that_waits_for_a_lock_leaves_its_waking_to_that():
    assert locks.rest(job(tickets=(Ticket(LOCK, 1),), due=SOON)).due == FAR
    assert locks.rest(job(due=SOON)) is None


def test_an_event_is_gone_from_the_second_of_its_expiry():
    event = Event(key="k", data="1", sent_at=0, expires_at=NOW // S)
    assert events.is_kept(event, NOW - 1)
    assert not events.is_kept(event, NOW)
    assert not events.is_kept(replace(event, expires_at=None), 0)


@pytest.mark.parametrize(
    ("fields", "seconds", "since"),
    [
        ({}, WEEK, NOW),
        ({"options": Options(max_attempts=1)}, WEEK, NOW),
        ({"options": Options(timeout_seconds=30), "began": Began(NOW - 5 * S)}, 30, NOW - 5 * S),
    ],
)
def test_the_timeout_of_a_wait_counts_from_its_start(fields, seconds, since):
    waiting, until = events.wait(task(**fields), "k", AT), since + seconds * S
    assert (waiting.state, waiting.due) == (Parked("event", until, seconds, "k"), until)


def test_a_wait_ends_with_its_event_or_times_out():
    waiting = events.wait(task(), "k", AT)
    received = events.receive(waiting, "1", AT)
    assert (received.result, received.attempt) == ("1", 1)
    late = events.time_out(waiting, AT).error
    assert (late.code, late.type) == ("timed_out", "Timeout")
    assert events.time_out(task(), AT) is None
