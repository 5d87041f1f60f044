"""Doomed groups, what they call off, and batches that end while they write their results."""

import pytest
from msgspec.structs import replace

from taskmill.engine.fail_fast import rules as fail_fast
from taskmill.engine.groups import batches, jobs
from taskmill.engine.runs import tasks
from taskmill.model.base import CALLED_OFF, UNKNOWN, Counts, Error
from taskmill.model.jobs import Doom
from taskmill.model.runs import Lineage
from taskmill.model.states import Awaited, Blocked, Closing, Ended, Open, Opening, Parked, Writing
from tests.rules.rows import (
    AT,
    CANCELLED,
    EXPIRED,
    FAR,
    NO_UNDO,
    NOW,
    RAISED,
    SOON,
    batch,
    begun,
    claimed,
    job,
    task,
)


def swept(row, error, **facts):
    return tasks.sweep(row, error, AT, has_undo=False, has_news=False, **facts)


def writing_batch(**fields):
    row = batch(size=3, **{"state": Open()} | fields)
    shape = replace(row.batch, results_to="s3://bucket/out/")
    return replace(row, step=replace(row.step, shape=shape))


def test_a_job_is_doomed_once_and_then_swept_soon():
    doomed = jobs.doom(job(phase=Open(), due=FAR), 2, AT)
    assert (doomed.doom, doomed.due) == (Doom(2), SOON)
    assert jobs.rest(doomed) is None
    for row in (doomed, job(stop=CANCELLED), job(phase=Closing(Counts()))):
        assert jobs.doom(row, 1, AT) is None


def test_a_child_that_is_called_off_is_doomed_and_not_stopped():
    child = jobs.stop(job(), CALLED_OFF, AT)
    assert (child.doom, child.stop) == (Doom(), None)


@pytest.mark.parametrize(
    ("before", "after"),
    [(Open(), Open()), (Parked("time", FAR), Opening()), (Parked("lock"), Parked("lock"))],
)
def test_a_swept_job_no_longer_waits_out_its_delay(before, after):
    row = fail_fast.swept(job(doom=Doom(2), phase=before))
    assert (row.doom, row.phase) == (Doom(2, is_swept=True), after)


def test_only_an_open_job_that_is_doomed_is_swept_and_only_once():
    for row in (job(), job(doom=Doom(is_swept=True)), job(doom=Doom(), phase=Ended(NOW))):
        assert fail_fast.swept(row) is None


def test_a_job_rests_only_until_its_own_deadline():
    assert jobs.rest(job(phase=Open(), due=SOON, times_out_at=FAR - 1)).due == FAR - 1


def test_a_step_whose_turn_is_to_come_is_only_marked():
    assert fail_fast.forego(task(), AT).state == Blocked(Ended(NOW, CALLED_OFF))
    assert fail_fast.forego(claimed(), AT) is None


@pytest.mark.parametrize("row", [claimed(), begun()], ids=["sent", "running"])
def test_an_attempt_that_is_called_off_runs_on(row):
    marked = swept(row, CALLED_OFF)
    assert marked == replace(row, stop=CALLED_OFF)
    assert swept(marked, CALLED_OFF) is None


def test_a_wait_that_is_called_off_ends():
    assert swept(task(state=Parked("backoff", FAR)), CALLED_OFF).error == CALLED_OFF


def test_a_job_with_a_lock_waits_for_its_running_code_even_with_no_undo():
    stopped = swept(begun(), NO_UNDO, is_locked=True)
    assert isinstance(stopped.state, Awaited)
    assert swept(stopped, NO_UNDO, is_locked=True) is None


def test_a_doomed_batch_fails_with_its_first_error():
    doomed = fail_fast.doom_batch(batch(state=Open()), replace(RAISED, traceback="long"), AT)
    assert (doomed.stop, doomed.doom) == (CALLED_OFF, RAISED)
    assert batches.finish(doomed, Counts(failed=1, skipped=2), AT).error == RAISED
    assert fail_fast.doom_batch(batch(state=Ended(NOW)), RAISED, AT) is None


