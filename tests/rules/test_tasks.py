"""A task outside its attempts, and what every record shares."""

from functools import partial

import pytest
from msgspec.structs import replace

from taskmill.engine import rules
from taskmill.engine.groups import lanes, passing
from taskmill.engine.limits import waiters
from taskmill.engine.runs import tasks
from taskmill.engine.work import tries
from taskmill.model.base import Counts, Error, Status, bad_reference
from taskmill.model.flow import Flow
from taskmill.model.limits import LimitId
from taskmill.model.places import Item
from taskmill.model.runs import Began, Lineage
from taskmill.model.states import (
    Awaited,
    Blocked,
    Ended,
    Parked,
    Preparing,
    Queued,
    Ready,
)
from taskmill.model.types import Type
from taskmill.settings import Options
from tests.rules.rows import (
    AT,
    CANCELLED,
    EXPIRED,
    FAR,
    KEY_SLOT,
    NO_UNDO,
    NOW,
    RAISED,
    SLOT,
    SOON,
    TICK,
    S,
    after,
    begun,
    claimed,
    reported,
    task,
)

UPSTREAM, NOT_NEEDED = Error("upstream_failed", ""), Error("not_needed", "")
TYPE = LimitId("work")
sweep = partial(tasks.sweep, has_news=False)


def kept(**fields):
    return task(state=Blocked(Ended(5)), lineage=Lineage(is_kept=True), **fields)


def test_a_due_time_is_only_written_if_it_must_move():
    assert [rules.by(task(due=due), 5) for due in (None, 3, 9)] == [5, 3, 5]
    assert rules.postpone(task(due=3), 5).due == 5
    assert [rules.postpone(task(due=due), 5) for due in (None, 5, 9)] == [None] * 3
    assert rules.unindex(task(due=3)) == task()
    assert rules.unindex(task()) is None


def test_the_first_stop_stands_but_a_cancel_may_call_off_the_undos():
    assert rules.stricter(None, EXPIRED) == EXPIRED
    assert rules.stricter(EXPIRED, CANCELLED) is None
    assert rules.stricter(EXPIRED, NO_UNDO) == replace(EXPIRED, kind="stop_undos")
    assert rules.stricter(NO_UNDO, NO_UNDO) is None


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (None, "SUCCESS"),
        (RAISED, "FAILURE"),
        (EXPIRED, "FAILURE"),
        (CANCELLED, "CANCELLED"),
        (UPSTREAM, "SKIPPED"),
        (NOT_NEEDED, "SKIPPED"),
    ],
)
def test_a_task_ends_once_and_stays_in_the_index_to_be_settled(error, status):
    row = tasks.end(task(state=Preparing("{}")), error, AT)
    assert row == task(state=Ended(NOW, error, watcher="scheduler"), due=SOON)
    assert row.status == status
    assert tasks.end(row, CANCELLED, AT) is None


def test_a_final_task_holds_nothing_and_waits_for_nothing():
    deferred = reported(begun(slot=SLOT), waiting=7)
    row = tasks.end(replace(deferred, spent=(KEY_SLOT,)), None, AT)
    assert (row.slots, row.spent) == ((), (KEY_SLOT, SLOT))
    assert (row.claim, row.deadline) == (None, None)


def test_a_kept_task_ends_as_it_did_even_if_the_retry_is_cancelled():
    row = tasks.end(kept(), CANCELLED, AT)
    assert (row.status, row.error, row.finished_at) == (Status.SUCCESS, None, 5)


def test_a_sweep_leaves_to_be_settled_only_a_task_whose_turn_had_come():
    assert sweep(task(), CANCELLED, AT, has_undo=False).due is None
    assert sweep(task(state=Ready()), CANCELLED, AT, has_undo=False).due == SOON
    assert sweep(kept(began=Began(5)), CANCELLED, AT, has_undo=True).due is None
    assert sweep(tasks.end(begun(), None, AT), CANCELLED, AT, has_undo=True) is None


@pytest.mark.parametrize(
    ("row", "stop", "has_undo", "is_awaited"),
    [
        (begun(), CANCELLED, True, True),
        (begun(), CANCELLED, False, False),
        (begun(), NO_UNDO, True, False),
        (claimed(), CANCELLED, True, False),
        (reported(begun(), waiting=7), CANCELLED, True, False),
    ],
)
def test_an_undo_waits_only_for_code_that_may_still_run(row, stop, has_undo, is_awaited):
    swept = sweep(row, stop, AT, has_undo=has_undo)
    assert (swept.status, isinstance(swept.state, Awaited)) == (Status.CANCELLED, is_awaited)


