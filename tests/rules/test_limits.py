"""Slots, rates, and a type whose limits change."""

from itertools import pairwise

import pytest
from msgspec.structs import replace

from taskmill.engine.limits import rates, waiters
from taskmill.engine.limits import slot_rules as slots
from taskmill.engine.types import rules as types
from taskmill.model.limits import Limit, Slot, Turn
from taskmill.model.types import Type
from taskmill.settings import Options
from tests.rules.rows import (
    AT,
    FAR,
    KEY_SLOT,
    NOW,
    SLOT,
    SOON,
    S,
    task,
)

VACANT = Slot(limit=SLOT.limit, number=0, due=NOW)
IDLE = Limit(limit=SLOT.limit)
A, B, C = (waiters.new(task(ordinal=ordinal), SLOT.limit) for ordinal in range(3))


def test_a_slot_is_always_in_the_index_and_only_its_holder_vacates_it():
    slot = slots.take(VACANT, task(), "token", AT)
    assert (slot.task_id, slot.task_version, slot.due) == (str(task().id), 7, SOON)
    assert slots.vacate(slot, "stale", AT) is None
    assert slots.vacate(slot, "token", AT) == VACANT
    assert slots.vacate(VACANT, "", AT) is None


@pytest.mark.parametrize(("before", "after"), [(NOW + 1, NOW + 1), (FAR, SOON)])
def test_a_slot_that_is_passed_on_is_audited_again_with_no_needless_index_write(before, after):
    held = replace(VACANT, task_id="other", due=before)
    assert slots.take(held, task(), "token", AT).due == after


def test_a_claim_has_landed_if_the_task_names_the_slot_even_as_spent():
    slot = slots.take(VACANT, task(), SLOT.token, AT)
    assert slots.has_landed(slot, task(slots=(KEY_SLOT, SLOT)))
    assert slots.has_landed(slot, task(spent=(SLOT,)))
    assert not slots.has_landed(slot, task(slots=(KEY_SLOT,)))


def test_a_confirmed_slot_is_looked_at_when_its_task_expires_and_at_most_daily():
    day = 86_400
    assert slots.confirmed(VACANT, task(expires_at=NOW // S + 9 * day), AT).due == NOW + 9 * day * S
    assert slots.confirmed(VACANT, task(), AT).due == NOW + day * S


def test_a_slot_that_the_first_release_took_out_of_the_index_goes_back():
    assert slots.indexed(replace(VACANT, due=None), AT) == VACANT
    assert slots.indexed(VACANT, AT) is None


@pytest.mark.parametrize("per_second", [0.3, 3, 7, 50, 1000])
def test_schedulers_that_follow_the_reminder_use_the_whole_rate_and_never_more(per_second):
    limit, now, given = IDLE, NOW, []
    for _ in range(12):
        times = rates.dispatch_times(limit, per_second, 1000, now)
        assert all(now < it <= now + S // 2 for it in times)
        limit = rates.reserved(limit, [A], [(A, it) for it in times], AT)
        given += times
        now = max(now, rates.next_time(limit, per_second, now))
    gaps = [later - earlier for earlier, later in pairwise(given)]
    assert len(gaps) >= 11
    assert all(S / per_second <= gap < S / per_second + 1 for gap in gaps)


def test_a_scheduler_takes_no_more_times_than_it_wants_or_can_use():
    assert len(rates.dispatch_times(IDLE, 1000, 4, NOW)) == 4
    assert len(rates.dispatch_times(IDLE, 1000, 500, NOW)) == 30


def test_a_scheduler_that_got_no_time_does_not_come_straight_back():
    assert NOW < rates.next_time(IDLE, 50, NOW) < NOW + S
    slow = replace(IDLE, last_at=NOW - 5 * S)
    assert NOW + 4 * S < rates.next_time(slow, 0.1, NOW) < NOW + 5 * S


def test_a_waiter_is_left_to_the_scheduler_that_took_its_time_until_that_lapses():
    limit = rates.reserved(IDLE, [A, B, C], [(A, NOW)], AT)
    limit = rates.reserved(limit, [A, B, C], [(B, NOW + 5)], AT)
    assert (limit.last_at, limit.due) == (NOW + 5, SOON)
    assert [rates.has_time(limit, NOW + S - 1, it) for it in (A, B, C)] == [True, True, False]
    assert [rates.has_time(limit, NOW + S, it) for it in (A, B, C)] == [False, True, False]


def test_the_row_forgets_the_waiters_that_have_left_but_not_the_rate():
    limit = rates.reserved(IDLE, [A, B], [(A, NOW), (B, NOW + 5)], AT)
    # A may only lie beyond what this scheduler has read, and its time may still be in use.
    assert rates.reserved(limit, [B], [], AT).times == limit.times
    later = rates.reserved(limit, [B], [], AT._replace(now=NOW + rates.LEAD))
    assert (len(later.times), later.last_at) == (1, NOW + 5)
    assert rates.reserved(limit, [B], [], AT._replace(now=NOW + S)).times == later.times
    assert rates.rested(limit) == replace(IDLE, last_at=NOW + 5)


@pytest.mark.parametrize(
    ("due_before", "when", "due"),
    [
        (None, FAR, FAR),
        (None, NOW + 1, SOON),
        (FAR, NOW + 1, SOON),
        (NOW + 9, NOW + 1, NOW + 9),
        (NOW, NOW + 1, SOON),
    ],
)
def test_a_tick_stands_behind_each_reminder_and_a_busy_limit_is_not_overdue(due_before, when, due):
    limit = rates.come_back(replace(IDLE, due=due_before), when, AT)
    assert (limit.wake_at, limit.due) == (when, due)
    assert rates.reminded(limit) == replace(IDLE, due=due)


def test_an_arriving_task_counts_only_on_a_reminder_that_is_near():
    near = [rates.wakes_shortly(replace(IDLE, wake_at=it), NOW) for it in (0, NOW + S, NOW + 3 * S)]
    assert near == [False, True, False]


STORED = Type(name="work", function="work", sdk_protocol=1, updated_at=7, recheck_from="halfway")


@pytest.mark.parametrize(
    "change",
    [
        {"function": ""},
        {"live": Options(paused=True)},
        {"live": Options(max_concurrency=5)},
        {"live": Options(key_concurrency=5)},
        {"defaults": Options(rate_per_second=5)},
    ],
)
def test_a_changed_limit_has_all_the_types_queues_served_again(change):
    new = replace(STORED, **change)
    assert types.with_recheck(STORED, new, NOW) == replace(new, due=NOW, recheck_from="")


def test_no_other_change_does():
    new = replace(STORED, live=Options(max_attempts=9))
    assert types.with_recheck(STORED, new, NOW) == new
    assert types.with_recheck(Type(name="work"), STORED, NOW) == STORED


def test_a_type_stays_due_while_some_keys_queues_are_left():
    more = types.rechecked(STORED, "key", AT)
    assert (more.recheck_from, more.due) == ("key", SOON)
    done = types.rechecked(more, None, AT)
    assert (done.recheck_from, done.due) == ("", None)


def test_a_time_that_was_not_used_is_taken_back_with_the_turn_that_it_cost():
    before, after = (Turn("a", 0),), (Turn("b", 0),)
    limit = rates.reserved(replace(IDLE, turns=after), [A, B], [(A, NOW), (B, NOW + 1)], AT)
    back = rates.unused(limit, [A], before)
    assert [rates.has_time(back, NOW, waiter) for waiter in (A, B)] == [False, True]
    assert back.turns == before