@pytest.mark.parametrize(
    ("items", "error"),
    [
        (Counts(succeeded=3), None),
        (Counts(succeeded=2, skipped=1), CALLED_OFF),
        (Counts(), CALLED_OFF),
    ],
)
def test_a_batch_that_is_called_off_too_late_succeeds(items, error):
    assert batches.finish(batch(state=Open(), stop=CALLED_OFF), items, AT).error == error


@pytest.mark.parametrize(
    ("fields", "items", "writes"),
    [
        ({}, Counts(succeeded=3), True),
        ({"doom": RAISED, "stop": CALLED_OFF}, Counts(failed=1, skipped=2), True),
        ({"doom": RAISED, "stop": CANCELLED}, Counts(failed=3), False),
        ({"stop": CALLED_OFF}, Counts(succeeded=3), False),
        ({}, Counts(succeeded=2, cancelled=1), False),
        ({"lineage": Lineage(is_kept=True, error=RAISED)}, Counts(failed=3), False),
    ],
)
def test_results_are_written_unless_something_else_cut_the_batch_short(fields, items, writes):
    row = batches.finish(writing_batch(**fields), items, AT)
    assert (isinstance(row.state, Writing), row.due) == (writes, SOON)
    assert writes or row.error is not None
    assert batches.finish(row, items, AT) is None


def test_a_kept_batch_names_the_files_that_it_wrote_before():
    kept = writing_batch(lineage=Lineage(is_kept=True, result="1"))
    assert batches.finish(kept, Counts(succeeded=3), AT).result == "1"


@pytest.mark.parametrize(("stop", "tolerated"), [(CANCELLED, 0), (EXPIRED, -1)])
def test_a_stop_ends_a_batch_that_writes_at_once(stop, tolerated):
    row = batches.stop(writing_batch(state=Writing(Counts(2, 1, tolerated=1))), stop, AT)
    assert (row.error, row.counts.tolerated) == (stop, tolerated)


@pytest.mark.parametrize(
    ("state", "code"),
    [
        (Writing(Counts(succeeded=3)), "write_failed"),
        (Writing(Counts(failed=3, tolerated=3), RAISED), "write_failed"),
        (Writing(Counts(failed=3), RAISED), "handler_error"),
    ],
)
def test_results_that_cannot_be_written_fail_the_job_whatever_is_tolerated(state, code):
    row = batches.stop(writing_batch(state=state), Error("abandoned", "Denied."), AT)
    assert (row.error.code, row.counts.tolerated) == (code, -1)
    assert row.error.message.endswith("Its results were not written: Denied.")
    assert batches.unwritten(row, "Denied.", AT) is None


def test_work_stands_if_only_its_results_were_not_written():
    unwritten = jobs.Sum(Counts(3), failure=Error("write_failed", ""), owes_undo=True)
    closed = jobs.close(job(), unwritten, AT)
    assert (closed.error.code, closed.undos) == ("write_failed", "owed")
    assert jobs.close(job(), jobs.Sum(Counts(3)), AT).undos == "none"


@pytest.mark.parametrize(
    ("fields", "owes_undo", "undos"),
    [
        ({"stop": NO_UNDO, "parent": "p"}, True, "owed"),
        ({"stop": NO_UNDO, "parent": "p"}, False, "none"),
        ({"stop": NO_UNDO}, True, "none"),
        ({"stop": CANCELLED, "parent": "p", "unfinished_undo": "r"}, True, "none"),
    ],
)
def test_a_child_notes_that_a_cancel_has_left_its_work_standing(fields, owes_undo, undos):
    assert jobs.close(job(**fields), jobs.Sum(Counts(), owes_undo=owes_undo), AT).undos == undos


@pytest.mark.parametrize(
    ("error", "result", "is_unknown"),
    [
        (None, "null", True),
        (Error("invalid_input", ""), None, True),
        (None, "1", False),
        (RAISED, None, False),
    ],
)
def test_an_undo_that_finds_nothing_is_unknown_only_if_its_task_has_no_result(
    error, result, is_unknown
):
    blind = task(lineage=Lineage(lacks_result=True))
    assert tasks.end(blind, error, AT, result).error == (UNKNOWN if is_unknown else error)
    assert tasks.end(task(), error, AT, result).error == error