def test_a_stopped_task_is_awaited_until_its_deadline_its_report_or_the_end_of_the_undos():
    row = replace(sweep(begun(), CANCELLED, AT, has_undo=True), due=FAR)
    assert row.deadline == NOW + 100 * S
    assert sweep(row, CANCELLED, AT, has_undo=True) is None
    heard = tasks.heard_from(row, AT)
    assert (heard.state, heard.due) == (row.ended, SOON)
    assert sweep(row, NO_UNDO, AT, has_undo=True) == heard
    assert tasks.heard_from(heard, AT) is None


def test_a_task_is_admitted_at_its_time_unless_it_runs_queues_or_has_slots_to_free():
    timed, early = (task(state=Parked("time", until)) for until in (NOW, NOW + 1))
    assert tasks.is_admissible(timed, NOW) and tasks.is_admissible(task(), NOW)
    spending = (replace(it, spent=(SLOT,)) for it in (task(), timed))
    for row in (early, claimed(), task(state=Queued(TYPE, "")), *spending):
        assert not tasks.is_admissible(row, NOW)


def test_a_step_with_a_flow_is_prepared_once():
    assert tasks.is_prepared(task())
    row = task(flow="[{}]")
    for waiting in (row, tasks.to_prepare(row, AT), kept()):
        assert not tasks.is_prepared(waiting)
    for done in (tasks.judged(row), tasks.prepared(row, AT, None, None, 0), claimed(row)):
        assert tasks.is_prepared(done)


def test_a_prepared_task_has_its_input_and_key_and_is_due_after_its_delay():
    row = task(state=Preparing("{}"), key="given")
    plain = tasks.prepared(row, AT, None, None, NOW)
    assert (plain.state, plain.concurrency_key, plain.due) == (Ready(), "given", NOW)
    row = tasks.prepared(row, AT, "1", "found", NOW + 7 * S)
    assert (row.input, row.concurrency_key) == ("1", "found")
    assert row.not_before == row.due == NOW + 7 * S


def test_of_two_schedulers_that_follow_references_only_the_first_saves():
    row = tasks.gather(None, "first", AT, task(state=Preparing()))
    assert (row.state, row.due) == (Preparing("first"), SOON)
    assert tasks.to_prepare(row, AT) == replace(row, due=NOW)
    assert tasks.gather("first", "more", AT, row).state == Preparing("more")
    for late in (row, task(state=Ready()), tasks.end(task(), CANCELLED, AT)):
        assert tasks.gather(None, "second", AT, late) is None


def test_a_task_that_is_let_out_of_a_queue_is_due_at_once_with_its_slots():
    row = tasks.ready(task(state=Queued(TYPE, "")), AT, KEY_SLOT)
    assert row == task(state=Ready(), slots=(KEY_SLOT,), due=NOW)
    assert tasks.ready(row, AT) == row


def test_only_the_slots_that_were_freed_are_forgotten():
    row = task(spent=(SLOT,), state=Parked("backoff", FAR), due=NOW)
    assert tasks.cleared(row, (SLOT,)) == replace(row, spent=(), due=FAR)
    assert tasks.cleared(row, (KEY_SLOT,)) is None
    assert tasks.cleared(tasks.end(row, CANCELLED, AT), (SLOT,)) is None


@pytest.mark.parametrize(
    ("row", "paused", "limited", "limit"),
    [
        (task(), False, False, None),
        (task(), False, True, TYPE),
        (task(key="k"), False, True, KEY_SLOT.limit),
        (task(key="k", slots=(KEY_SLOT,)), False, True, TYPE),
        (task(key="k"), True, False, TYPE),
    ],
)
def test_a_key_comes_before_the_type_but_a_paused_task_takes_no_slot(row, paused, limited, limit):
    live = Options(paused=paused, max_concurrency=2 if limited else None)
    type = Type(name="work", function="f", sdk_protocol=1, function_timeout_seconds=3, live=live)
    assert (KEY_SLOT.limit if waiters.needs_key(row, type) else waiters.own_limit(type)) == limit


def test_a_queue_goes_by_priority_then_age_then_position():
    in_order = [
        task(priority=9, created_at=NOW + 1),
        task(created_at=NOW, ordinal=2),
        task(created_at=NOW, ordinal=10, place=Item(0, 11, 3), updated_at=9),
        task(created_at=NOW, ordinal=10, place=Item(1, 11, 3)),
        task(created_at=NOW, ordinal=10, place=Item(9, 11, 3), updated_at=9),
        task(created_at=NOW, ordinal=10, place=Item(10, 11, 3)),
        task(created_at=NOW + 1),
        task(priority=0, created_at=5),
    ]
    ranks = [waiters.new(it, TYPE).rank for it in in_order]
    assert ranks == sorted(set(ranks))


