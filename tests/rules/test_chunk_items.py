"""Which items of a chunk an invocation takes, and what their ends make of the chunk."""

import pytest
from msgspec.structs import replace

from taskmill.engine.chunks import rules as chunks
from taskmill.model.base import Error
from taskmill.model.chunks import Chunk, Cohort, by_offset
from taskmill.model.runs import Began
from taskmill.offsets import list_offsets, spell_offsets
from taskmill.protocol import Entry, Missed, Page, Setback
from tests.rules.rows import (
    NOW,
    RAISED,
    ZOMBIE,
    S,
)


def waiting(*cohorts):
    return Chunk(500, 100, waiting=cohorts)


def taken(*cohorts, **fields):
    return Chunk(500, 100, taken=cohorts, **fields)


def ending(offset, error=None, wait=None):
    return offset, error, wait


def record(chunk, endings, now):
    """With no wait, an ending is the item's last."""
    succeeded = [offset for offset, error, wait in endings if error is None and wait is None]
    missed = [
        Missed(str(offset), error and (error.type or ""), wait is None, wait or 0)
        for offset, error, wait in endings
        if offset not in succeeded
    ]

    def wait_after(it, failures):
        return None if it.permanent else it.later

    return chunks.record(chunk, spell_offsets(succeeded), missed, wait_after, now)


def test_a_new_chunk_is_taken_whole_or_singly():
    new = chunks.new(500, 100)
    assert chunks.take(new, NOW, singly=False) == taken(Cohort("0-99"))
    assert chunks.take(new, NOW, singly=True) == taken(Cohort("0"), waiting=(Cohort("1-99"),))


def test_a_claim_takes_what_is_due_with_the_fewest_attempts_first():
    again, fresh = Cohort("0", attempts=1), Cohort("1", not_before=NOW)
    later = Cohort("2", not_before=NOW + 1)
    chunk = waiting(again, fresh, later)
    assert chunks.take(chunk, NOW, singly=False) == taken(fresh, again, waiting=(later,))
    assert chunks.take(chunk, NOW, singly=True) == taken(fresh, waiting=(later, again))


def test_a_claim_by_a_slow_clock_still_takes_the_earliest():
    first, second = Cohort("0", not_before=NOW + 1), Cohort("1", not_before=NOW + 2)
    assert chunks.take(waiting(second, first), NOW, singly=False) == taken(first, waiting=(second,))


def test_suspects_of_a_death_go_in_small_numbers_and_with_no_others():
    two, sound, five = Cohort("0-1", most=3), Cohort("2", attempts=1), Cohort("3-7", 2, most=3)
    chunk = chunks.take(waiting(two, sound, five), NOW, singly=False)
    assert chunk.taken == (two, five._replace(items="3"))
    assert chunk.waiting == (sound, five._replace(items="4-7"))


def test_each_item_ends_or_waits_on_its_own():
    before = taken(Cohort("0-5", 2, 1), waiting=(Cohort("9"),), succeeded=7, failed={"KeyError": 1})
    untyped = Error("invalid_input", "It is no number.")
    endings = [
        *(ending(0), ending(1, RAISED), ending(2, untyped)),
        *(ending(3, RAISED, wait=0), ending(4, wait=0)),
    ]
    assert record(before, endings, NOW) == taken(
        Cohort("5", 2, 1),
        # Asking to run later is an attempt, but no failure.
        waiting=(Cohort("9"), Cohort("4", 3, 1), Cohort("3", 3, 2)),
        had_company=True,
        succeeded=8,
        failed={"KeyError": 2, "": 1},
    )


def test_a_claim_has_had_company_from_its_first_report_until_it_is_over():
    chunk = taken(Cohort("0-1"))
    assert not record(chunk, [], NOW).had_company
    chunk = record(chunk, [ending(0)], NOW)
    assert record(chunk, [], NOW).had_company
    assert not record(chunk, [ending(1)], NOW).had_company
    assert not chunks.hand_back(chunk, NOW).had_company


