from itertools import pairwise

from msgspec.structs import replace

from taskmill.engine.limits import turns, waiters
from taskmill.model.limits import Limit, Slot, Turn
from taskmill.model.places import Item
from taskmill.model.states import Ended, Queued
from tests.rules.rows import (
    CANCELLED,
    NOW,
    SLOT,
    S,
    job,
    task,
)


def waiter(owner, **fields):
    row = task(**{"created_at": owner.created_at} | fields)
    return turns.in_share(owner, waiters.new(row, SLOT.limit, turns.fair_key(owner)))


OLD, NEW = job(created_at=NOW - 9 * S), job(created_at=NOW + S)
NORTH = job(fair_key="north", created_at=NOW + 5 * S)


def test_a_named_key_is_the_same_in_every_job_that_names_it():
    assert turns.fair_key(NORTH) == turns.fair_key(job(id="c" * 20, fair_key="north"))
    others = [job(fair_key="North"), job(), job(id="c" * 20)]
    assert len({turns.fair_key(it) for it in (NORTH, *others)}) == 4


def test_no_text_of_a_key_reaches_a_rank():
    odd = waiter(job(fair_key="a.b/#\x00𝄞" * 25))
    assert turns.place(odd)[2:].isalnum()
    assert len(odd.rank) == len(waiter(NORTH).rank)


def test_waiters_sort_by_priority_then_key_then_age():
    in_order = [
        waiter(NEW, priority=6),
        waiter(NORTH, place=Item(9, 10, 3)),
        waiter(NORTH, created_at=NOW + 6 * S),
        waiter(OLD, place=Item(1, 10, 3)),
        waiter(OLD, place=Item(2, 10, 3)),
        waiter(OLD, created_at=NOW + 7 * S),
        waiter(NEW),
    ]
    assert sorted(in_order, key=lambda it: it.rank) == in_order


def test_past_a_key_lies_after_its_last_waiter_and_before_the_next_key():
    released = waiters.new(task(created_at=OLD.created_at, ordinal=9999), SLOT.limit)
    paused = waiters.new(task(), SLOT.limit, turns.IN_COMMON)
    keys = [paused, waiter(NORTH), released, waiter(OLD, created_at=NOW), waiter(NEW)]
    for one, other in pairwise(keys):
        assert one.rank < turns.past(turns.place(one)) < other.rank


def test_a_lap_takes_in_new_jobs_only_until_its_second_turn():
    opened = turns.first(waiter(NORTH))
    assert turns.is_in_lap(opened, waiter(NEW))
    closed = turns.following(opened, waiter(OLD), NOW)
    assert closed == Turn(turns.place(waiter(OLD)), NOW)
    assert not turns.is_in_lap(closed, waiter(NEW))
    assert turns.is_in_lap(closed, waiter(job(created_at=NOW)))
    assert turns.following(closed, waiter(job(created_at=NOW)), NOW + 9 * S).closed_at == NOW


def test_a_lap_keeps_to_its_priority_and_judges_a_child_by_its_top_level_job():
    closed = Turn(turns.place(waiter(NORTH)), NOW)
    assert turns.is_in_lap(closed, waiter(OLD, created_at=NOW + 7 * S))
    assert not turns.is_in_lap(closed, waiter(OLD, priority=4))


def test_a_job_dated_by_a_fast_clock_is_in_the_lap_that_it_closes():
    early = waiter(NEW)
    assert turns.is_in_lap(turns.following(turns.first(waiter(OLD)), early, NOW), early)


def test_a_slot_or_a_rate_remembers_one_turn_for_each_priority():
    usual, urgent, later = waiter(OLD), waiter(OLD, priority=9), waiter(NEW)
    for row in (Slot(limit=SLOT.limit, number=0), Limit(limit=SLOT.limit)):
        assert turns.given(row, None) == row
        for it in (usual, urgent, later):
            row = turns.given(row, turns.first(it))
        assert len(row.turns) == 2
        assert turns.last(row.turns, usual) == turns.first(later)
        assert turns.last(row.turns, urgent) == turns.first(urgent)
        assert turns.last(row.turns, waiter(OLD, priority=0)) is None


def test_only_a_task_that_was_just_let_go_has_its_waiter_left_alone():
    row = task(updated_at=NOW)
    assert waiters.has_just_left(row, NOW + S - 1)
    assert not waiters.has_just_left(row, NOW + S)
    assert not waiters.has_just_left(replace(row, state=Ended(NOW, CANCELLED)), NOW)


def test_an_entry_is_stray_unless_its_task_waits_as_it_or_has_just_been_let_go():
    entry, moved = waiter(OLD), task(updated_at=NOW)
    assert waiters.is_stray(None, entry, NOW)
    assert not waiters.is_stray(task(), entry, NOW + S)
    assert not waiters.is_stray(waiters.wait(moved, entry), entry, NOW + S)
    assert not waiters.is_stray(moved, entry, NOW)
    assert waiters.is_stray(moved, entry, NOW + S)
    assert waiters.is_stray(replace(moved, state=Queued(entry.limit, "other")), entry, NOW)


def test_each_namespace_has_its_own_key_of_one_name():
    owners = [job(fair_key="north", namespace=it) for it in (None, "None", "a", "b")]
    assert len({turns.place(waiter(it)) for it in owners}) == 4


def test_a_named_key_is_never_too_new_for_a_lap():
    assert turns.is_in_lap(Turn(turns.place(waiter(OLD)), NOW), waiter(NORTH))


def test_an_urgent_turn_leaves_the_usual_lap_where_it_was():
    usual, urgent = turns.first(waiter(OLD)), turns.first(waiter(OLD, priority=9))
    assert turns.with_turn((usual,), urgent) == (usual, urgent)


def test_a_top_level_jobs_rank_has_its_age_once():
    assert waiter(OLD).rank.count(str(OLD.created_at)) == 1


def test_a_row_forgets_the_laps_of_the_shares_that_it_passes_over():
    a, b, c = sorted(turns.first(waiter(job(namespace=it))) for it in "abc")
    row = Limit(limit=SLOT.limit)
    for turn, left in (a, [a]), (b, [a, b]), (c, [a, b, c]), (a, [b, c, a]), (c, [a, c]), (c, [c]):
        row = turns.given(row, turn)
        assert list(row.turns) == left
