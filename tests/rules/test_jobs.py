"""A job's row, its children and its undos."""

import pytest
from msgspec.structs import replace

from taskmill.engine.children import rules as children
from taskmill.engine.groups import jobs
from taskmill.engine.groups.jobs import Sum
from taskmill.engine.runs import tasks
from taskmill.engine.undo import acts
from taskmill.engine.undo import rules as undos
from taskmill.engine.work import tries
from taskmill.model.base import Counts, Error, Status
from taskmill.model.flow import Flow, Undo
from taskmill.model.jobs import Planned, Undoing
from taskmill.model.runs import Began, Child, Lineage, PastAttempt
from taskmill.model.states import (
    Blocked,
    Closing,
    Ended,
    Open,
    Opening,
    Parked,
)
from tests.rules.rows import (
    AT,
    CANCELLED,
    EXPIRED,
    FAR,
    NO_UNDO,
    NOW,
    RAISED,
    SLOT,
    SOON,
    ZOMBIE,
    batch,
    begun,
    claimed,
    job,
    task,
)

ABANDONED = tries.abandoned("It died.")
WELL, BADLY = Sum(Counts(3), "[1]"), Sum(Counts(2, 1), failure=RAISED)
UNDO, ALWAYS = Undo("refund"), Undo("refund", always=True)


def stopped(why, **fields):
    return jobs.stop(job(**fields), why, AT)


def ended(closing=WELL, stop=None, **fields):
    return jobs.close(stopped(stop, **fields) if stop else job(**fields), closing, AT)


def test_a_job_is_split_opened_and_then_left_until_it_expires():
    row = jobs.split(job(phase=Planned(), due=SOON, run_at=NOW), AT)
    assert (row.phase, row.due) == (Opening(), SOON)
    assert jobs.split(row, AT) is None
    assert jobs.rest(row) is None
    row = jobs.opened(row)
    assert row.phase == Open()
    assert jobs.opened(row) is None
    assert jobs.rest(row).due == row.deadline


def test_a_delayed_job_waits_for_its_time_unless_it_must_be_swept_or_undo_first():
    def due(row):
        return jobs.split(replace(row, options=job(run_at=FAR).options, due=SOON), AT).due

    assert due(job()) == FAR
    assert due(stopped(CANCELLED)) == due(job(unfinished_undo="earlier")) == SOON


def test_a_job_with_work_of_its_own_stays_due():
    counted = jobs.counted(job(phase=Open()), Counts(3), AT)
    assert (counted.counts, counted.due) == (Counts(3), SOON)
    assert jobs.counted(counted, Counts(3), AT) is None
    assert jobs.rest(counted) is jobs.opened(counted) is None
    assert jobs.rest(stopped(CANCELLED, phase=Open())) is None
    assert jobs.swept(jobs.stop(counted, CANCELLED, AT), CANCELLED) is None


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (jobs.started, job(), job(has_started=True)),
        (jobs.undoable, job(), job(undos="some")),
    ],
)
def test_a_mark_is_written_once(change, before, after):
    assert change(before) == after
    assert change(after) is None


@pytest.mark.parametrize(
    ("closing", "stop", "status", "result"),
    [
        (WELL, None, "SUCCESS", "[1]"),
        (BADLY, None, "FAILURE", None),
        (WELL, CANCELLED, "CANCELLED", None),
        (BADLY, CANCELLED, "CANCELLED", None),
        (WELL, EXPIRED, "FAILURE", None),
    ],
)
def test_a_job_ends_once(closing, stop, status, result):
    row = ended(closing, stop, due=SOON)
    assert (row.status, row.result, row.counts) == (status, result, closing.counts)
    assert (row.finished_at, row.due) == (NOW, None)
    assert jobs.started(row) is None
    assert jobs.stop(row, NO_UNDO, AT) is None
    assert jobs.close(row, BADLY, AT) is None
    assert jobs.finish(row, Counts(), AT) is None
    assert undos.nudge(row, AT) is None
    assert undos.undone(row, ended(), AT) is None