def test_a_waiter_stands_for_one_stay_of_its_task_and_expires_with_it():
    row = task(due=NOW, expires_at=99)
    waiter = waiters.new(row, TYPE)
    assert (waiter.task_id, waiter.expires_at) == (str(row.id), 99)
    assert waiters.may_wait_as(row, waiter)
    assert not waiters.waits_as(row, waiter)

    waiting = replace(waiters.wait(row, waiter), updated_at=8)
    assert (waiting.is_blocked, waiting.due) == (False, None)
    assert waiters.may_wait_as(waiting, waiter)
    assert not waiters.may_wait_as(tasks.end(waiting, CANCELLED, AT), waiter)
    assert not waiters.may_wait_as(waiters.wait(waiting, waiters.new(waiting, TYPE)), waiter)


@pytest.mark.parametrize(
    ("optional", "error", "is_covered"),
    [
        (True, RAISED, True),
        (False, RAISED, False),
        (("KeyError",), RAISED, True),
        (("Timeout",), RAISED, False),
        (True, EXPIRED, False),
        (True, bad_reference("A typo."), False),
        (True, tries.abandoned("It died."), False),
    ],
)
def test_optional_covers_only_a_steps_own_failure(optional, error, is_covered):
    assert passing.covers(Flow(optional=optional), error) is is_covered


@pytest.mark.parametrize(
    ("parent_error", "is_passed_over", "on_success", "on_failure"),
    [
        (None, False, None, "not_needed"),
        (RAISED, False, "upstream_failed", None),
        (RAISED, True, None, None),
        (UPSTREAM, False, "upstream_failed", None),
        (NOT_NEEDED, False, "not_needed", "not_needed"),
        (passing.by_condition("It is false."), True, None, "not_needed"),
    ],
)
def test_when_decides_by_how_the_parent_ended(parent_error, is_passed_over, on_success, on_failure):
    parent = passing.as_parent(tasks.end(task(), parent_error, AT), is_passed_over=is_passed_over)
    skips = [passing.skip_reason(when, parent) for when in ("success", "failure", "always")]
    assert [skip and skip.code for skip in skips] == [on_success, on_failure, None]
    assert parent.finished == 1


def test_an_optional_failure_does_not_hide_another():
    covered = passing.as_parent(tasks.end(task(), RAISED, AT), is_passed_over=True)
    assert passing.skip_reason("success", covered.plus(Counts(failed=1))).code == "upstream_failed"


def test_a_record_gets_six_tries_and_those_that_overlap_count_as_one():
    row = task(due=NOW)
    for number in range(7):
        assert not tries.are_used_up(row)
        row = tries.count(row, 40 * S, after(40 * number))
        assert tries.count(row, 40 * S, after(40 * number + 39)) is None
    assert tries.are_used_up(row)
    assert tries.clear(row) == task(due=NOW)
    assert tries.clear(task()) is None
    assert tries.count(task(), 40 * S, AT) is None


@pytest.mark.parametrize(("gap", "forgotten_at"), [(S, 1800), (2 * TICK, 3600)])
def test_tries_that_are_long_past_are_forgotten(gap, forgotten_at):
    row = task(due=NOW, tries=5, tried_at=NOW)
    assert tries.count(row, gap, after(forgotten_at - 1)).tries == 6
    assert tries.count(row, gap, after(forgotten_at)).tries == 1


def test_an_item_leaves_the_index_only_with_the_successor_that_was_started():
    item = task(due=1, place=Item(0, 9, 3))
    assert tasks.settled(item, item).due is None
    assert tasks.settled(lanes.redirect(item, 3, 5), item) is None


def test_a_task_that_ends_in_a_queue_remembers_where_it_stood():
    queued = Queued(TYPE, "rank")
    assert tasks.end(task(state=queued), CANCELLED, AT).ended.queued == queued


def test_the_monitor_hands_a_task_whose_attempt_is_over_to_the_scheduler():
    final = tasks.end(begun(), None, AT)
    assert (final.watcher, tasks.hand_over(final).watcher) == ("monitor", "scheduler")
    waiting = task(state=Parked("backoff", FAR), due=NOW)
    assert tasks.hand_over(waiting).due == FAR
    for row in (begun(), replace(waiting, spent=(SLOT,))):
        assert tasks.hand_over(row) == row
