"""Batches, their lanes, and loops."""

import pytest
from msgspec.structs import replace

from taskmill.engine.groups import batches, lanes, sequence
from taskmill.engine.groups import loop as loops
from taskmill.model.base import Counts, Error, Status
from taskmill.model.flow import Reference, Repeat
from taskmill.model.places import Item
from taskmill.model.runs import Lineage
from taskmill.model.states import (
    Closing,
    Expanding,
    Open,
    Opening,
    Parked,
    Preparing,
    Ready,
    Splitting,
)
from taskmill.model.steps import Referenced
from taskmill.protocol import Segment
from tests.rules.rows import (
    AT,
    CANCELLED,
    EXPIRED,
    FAR,
    NO_UNDO,
    NOW,
    SOON,
    batch,
    loop,
    task,
)

SEGMENTS = [Segment(0, 2, "1\n2"), Segment(2, 1, "3")]
KEPT = Lineage(is_kept=True)


def running(**fields):
    return batch(**{"state": Open(), "size": 3} | fields)


def test_a_batch_is_in_the_index_from_its_turn_until_its_lanes_have_started():
    row = batches.unblock(batch(), AT)
    assert (row.state, row.due) == (Expanding(), SOON)
    assert batches.unblock(row, AT) is None

    row = batches.expanded(replace(row, due=NOW), SEGMENTS, "stored", AT)
    assert (row.state, row.size, row.segments, row.due) == (Opening(), 3, "stored", SOON)
    assert batches.expanded(row, [], "other", AT) is None
    assert batches.split(row, AT) is None

    row = batches.opened(row)
    assert (row.status, row.due) == (Status.PROGRESS, None)
    assert batches.opened(row) is None


def test_a_retrys_batch_takes_over_its_kept_items_before_it_opens():
    row = batches.expanded(batch(lineage=Lineage(earlier="earlier")), SEGMENTS, "stored", AT)
    assert row.state == Splitting()
    row = batches.split(replace(row, due=NOW), AT)
    assert (row.state, row.due) == (Opening(), SOON)


def test_a_stopped_batch_is_in_the_index_until_it_is_swept_for_its_strictest_stop():
    row = batches.stop(batch(size=3), CANCELLED, AT)
    assert (row.status, row.stop, row.is_blocked, row.due) == (Status.INIT, CANCELLED, False, SOON)
    assert batches.opened(row) is None
    assert batches.stop(row, EXPIRED, AT) is None
    assert batches.swept(batches.stop(row, NO_UNDO, AT), CANCELLED) is None
    swept = batches.swept(row, CANCELLED)
    assert swept.due is None
    assert batches.swept(swept, CANCELLED) is None


def test_a_batch_that_is_stopped_before_it_has_items_ends_and_counts_as_one_task():
    row = batches.stop(batch(), CANCELLED, AT)
    assert (row.status, row.error, row.counts) == (Status.CANCELLED, CANCELLED, Counts(cancelled=1))
    assert (row.finished_at, row.due) == (NOW, SOON)


def test_a_final_batch_never_changes():
    unexpanded = batches.stop(batch(), CANCELLED, AT)
    assert batches.expanded(unexpanded, SEGMENTS, "stored", AT) is None
    assert batches.swept(unexpanded, CANCELLED) is None
    assert batches.split(batches.finish(batch(state=Splitting()), Counts(), AT), AT) is None
    row = batches.finish(batch(state=Opening()), Counts(), AT)
    assert row.due == SOON
    assert batches.opened(row) is None
    assert batches.drain(row) is None
    assert batches.stop(row, CANCELLED, AT) is None
    assert batches.finish(row, Counts(failed=1), AT) is None


def test_a_batch_is_marked_as_drained_once():
    assert batches.drain(running()).state.is_drained
    assert batches.drain(batches.drain(running())) is None


@pytest.mark.parametrize(
    ("fields", "items", "status", "fails_job"),
    [
        ({}, Counts(3), "SUCCESS", False),
        ({"tolerated": 1}, Counts(2, 1), "SUCCESS", False),
        ({"tolerated": 1}, Counts(1, 2), "FAILURE", True),
        ({}, Counts(1, 2, tolerated=2), "FAILURE", False),
        ({}, Counts(1, 2, tolerated=1), "FAILURE", True),
        ({"stop": EXPIRED}, Counts(2, 1, tolerated=1), "FAILURE", True),
        ({"stop": CANCELLED}, Counts(1, 1, 1), "CANCELLED", True),
        # The handlers saw the job's cancel before its sweep came to the batch.
        ({}, Counts(2, cancelled=1), "CANCELLED", False),
        ({"stop": EXPIRED}, Counts(1, 1, 1), "FAILURE", True),
    ],
)
def test_how_a_batch_ends(fields, items, status, fails_job):
    row = batches.finish(running(**fields), items, AT)
    assert row.status == status
    assert row.counts[:4] == items[:4]
    assert row.counts.tolerated == (0 if fails_job else items.failed)