def test_a_final_job_stays_in_the_index_to_tell_its_webhook_or_its_parent():
    assert ended(webhook="https://example.com").due == ended(parent="task").due == SOON


def test_an_abandoned_job_ends_with_the_counts_that_it_has():
    given = Counts(failed=3)
    assert jobs.finish(stopped(ABANDONED), given, AT).counts == given
    row = jobs.finish(stopped(ABANDONED, phase=Closing(Counts(3))), given, AT)
    assert (row.status, row.counts) == (Status.FAILURE, Counts(3))


def test_a_job_that_fails_stays_open_for_its_undos_and_then_ends_as_it_would_have():
    owing = BADLY._replace(owes_undo=True)
    row = ended(owing)
    assert (row.phase, row.due) == (Undoing(BADLY.counts, RAISED), SOON)
    assert jobs.close(row, owing, AT) is None
    assert undos.wait(row).due is None
    assert undos.nudge(undos.wait(row), AT).due == NOW
    for undo_job, left in ((ended(), "some"), (ended(BADLY), "owed")):
        final = undos.undone(row, undo_job, AT)
        assert (final.status, final.undos) == (Status.FAILURE, left)


def test_nothing_is_undone_after_a_success_a_cancel_without_undo_or_an_undo_that_failed_again():
    row = ended(WELL._replace(owes_undo=True))
    assert (row.status, row.undos) == (Status.SUCCESS, "owed")
    owing = BADLY._replace(owes_undo=True)
    assert ended(owing, NO_UNDO).status.final
    assert ended(owing, EXPIRED, unfinished_undo="earlier").status.final


def test_a_retry_goes_on_only_if_the_repeated_undo_succeeds():
    retry = jobs.split(job(unfinished_undo="earlier"), AT)
    assert undos.repeated(retry, ended(), AT) == job(phase=Opening(), due=SOON)
    assert undos.repeated(job(), ended(), AT) is None
    for undo_job, reason in (
        (ended(BADLY), RAISED.message),
        (ended(BADLY, EXPIRED), EXPIRED.message),
        (None, "no longer be found"),
    ):
        row = undos.repeated(retry, undo_job, AT)
        assert (row.stop.code, row.phase) == ("undo_failed", Opening())
        assert reason in row.stop.message
    row = undos.repeated(replace(retry, stop=CANCELLED), None, AT)
    assert (row.stop, row.phase, row.due) == (CANCELLED, Opening(), SOON)


REFUSED = Error("handler_error", "no", type="PermanentError")


def after_attempts(*errors):
    past = tuple(PastAttempt(number, NOW, NOW, error=it) for number, it in enumerate(errors, 1))
    return task(attempt=len(errors), past=past)


@pytest.mark.parametrize(
    ("row", "error", "by_default", "if_always"),
    [
        (begun(), None, True, True),
        (begun(), RAISED, True, True),
        (begun(), REFUSED, False, True),
        (begun(), ZOMBIE, True, True),
        (begun(after_attempts(ZOMBIE)), REFUSED, True, True),
        (begun(), CANCELLED, True, True),
        (claimed(), CANCELLED, False, False),
        (after_attempts(REFUSED), CANCELLED, False, True),
        (after_attempts(None), CANCELLED, True, True),
        (task(), Error("invalid_input", ""), False, False),
    ],
)
def test_a_task_is_undone_if_it_has_acted_or_may_have(row, error, by_default, if_always):
    final = tasks.end(row, error, AT)
    assert [acts.may_have_acted(final, Flow(undo=it)) for it in (UNDO, ALWAYS)] == [
        by_default,
        if_always,
    ]


def parent():
    return children.claim(task(), AT)


def test_a_task_with_a_graph_waits_for_the_one_child_that_follows_from_its_id():
    row = parent()
    waiting = {"state": Parked("children"), "attempt": 1, "began": Began(NOW, None, 7), "due": SOON}
    assert row == task(child=Child(row.child.id), **waiting)
    assert children.claim(task(ordinal=2), AT).child != row.child