def test_items_that_wait_about_as_long_share_a_cohort_and_none_comes_early():
    waits = [100 + offset / 2 for offset in range(100)]
    endings = [ending(offset, wait=wait) for offset, wait in enumerate(waits)]
    assert len(record(taken(Cohort("0-99")), endings, NOW).waiting) <= 8
    for wait in (0.000001, 0.7, *waits):
        [cohort] = record(taken(Cohort("0")), [ending(0, wait=wait)], NOW + 1).waiting
        assert wait <= (cohort.not_before - NOW - 1) / S <= wait * 9 / 8


def test_items_that_are_handed_back_spend_nothing_and_join_those_that_are_due():
    chunk = taken(Cohort("0", 2, 1), waiting=(Cohort("1", 2, 1, not_before=NOW),))
    assert chunks.hand_back(chunk, NOW) == waiting(Cohort("0-1", 2, 1))
    assert chunks.hand_back(chunk, NOW, NOW + 1) == waiting(
        Cohort("1", 2, 1), Cohort("0", 2, 1, not_before=NOW + 1)
    )


@pytest.mark.parametrize(("count", "most"), [(100, 10), (11, 2), (10, 1), (1, 1)])
def test_after_a_death_a_tenth_as_many_go_together_and_all_are_in_doubt(count, most):
    items = f"1-{count}" if count > 1 else "1"
    chunk = chunks.died_together(taken(Cohort(items), in_doubt="0"), NOW)
    assert chunk == replace(waiting(Cohort(items, most=most)), in_doubt=f"0-{count}")


@pytest.mark.parametrize(("began", "since"), [(NOW - 3 * S, -3000), (None, None)])
def test_items_that_no_handler_reports_each_spend_an_attempt_of_their_own(began, since):
    earlier = Page(0, 0, ())
    before = taken(Cohort("2-3", 4, 0), Cohort("7", 1, 1), pages=(earlier,))
    chunk = chunks.fail_taken(
        before, ZOMBIE, {1: 0, 2: None}.__getitem__, began and Began(began, "request"), NOW
    )
    setbacks = (Setback("2-3", 5, since, 0, ZOMBIE), Setback("7", 2, since, 0, ZOMBIE))
    assert chunk == replace(
        waiting(Cohort("2-3", 5, 1)),
        failed={"Timeout": 1},
        pages=(earlier, Page(2, 7, (Entry(NOW, began and "request", setbacks=setbacks),))),
    )


def test_a_retrys_chunk_waits_only_for_the_items_that_it_does_not_keep():
    chunk = chunks.keeping(chunks.new(500, 100), {0: None, 99: RAISED})
    assert chunk == replace(
        waiting(Cohort("1-98")), succeeded=1, failed={"KeyError": 1}, kept="0,99"
    )


@pytest.mark.parametrize(("timeout", "seconds"), [(900, 5), (2, 0.5)])
def test_a_handler_reports_well_within_its_timeout(timeout, seconds):
    assert chunks.report_seconds(timeout) == seconds


@pytest.mark.parametrize(
    ("given", "text"), [([], ""), ([0], "0"), ([9, 1, 2, 3, 3, 7, 10], "1-3,7,9-10")]
)
def test_offsets_are_spelled_as_runs(given, text):
    assert (spell_offsets(given), list_offsets(text)) == (text, sorted(set(given)))


@pytest.mark.parametrize("seconds", [0.001, 1, 7.3, 86_400])
def test_items_that_wait_about_as_long_share_a_few_cohorts(seconds):
    waits = [seconds * (1 + offset / 10_000) for offset in range(1000)]
    endings = [ending(offset, RAISED, wait) for offset, wait in enumerate(waits)]
    chunk = record(taken(Cohort("0-999")), endings, NOW)
    assert len(chunk.waiting) <= 3
    for offset, cohort in by_offset(chunk.waiting).items():
        assert waits[offset] * S - 1 <= cohort.not_before - NOW <= waits[offset] * S * 9 / 8


def test_an_item_that_a_later_report_repeats_counts_once():
    once = record(taken(Cohort("0-2")), [ending(0), ending(1, RAISED)], NOW)
    assert record(once, [ending(0), ending(1, RAISED)], NOW) == once