@pytest.mark.parametrize(("stop", "tolerated"), [(None, 0), (CANCELLED, 0), (EXPIRED, -1)])
def test_an_empty_batch_that_fails_is_itself_the_failure_that_fails_its_job(stop, tolerated):
    assert batches.finish(running(stop=stop), Counts(), AT).counts.tolerated == tolerated


def test_a_failed_batch_says_how_many_items_failed():
    assert batches.finish(running(), Counts(1, 2), AT).error.message == "2 of 3 items failed."


def test_a_batch_of_unknown_size_adds_its_items_to_the_one_task_that_it_counted_as():
    assert batches.finish(running(submitted=None), Counts(3), AT).counts.extra == 2
    assert batches.finish(running(), Counts(3), AT).counts.extra == 0


def test_a_kept_batch_ends_as_it_did_even_if_the_retry_is_cancelled():
    stopped = batches.stop(running(lineage=KEPT), CANCELLED, AT)
    assert stopped.stop == CANCELLED
    assert batches.finish(stopped, Counts(3), AT).status is Status.SUCCESS
    assert (
        batches.finish(running(lineage=KEPT), Counts(2, cancelled=1), AT).status is Status.SUCCESS
    )
    skipped = Error("not_needed", "")
    assert batches.stop(batch(lineage=replace(KEPT, error=skipped)), CANCELLED, AT).error == skipped


def item(index):
    return task(place=Item(index, 10, 3))


def test_an_item_follows_the_one_a_lanes_count_before_it():
    assert lanes.succession(item(0)) == (-3, 3)
    assert lanes.succession(item(4)) == (1, 7)


def test_another_lane_may_take_an_item_once_and_only_while_it_waits_for_a_lane():
    taken = lanes.taken_by(item(3), 2)
    assert lanes.succession(taken) == (2, 6)
    for row in (taken, item(2), replace(item(3), state=Ready())):
        assert lanes.taken_by(row, 1) is None


def test_of_two_schedulers_that_pick_another_successor_the_first_decides():
    first = lanes.redirect(item(4), lost=7, successor=9)
    assert lanes.succession(first) == (1, 9)
    assert lanes.redirect(first, lost=7, successor=8) is None


def test_a_loop_closes_once_and_a_sweep_then_leaves_it_in_the_index():
    stopped = batches.stop(loop(), CANCELLED, AT)
    assert batches.swept(stopped, CANCELLED).due is None
    row = sequence.closed(replace(stopped, due=FAR), 4, CANCELLED, AT)
    assert (row.size, row.state, row.due) == (4, Closing(error=CANCELLED), SOON)
    assert batches.swept(row, CANCELLED) is None
    assert sequence.closed(row, 5, None, AT) is None
    assert sequence.closed(loop(lineage=KEPT), 4, CANCELLED, AT).state == Closing()


@pytest.mark.parametrize(
    ("rounds", "last", "fails_job", "counts"),
    [
        (3, "SUCCESS", False, Counts(3, extra=2)),
        (1, "SUCCESS", False, Counts(1)),
        (3, "FAILURE", True, Counts(2, 1, extra=2)),
        (3, "FAILURE", False, Counts(2, 1, tolerated=1, extra=2)),
        (3, "SUCCESS", True, Counts(3, tolerated=-1, extra=2)),
        (0, "CANCELLED", False, Counts(cancelled=1)),
    ],
)
def test_each_round_counts_as_a_task(rounds, last, fails_job, counts):
    assert loops.counts_of(rounds, Status(last), fails_job=fails_job) == counts


def test_a_loop_past_its_max_says_so():
    def after_round(most, rounds, *, is_over=False):
        return loops.after_round(Repeat(until=None, max=most), rounds, is_over=is_over)

    assert after_round(2, 1) is None
    assert after_round(2, 2, is_over=True) == loops.End()
    assert after_round(100, 100).error.code == "too_many_rounds"
    assert after_round(1, 1).error.message.endswith(" 1 round.")
    assert after_round(2, 2).error.message.endswith(" 2 rounds.")


def test_a_batch_with_a_flow_or_a_reference_is_prepared_and_then_waits_out_its_delay():
    for row in (batch(flow="[{}]"), batch(source=Referenced(Reference(0, "list")))):
        assert batches.unblock(row, AT).state == Preparing()
    assert batches.unblock(batch(flow="[{}]", lineage=KEPT), AT).state == Expanding()
    assert batches.prepared(batch(), AT, "1", NOW) == batch(
        state=Expanding(), resolved="1", due=NOW
    )
    assert batches.prepared(batch(), AT, None, FAR) == batch(state=Parked("time", FAR), due=FAR)