def test_a_task_that_spawns_gives_up_its_slot_and_cannot_be_a_zombie():
    row = children.spawn(begun(after_attempts(RAISED), slot=SLOT), "{}", AT)
    assert (row.child.spawned, row.slots, row.spent) == ("{}", (), (SLOT,))
    assert (row.deadline, row.error, row.claim) == (None, None, None)

    resting = children.rest(row, job())
    assert (resting.child, resting.spent, resting.due) == (Child(job().id, "{}"), (), None)
    stopping = children.stop(resting, CANCELLED, AT)
    assert (stopping.stop, stopping.due, stopping.state) == (CANCELLED, SOON, row.state)
    assert children.stop(stopping, EXPIRED, AT) is None


def test_a_task_ends_as_its_child_did():
    row = children.end(parent(), ended(), "owed", AT)
    assert (row.status, row.result, row.child.id) == (Status.SUCCESS, "[1]", job().id)
    assert row.child_undos == "owed"
    assert row.watcher == "scheduler", "It would move to the monitor's half of the index."
    assert children.end(row, ended(BADLY), "none", AT) is None
    assert children.end(parent(), ended(BADLY), "none", AT).error == RAISED


@pytest.mark.parametrize(
    ("child", "own_stop", "shown", "is_stop"),
    [
        (ended(BADLY, CANCELLED), CANCELLED, "cancelled", True),
        (ended(BADLY, EXPIRED), None, "expired", True),
        (ended(BADLY, ABANDONED), ABANDONED, "abandoned", True),
        (ended(BADLY, ABANDONED), None, "abandoned", False),
        (ended(BADLY, EXPIRED, undoes="other"), None, "undeliverable", False),
        (ended(BADLY, undoes="other"), None, "handler_error", False),
    ],
)
def test_a_child_that_stops_by_itself_does_not_keep_later_steps_from_their_turn(
    child, own_stop, shown, is_stop
):
    error = children.end(replace(parent(), stop=own_stop), child, "none", AT).error
    assert (error.code, error.is_stop) == (shown, is_stop)


def test_a_task_whose_child_is_refused_has_none_and_fails_unless_it_was_stopped():
    row = children.refuse(parent(), RAISED, AT)
    assert (row.child, row.error) == (None, RAISED)
    assert children.refuse(children.stop(parent(), CANCELLED, AT), RAISED, AT).error == CANCELLED


def test_a_batch_owes_an_undo_if_any_of_its_children_does():
    marked = children.mark(batch(), "some")
    assert marked == batch(child_undos="some")
    assert children.mark(marked, "some") is None
    owing = children.mark(marked, "owed")
    assert owing.child_undos == "owed"
    assert children.mark(owing, "some") is children.mark(owing, "owed") is None


@pytest.mark.parametrize(
    ("member", "undoes"),
    [
        (task(state=Ended(NOW)), True),
        (task(state=Ended(NOW), lineage=Lineage(is_kept=True)), True),
        (task(state=Ended(NOW, RAISED)), True),
        (task(state=Ended(NOW, undos.NOTHING)), False),
        # A retry's step that will be passed over again, as it was in the earlier undo job.
        (task(state=Blocked(Ended(NOW, undos.NOTHING))), False),
        (batch(state=Ended(NOW), size=0), False),
        (batch(state=Ended(NOW), size=1), True),
        (batch(state=Ended(NOW, RAISED), size=0), True),
    ],
)
def test_a_step_of_an_undo_job_counts_unless_it_had_nothing_to_undo(member, undoes):
    assert undos.undoes_something(member) is undoes


def test_a_stopped_job_is_in_the_index_until_it_is_swept_for_its_strictest_stop():
    assert stopped(CANCELLED, due=FAR) == job(stop=CANCELLED, due=SOON)
    row = stopped(ABANDONED)
    assert (row.stop.code, row.stop.is_stop) == ("abandoned", True)
    assert jobs.stop(row, CANCELLED, AT) is None
    swept = jobs.swept(stopped(CANCELLED), CANCELLED)
    assert swept.due is None
    assert jobs.swept(jobs.stop(swept, NO_UNDO, AT), CANCELLED) is None
