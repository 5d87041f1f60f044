"""When a schedule fires. tests/services/test_cron.py has the lines themselves."""

import pytest
from msgspec.structs import replace

from taskmill.engine.schedules import rules as schedules
from taskmill.model.history import Act, Author
from taskmill.model.locks import Ticket
from taskmill.model.schedules import Occurrence, Schedule, Skips
from taskmill.stack import Moment
from tests.rules.rows import (
    AT,
    NOW,
    SOON,
    S,
    after,
    job,
)

HOUR = 3600 * S


def hourly(**fields):
    given = {"name": "s", "cron": "0 * * * *", "timezone": "UTC", "job": "{}", "paused": False}
    return Schedule(**given | {"overlap": "skip", "misfire": "once"} | fields)


def decide(seconds_late, *, is_busy=False, **fields):
    row = hourly(next_at=NOW, due=NOW, **fields)
    return schedules.decide(row, after(seconds_late), is_busy=is_busy)


def test_a_new_schedule_is_due_at_its_next_time_and_a_paused_one_never():
    made = hourly(next_at=NOW + HOUR, due=NOW + HOUR, history=(Act(NOW, "create", "me"),))
    assert schedules.saved(None, hourly(), AT, Author("me")) == made
    paused = schedules.saved(hourly(next_at=NOW), hourly(paused=True), AT)
    assert (paused.next_at, paused.due) == (None, None)
    assert schedules.decide(paused, AT, is_busy=False) is None
    assert schedules.saved(paused, hourly(), after(7200)).next_at == NOW + 3 * HOUR


def test_saving_again_keeps_the_history_and_loses_no_firing():
    history = {"updated_at": 7, "firing": 5, "last_run_at": 3, "last_job_id": "last"}
    old = hourly(next_at=NOW, **history)
    old = replace(old, asked=(Occurrence(1, "a"),), skipped={"overlap": Skips(2, 1)})
    assert schedules.saved(old, hourly(), AT) == replace(old, due=SOON)
    acts = (Act(NOW, "change", changes='{"job":"replaced"}'),)
    assert schedules.saved(old, hourly(job="[]"), AT) == replace(
        old, job="[]", due=SOON, history=acts
    )
    assert schedules.saved(old, hourly(cron="30 * * * *"), AT).next_at == NOW + HOUR // 2
    assert schedules.saved(old, hourly(timezone="Asia/Kolkata"), AT).next_at == NOW + HOUR // 2


def test_a_firing_is_decided_once_and_never_early():
    assert decide(-0.001) is None
    assert decide(0) == hourly(firing=NOW, next_at=NOW + HOUR, due=SOON)
    assert decide(0, firing=5) is None


def test_a_busy_schedule_skips_the_firing():
    skipped = decide(0, is_busy=True, skipped={"overlap": Skips(2, 1)})
    assert skipped == hourly(next_at=NOW + HOUR, due=NOW + HOUR, skipped={"overlap": Skips(3, NOW)})


def test_after_an_outage_it_fires_once_or_not_at_all():
    once, skipped = (decide(3 * 3600 + 30, misfire=misfire) for misfire in ("once", "skip"))
    assert (once.firing, once.next_at) == (NOW, NOW + 4 * HOUR)
    # The time that is only 30 seconds past was not missed.
    assert (skipped.firing, skipped.next_at) == (None, NOW + 3 * HOUR)
    assert once.skipped == {"misfire": Skips(3, NOW + 3 * HOUR)}
    assert skipped.skipped == {"misfire": Skips(3, NOW + 2 * HOUR)}
    assert decide(600).skipped == {}


@pytest.mark.parametrize(("tick", "grace"), [(60 * S, 120 * S), (S, 60 * S)])
def test_a_time_is_missed_after_two_ticks_or_a_minute_if_that_is_longer(tick, grace):
    row = hourly(cron="* * * * *", misfire="skip", next_at=NOW)
    in_time = schedules.decide(row, Moment(NOW + grace, tick), is_busy=False)
    assert (in_time.firing, in_time.next_at) == (NOW, NOW + 60 * S)
    assert schedules.decide(row, Moment(NOW + grace + 1, tick), is_busy=False).firing is None


def test_a_firing_ends_once_with_its_job_or_with_why_it_has_none():
    row = schedules.fired(decide(0, last_error="Earlier."), NOW, job(), AT)
    assert row == hourly(next_at=NOW + HOUR, due=NOW + HOUR, last_run_at=NOW, last_job_id=job().id)
    assert schedules.fired(row, NOW, job(), AT) is None
    assert schedules.fired(decide(0), NOW - HOUR, job(), AT) is None
    refused = schedules.fired(decide(0, last_job_id="last"), NOW, "No such type.", AT)
    assert (refused.last_job_id, refused.last_error) == ("last", "No such type.")
    assert refused.skipped == {"error": Skips(1, NOW)}


@pytest.mark.parametrize("cron", ["0 * * * *", "rate(1 hour)"])
def test_a_range_has_its_start_and_not_its_end(cron):
    row = hourly(cron=cron)
    assert schedules.between(row, NOW, NOW + 2 * HOUR, 9) == [NOW, NOW + HOUR]
    assert schedules.between(row, NOW + 1, NOW + 2 * HOUR + 1, 9) == [NOW + HOUR, NOW + 2 * HOUR]


def test_a_job_in_line_never_hides_the_job_that_it_waits_for():
    waiting = job(tickets=(Ticket(hourly().lock, NOW),))
    row = schedules.fired(decide(0, last_job_id="open"), NOW, waiting, AT)
    assert (row.last_job_id, row.firing) == ("open", None)
    assert schedules.ran(row, Occurrence(NOW, waiting.id), waiting).last_job_id == waiting.id


def test_a_run_that_has_no_job_is_counted_once():
    row = schedules.ran(hourly(), Occurrence(1, "a"), "No such type.")
    assert row.skipped == {"error": Skips(1, 1)}
    assert schedules.ran(row, Occurrence(1, "a"), "No such type.") is None


def test_a_change_notes_only_what_changed_and_clears_the_last_error():
    row = schedules.saved(hourly(last_error="No such type."), hourly(paused=True), AT)
    assert (row.history[-1].changes, row.last_error) == ('{"paused":true}', None)


def test_a_time_counts_as_missed_from_its_very_microsecond_and_for_one_reason():
    assert decide(3600 - 0.000001).skipped == {}
    assert decide(3600).skipped == {"misfire": Skips(1, NOW + HOUR)}
    assert decide(600, misfire="skip", is_busy=True).skipped == {"misfire": Skips(1, NOW)}
